#include "core/targets/onnxruntime_running.h"

#include "core/formats/onnx/contents.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/formats/onnx/usage.h"
#include "core/io/text.h"

#include <fmt/core.h>

namespace ingot::onnx {
namespace {

bool hasLayout(const Tensor& tensor, std::string_view layout) {
    return tensor.quantized && tensor.quantized->layout == layout;
}

/// Whether onnxruntime turns it into floats of its layers' type for good, as it loads the model.
bool isExpandedAtLoad(const Tensor& tensor) {
    return tensor.quantized ? hasLayout(tensor, layouts::castAndMul) : info(tensor.dtype).isFloat();
}

/// A CPU computes in f32 even where the graph says f16.
std::uint64_t expandedSize(const Tensor& tensor) {
    return std::max(tensor.storedSize(), byteCount(DType::F32, tensor.count()));
}

} // namespace

std::uint64_t loadedSizeOf(const Checkpoint& result) {
    const Contents& contents = Contents::of(result);
    const auto tied = result.tensors.size() < contents.tensors.size() ? contents.tiedHead.in(contents) : std::nullopt;
    std::uint64_t size = 0;
    std::uint64_t largestAtCall = 0;
    for (const Tensor& tensor : result.tensors) {
        const Value* value = contents.values.at(tensor.id);
        const Usage usage = value ? usageOf(contents.graph, *value, contents.tensors[tensor.id]) : Usage();
        // A product repacks its matrix, so a tied embedding is held twice.
        const std::uint64_t packed = isExpandedAtLoad(tensor) ? expandedSize(tensor) : tensor.storedSize();
        const bool staysAsStored =
            usage.isLookedUp && !tensor.quantized && info(tensor.dtype).bits == 16 && usage.canReadCodes;
        size += staysAsStored ? tensor.storedSize() : packed;
        size += usage.isLookedUp && (usage.isMultiplied || (tied && tied->table == tensor.id)) ? packed : 0;
        largestAtCall =
            std::max(largestAtCall, hasLayout(tensor, layouts::dequantizeLinear) ? expandedSize(tensor) : 0);
    }
    return size + largestAtCall;
}

std::vector<std::string> runningNoticesOf(const Checkpoint& result) {
    const Contents& contents = Contents::of(result);
    std::uint64_t converted = 0;
    std::uint64_t atLoad = 0;
    std::uint64_t atCall = 0;
    bool isAccurate = false;
    bool hasByteGroups = false;
    bool hasGroups = false;
    for (const Tensor& tensor : result.tensors) {
        const Tensor& before = contents.tensors.at(tensor.id);
        if (tensor.quantized == before.quantized && tensor.storedSize() >= before.storedSize()) {
            continue;
        }
        converted += tensor.count();
        atLoad += isExpandedAtLoad(tensor) && tensor.storedSize() < expandedSize(tensor) ? tensor.count() : 0;
        atCall += hasLayout(tensor, layouts::dequantizeLinear) ? 1U : 0U;
        isAccurate = isAccurate || hasLayout(tensor, layouts::matMulInteger);
        hasGroups = hasGroups || hasLayout(tensor, layouts::matMulNBits);
        hasByteGroups = hasByteGroups || (hasLayout(tensor, layouts::matMulNBits) && tensor.dtype == DType::I8);
    }
    std::vector<std::string> notices;
    if (hasByteGroups) {
        notices.push_back(
            fmt::format("int8 in groups needs onnxruntime {} or later. Plain int8 runs in 1.17.", firstWithByteGroups));
    }
    if (hasGroups) {
        notices.emplace_back("Weights in groups are expanded piece by piece as they are multiplied, so on long inputs "
                             "the model may run a little slower than its source.");
    }
    if (isAccurate) {
        notices.emplace_back("This is the most accurate int8. On a CPU without VNNI, long inputs may run up to a fifth "
                             "slower than in the source; choose Fastest (--compute) to round the activations too.");
    }
    if (atCall > 0) {
        notices.push_back(fmt::format("onnxruntime expands {} at every call, which saves memory, but the model may run "
                                      "slower than its source.",
                                      countOf(atCall, "weight")));
    }
    if (atLoad > converted / 10) {
        notices.push_back(fmt::format("On a CPU, onnxruntime expands {}% of the converted weights as it loads them, so "
                                      "those save space on disk only, and it may take more memory than its source.",
                                      100 * atLoad / converted));
    }
    if (InHalf::marks(result)) {
        notices.emplace_back("Computing in f16 is for a GPU. On most CPUs the model runs slower than its source.");
    }
    return notices;
}

} // namespace ingot::onnx
