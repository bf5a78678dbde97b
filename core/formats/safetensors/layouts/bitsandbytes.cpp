#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"

namespace ingot::safetensors {
namespace {

/// A flattened tensor whose codes index a table, in blocks that each have a scale.
Encoding tabled(Layer& layer, const Tensor& codes, std::uint64_t count, std::string_view table,
                std::int64_t blockSize) {
    if (blockSize <= 0) {
        fail("its block size is missing");
    }
    const std::vector<double> numbers = layer.takeNumbers(table);
    if (numbers.empty()) {
        fail("its table is empty");
    }
    return {.rows = 1,
            .cols = count,
            .blockCols = static_cast<std::uint64_t>(blockSize),
            .codes = {.bytes = codes.bytes, .dtype = DType::U8, .table = {numbers.begin(), numbers.end()}}};
}

} // namespace

std::optional<Tensor> readBitsAndBytes(Layer& layer) {
    const Tensor& codes = layer.take("weight");
    const std::string type = layer.find("weight.quant_state.bitsandbytes__fp4") ? "fp4" : "nf4";
    const Json state = layer.takeJson("weight.quant_state.bitsandbytes__" + type);
    Shape shape;
    for (const Json& size : member(state, "shape")) {
        shape.push_back(size.is_number_unsigned() ? size.get<std::uint64_t>() : 0);
    }
    const std::uint64_t count = checkedCount(shape).value_or(0);
    if (count == 0 || shape.size() > limits::rank || divideUp(count, 2) != codes.bytes.size()) {
        fail("its shape does not match its codes");
    }
    Encoding encoding = tabled(layer, codes, count, "weight.quant_map", integerOf(state, "blocksize"));
    encoding.codes.dtype = DType::U4;
    encoding.codes.packing = Packing::HighFirst;
    if (layer.find("weight.nested_absmax")) {
        Encoding nested = tabled(layer, layer.take("weight.absmax", DType::U8, 1), encoding.scaleCols(),
                                 "weight.nested_quant_map", integerOf(state, "nested_blocksize"));
        nested.scales = layer.takeFloats("weight.nested_absmax", nested.scaleCols());
        nested.complete();
        const Json& offset = member(state, "nested_offset");
        encoding.scales = {.bias = offset.is_number() ? offset.get<float>() : 0,
                           .nested = std::make_shared<const Encoding>(std::move(nested))};
    } else {
        encoding.scales = layer.takeFloats("weight.absmax", encoding.scaleCols());
    }
    const DType floatType = parseDType(textOf(state, "dtype")).value_or(DType::F32);
    return layer.finish({.name = "weight", .shape = shape, .dtype = DType::U4},
                        {.layout = "bitsandbytes",
                         .scheme = fmt::format("{}:g{}", type, encoding.blockCols),
                         .floatType = info(floatType).isFloat() && info(floatType).bits == 16 ? floatType : DType::F32,
                         .encoding = encoding});
}

} // namespace ingot::safetensors
