#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/io/text.h"
#include "core/quant/cast.h"

#include <fmt/format.h>

namespace ingot::cli {
namespace {

Json textOrNull(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

Json numberOrNull(std::optional<int> number) {
    return number ? Json(*number) : Json();
}

Json boundOf(const DTypeInfo& type, long double bound) {
    if (type.isInteger()) {
        return bound < 0 ? Json(static_cast<std::int64_t>(bound)) : Json(static_cast<std::uint64_t>(bound));
    }
    return type.isFloat() ? Json(static_cast<double>(bound)) : Json();
}

Json rowOf(const DTypeInfo& type) {
    const auto ifFixed = [&](auto size) { return type.bits == 0 ? Json() : Json(size); };
    return {{"name", type.name},
            {"bits", ifFixed(type.bits)},
            {"bytes", ifFixed(type.byteSize())},
            {"is_float", type.isFloat()},
            {"is_integer", type.isInteger()},
            {"is_quantized", type.isQuantized()},
            {"min", boundOf(type, type.lowest())},
            {"max", boundOf(type, type.highest())},
            {"safetensors", textOrNull(type.safetensors)},
            {"alignment_order", type.alignmentOrder < 0 ? Json() : Json(type.alignmentOrder)},
            {"onnx_id", numberOrNull(type.onnxId)},
            {"onnx", textOrNull(type.onnx)},
            {"io_code", numberOrNull(type.ioCode)},
            {"spellings", type.spellings()}};
}

std::vector<std::string> cellsOf(const DTypeInfo& type) {
    constexpr std::array kinds{"float", "integer", "integer", "complex", "bool", "string"};
    const bool hasRange = type.isFloat() || type.isInteger();
    return {std::string(type.name),
            type.bits == 0 ? "-" : std::to_string(type.bits),
            fmt::format("{}{}", kinds[static_cast<std::size_t>(type.kind)], type.isQuantized() ? ", quantized" : ""),
            hasRange ? fmt::format("{:.5g} to {:.5g}", type.lowest(), type.highest()) : "-",
            type.safetensors.empty() ? "-" : std::string(type.safetensors),
            type.onnxId ? fmt::format("{} {}", *type.onnxId, type.onnx) : "-",
            type.ioCode ? std::to_string(*type.ioCode) : "-"};
}

} // namespace

Status runDTypes(const Arguments& arguments) {
    std::span<const DTypeInfo> types = allDTypes();
    const bool isOne = !arguments.other.empty();
    if (isOne) {
        types = {&info(requireDType(arguments.other)), 1};
    }
    if (arguments.json && isOne) {
        printJson(rowOf(types.front()));
    } else if (arguments.json) {
        printJson({}, "dtypes", types.size(), [&](std::size_t i) { return rowOf(types[i]); });
    } else {
        Table table{.columns = {"name", "bits", "kind", "range", "safetensors", "ONNX", "I/O code"}};
        std::ranges::transform(types, std::back_inserter(table.rows), cellsOf);
        printTable(table, "lr");
        if (isOne) {
            printLine("  Spelled, in any letter case: " + listOf(types.front().spellings(), SIZE_MAX));
        }
    }
    return Status::Done;
}

} // namespace ingot::cli
