#include "core/formats/onnx/tied_head.h"

#include "core/formats/onnx/contents.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/formats/onnx/usage.h"
#include "core/io/job.h"
#include "core/model/values.h"

#include <atomic>
#include <ranges>

namespace ingot::onnx {
namespace {

bool areTransposes(const Tensor& table, const Tensor& head) {
    const std::uint64_t rows = table.shape[0];
    const std::uint64_t cols = table.shape[1];
    const auto agree = [&](std::uint64_t first, std::uint64_t count) {
        std::vector<float> band(count * cols);
        std::vector<float> column(count);
        readValues(table, first * cols, band);
        for (std::uint64_t col = 0; col < cols; ++col) {
            readValues(head, col * rows + first, column);
            for (std::uint64_t row = 0; row < count; ++row) {
                if (column[row] != band[row * cols + col]) {
                    return false;
                }
            }
        }
        return true;
    };
    const std::uint64_t step = divideUp(std::uint64_t{1} << 20, cols);
    std::atomic<bool> isSo = agree(rows / 2, 1);
    parallelFor(divideUp(rows, step), [&](std::size_t band) {
        if (isSo && !agree(band * step, std::min(step, rows - band * step))) {
            isSo = false;
        }
    });
    return isSo;
}

std::optional<TiedHead::Ids> find(const Contents& contents) {
    const auto usageAt = [&](std::size_t id) {
        const Tensor& tensor = contents.tensors[id];
        const Value* value = contents.values[id];
        const bool isPlain = value != nullptr && value->initializer != nullptr && !value->isInput &&
                             value->scope->id == 0 && !tensor.quantized && tensor.notes().pinned.empty() &&
                             tensor.count() > 0 && isLayerType(tensor.dtype);
        const Usage usage = isPlain ? usageOf(contents.graph, *value, tensor) : Usage();
        return usage.canReadCodes && usage.readType == tensor.dtype ? usage : Usage();
    };
    const Tensor* table = nullptr;
    for (std::size_t id = 0; id < contents.tensors.size(); ++id) {
        if ((table == nullptr || contents.tensors[id].count() > table->count()) && usageAt(id).isLookedUp) {
            table = &contents.tensors[id];
        }
    }
    for (std::size_t id = 0; table != nullptr && id < contents.tensors.size(); ++id) {
        const Tensor& head = contents.tensors[id];
        if (head.dtype != table->dtype || !std::ranges::equal(head.shape, table->shape | std::views::reverse)) {
            continue;
        }
        if (const Usage usage = usageAt(id); usage.channelAxis == 1 && !usage.isCast && areTransposes(*table, head)) {
            return TiedHead::Ids{static_cast<std::size_t>(table - contents.tensors.data()), id};
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<TiedHead::Ids> TiedHead::in(const Contents& contents) const {
    once_([&] { ids_ = find(contents); });
    return ids_;
}

} // namespace ingot::onnx
