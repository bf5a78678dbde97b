#include "core/targets/linear_layers.h"

#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot::linear {

using Action = Decision::Action;

Families::Families(const Checkpoint& model) : model_(model) {
    for (const Component& component : model.folder->components) {
        families_.emplace_back(*component.config);
    }
}

const family::Family& Families::of(const Tensor& tensor) const {
    return families_[static_cast<std::size_t>(&model_.componentOf(tensor) - model_.folder->components.data())];
}

std::string whyNotLinear(const Tensor& tensor) {
    using family::Role;
    const Role role = family::roleOf(tensor);
    std::string what(family::describe(role));
    switch (role) {
    case Role::Linear:
        return tensor.count() == 0 ? "empty" : "";
    case Role::Head:
        return what + ", which may be tied to the embedding";
    case Role::Adapter:
        return what + ", which runtimes load as plain floats";
    case Role::Convolution:
        return "not a matrix: a convolution, or several layers in one";
    case Role::StackedExperts:
        return "not a matrix: " + what;
    case Role::Other:
        return tensor.shape.size() == 2 ? what : "not a matrix";
    default:
        return what;
    }
}

bool isCastToFp8(const Decision& decision) {
    return decision.action == Action::Cast && info(*decision.cast).isFloat() && info(*decision.cast).bits <= 8;
}

DType floatTypeFor(const Tensor& tensor, const Decision& decision) {
    for (const DType type : {decision.cast.value_or(DType::Unknown), tensor.valueType()}) {
        if (info(type).isFloat() && info(type).bits >= 16) {
            return type == DType::F64 ? DType::F32 : type;
        }
    }
    return DType::BF16;
}

void settleQuantizedInput(const Checkpoint& source, std::span<Decision> decisions, std::string_view layout) {
    const bool quantizesAny = std::ranges::count(decisions, Action::Quantize, &Decision::action) != 0;
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        const Quantized* stored = source.tensors[i].quantized.get();
        Decision& decision = decisions[i];
        if (!stored || !decision.scheme) {
            continue;
        }
        if (decision.action == Action::Quantize && stored->layout == layout &&
            stored->scheme == decision.scheme->name()) {
            decision.action = Action::Copy;
            decision.kept = "already " + stored->scheme;
        } else if (decision.action == Action::Copy && stored->layout != layout && quantizesAny) {
            decision.action = Action::Cast;
            decision.cast = stored->floatType;
            decision.note = fmt::format("stored plain, since {} cannot stay beside {}", stored->layout, layout);
        }
    }
}

void noteWideLeftovers(std::span<const Decision> decisions, Checkpoint& result) {
    if (std::ranges::count(decisions, Action::Quantize, &Decision::action) == 0) {
        return;
    }
    std::uint64_t wide = 0;
    for (const Tensor& tensor : result.tensors) {
        const Decision& decision = decisions[tensor.id];
        wide += decision.scheme && !decision.cast && tensor.dtype == DType::F32 ? tensor.storedSize() : 0;
    }
    if (const std::uint64_t size = result.storedSize(); wide > size / 10) {
        result.notices.push_back(
            fmt::format("{} of the {} is not quantized and stays f32. With Other floats set to f16 "
                        "(--cast f16), the whole would take about {}.",
                        formatBytes(wide), formatBytes(size), formatBytes(size - wide / 2)));
    }
}

} // namespace ingot::linear
