#include "core/formats/safetensors/layouts/layer.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/values.h"

namespace ingot::safetensors {
namespace {

constexpr std::uint64_t longestList = 1 << 22;

} // namespace

const Tensor* Layer::find(std::string_view suffix) const {
    const auto index = context.names.find(prefix_ + std::string(suffix));
    return index ? &context.tensors[*index] : nullptr;
}

const Tensor* Layer::takeNamed(const std::string& name, std::string_view label) {
    const auto index = context.names.find(name);
    if (!index) {
        return nullptr;
    }
    taken_.push_back(*index);
    if (!context.tensors[*index].notes().damage.empty()) {
        fail("its {} is damaged", label);
    }
    return &context.tensors[*index];
}

const Tensor* Layer::takeIfAny(std::string_view suffix) {
    return takeNamed(prefix_ + std::string(suffix), suffix);
}

const Tensor* Layer::takeSiblingIfAny(std::string_view suffix) {
    return takeNamed(prefix_.substr(0, name().rfind('.') + 1).append(suffix), suffix);
}

const Tensor& Layer::take(std::string_view suffix) {
    const Tensor* part = takeIfAny(suffix);
    if (!part) {
        fail("its {} is missing", suffix);
    }
    return *part;
}

const Tensor& Layer::take(std::string_view suffix, DType dtype, std::size_t rank) {
    const Tensor& part = take(suffix);
    if (part.dtype != dtype || part.shape.size() != rank || part.count() == 0) {
        fail("its {} is {} of shape {}, not {} of {} dimensions", suffix, part.typeLabel(), formatShape(part.shape),
             nameOf(dtype), rank);
    }
    return part;
}

Grid Layer::takeFloats(std::string_view suffix, std::uint64_t count) {
    const Tensor& part = take(suffix);
    if (!info(part.dtype).isFloat() || part.count() != count) {
        fail("its {} is {} of shape {}, not {}", suffix, part.typeLabel(), formatShape(part.shape),
             countOf(count, "float"));
    }
    return {.bytes = part.bytes, .dtype = part.dtype};
}

std::vector<double> Layer::takeNumbers(std::string_view suffix) {
    const Tensor& part = take(suffix);
    if (part.count() > longestList) {
        fail("its {} is too long", suffix);
    }
    std::vector<double> numbers(part.count());
    readValues(part, 0, numbers);
    return numbers;
}

Json Layer::takeJson(std::string_view suffix) {
    const Tensor& part = take(suffix, DType::U8, 1);
    if (part.count() > longestList) {
        fail("its {} is too long", suffix);
    }
    return parseJson(part.bytes.toString());
}

Tensor Layer::finish(Tensor weight, Quantized quantized) {
    const DType scaleType = quantized.encoding.scales.dtype;
    quantized.acceptStored();
    // Scales of the layer's input and output mean nothing without the weight's, so they go with it.
    for (const char* suffix : {"input_scale", "scale_input", "input_global_scale", "input_zero_point", "output_scale",
                               "output_zero_point", "activation_scale", "input_scale_ub"}) {
        takeIfAny(suffix);
    }
    for (const std::size_t index : taken_) {
        quantized.parts.push_back(context.tensors[index]);
    }
    if (context.floatType != DType::Unknown) {
        quantized.floatType = context.floatType;
    } else if (scaleType == DType::F16 || scaleType == DType::BF16) {
        quantized.floatType = scaleType;
    }
    weight.name = weight.name.empty() ? name() : prefix_ + weight.name;
    if (const auto other = context.names.find(weight.name); other && std::ranges::count(taken_, *other) == 0) {
        fail("it is also stored plain");
    }
    weight.file = quantized.parts.front().file;
    weight.quantized = std::make_shared<const Quantized>(std::move(quantized));
    return weight;
}

void requireShape(const Tensor& part, const Shape& shape) {
    if (part.shape != shape) {
        fail("{} has the shape {}, not {}", part.name, formatShape(part.shape), formatShape(shape));
    }
}

std::string blockSuffix(const Encoding& encoding) {
    if (encoding.blockRows == 1) {
        return encoding.blockCols == encoding.cols ? "" : fmt::format(":g{}", encoding.blockCols);
    }
    if (encoding.blockCount() == 1) {
        return ":tensor";
    }
    return encoding.blockRows == encoding.blockCols
               ? fmt::format(":block{}", encoding.blockRows)
               : fmt::format(":block{}x{}", encoding.blockRows, encoding.blockCols);
}

} // namespace ingot::safetensors
