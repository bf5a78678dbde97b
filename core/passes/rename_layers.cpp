#include "core/passes/rename_layers.h"

#include "core/family/roles.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/values.h"
#include "core/passes/views.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace ingot {
namespace {

using family::SplitLayer;

bool isUnder(std::string_view name, std::string_view path) {
    return name.starts_with(path) && (name.size() == path.size() || name[path.size()] == '.');
}

void requireMovable(const Tensor& tensor) {
    requireReadable(tensor);
    if (tensor.notes().foreignLayout || tensor.shape.empty() || tensor.count() == 0) {
        fail("the rows of {} must be rearranged for ComfyUI, and it is {}", tensor.name,
             tensor.notes().foreignLayout ? tensor.notes().pinned : "of shape " + formatShape(tensor.shape));
    }
}

Tensor fuse(std::span<const Tensor> parts) {
    Shape shape = parts.front().shape;
    std::uint64_t rows = 0;
    for (const Tensor& part : parts) {
        requireMovable(part);
        if (!std::ranges::equal(std::span(part.shape).subspan(1), std::span(shape).subspan(1))) {
            fail("{} is {} and {} is {}, so they cannot be fused as ComfyUI expects", parts.front().name,
                 formatShape(shape), part.name, formatShape(part.shape));
        }
        rows += part.shape.front();
    }
    shape.front() = rows;
    Tensor fused = concatenate(parts, std::move(shape));
    const auto adjusted =
        std::ranges::find_if(parts, [](const Tensor& part) { return !part.notes().adjustment.empty(); });
    if (adjusted != parts.end()) {
        fused.editNotes().adjustment = adjusted->notes().adjustment;
    }
    return fused;
}

Tensor swapHalves(const Tensor& tensor) {
    requireMovable(tensor);
    std::vector<std::uint64_t> rows(tensor.count() / rowWidth(tensor.shape));
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::rotate(rows, rows.begin() + std::ssize(rows) / 2);
    return gatherRows(tensor, tensor.shape, std::move(rows));
}

class Renamer {
public:
    Renamer(const Checkpoint& model, family::Naming naming, Towards towards) : naming_(naming), towards_(towards) {
        for (const Tensor& tensor : model.tensors) {
            if (tensor.notes().leftOut.empty()) {
                byName_.emplace(tensor.name, tensor);
            }
        }
    }

    void renameAll(Checkpoint& model) {
        std::set<std::string_view> names;
        for (const auto& [name, tensor] : byName_) {
            const Tensor& result = model.tensors[tensor.id] = renamed(tensor);
            if (result.notes().leftOut.empty() && !names.insert(result.name).second) {
                fail("two of its tensors would both be {}", result.name);
            }
        }
    }

private:
    /// Names come in order, so the tables are written out once for each block.
    const std::vector<SplitLayer>& layersFor(std::string_view name) {
        const std::uint32_t number = family::layerOf(name).value_or(family::Number()).value;
        if (std::exchange(number_, number) != number) {
            layers_ = family::layersOf(naming_, std::to_string(number), [&](std::string_view start) {
                const auto next = byName_.lower_bound(start);
                return next != byName_.end() && next->first.starts_with(start);
            });
            for (SplitLayer& layer : towards_ == Towards::Other ? std::span(layers_) : std::span<SplitLayer>()) {
                std::swap(layer.original, layer.parts.front());
            }
        }
        return layers_;
    }

    Tensor renamed(Tensor tensor) {
        for (const SplitLayer& layer : layersFor(tensor.name)) {
            const auto part =
                std::ranges::find_if(layer.parts, [&](const std::string& path) { return isUnder(tensor.name, path); });
            if (part == layer.parts.end()) {
                continue;
            }
            const std::vector<Tensor> parts = partsOf(layer, tensor.name.substr(part->size()));
            if (part != layer.parts.begin()) {
                tensor.editNotes().leftOut = isFusedAway;
                return tensor;
            }
            tensor = parts.size() > 1 ? fuse(parts) : tensor;
            tensor = layer.swapsHalves && givesScaleAndShift(*part) ? swapHalves(tensor) : tensor;
            renamePrefix(tensor, *part, layer.original);
            return tensor;
        }
        tensor.editNotes().pinned = hasNoOtherName;
        return tensor;
    }

    [[nodiscard]] std::vector<Tensor> partsOf(const SplitLayer& layer, const std::string& ending) const {
        std::vector<Tensor> parts;
        for (const std::string& path : layer.parts) {
            const auto part = byName_.find(path + ending);
            if (part == byName_.end()) {
                fail("it lacks {}{}, which ComfyUI needs as part of {}", path, ending, layer.original);
            }
            parts.push_back(part->second);
        }
        return parts;
    }

    [[nodiscard]] bool givesScaleAndShift(const std::string& path) const {
        const auto weight = byName_.find(path + ".weight");
        return weight != byName_.end() && weight->second.shape.size() == 2 &&
               weight->second.shape[0] == 2 * weight->second.shape[1];
    }

    family::Naming naming_;
    Towards towards_;
    std::map<std::string, Tensor, std::less<>> byName_; ///< As they were.
    std::optional<std::uint32_t> number_;
    std::vector<SplitLayer> layers_;
};

} // namespace

void renameLayers(Checkpoint& model, family::Naming naming, Towards towards) {
    if (naming != family::Naming::None) {
        Renamer(model, naming, towards).renameAll(model);
    }
}

} // namespace ingot
