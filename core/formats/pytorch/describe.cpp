#include "core/formats/pytorch/describe.h"

#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <simdjson.h>

namespace ingot::pickle {
namespace {

constexpr std::size_t longest = std::size_t{64} << 10;

std::string describeScalar(const Objects& objects, Value value) {
    switch (value.type) {
    case Type::None:
        return "null";
    case Type::Bool:
        return value.bits == 0 ? "false" : "true";
    case Type::Integer:
        return std::to_string(value.integer());
    case Type::Float:
        return fmt::format("{}", value.real());
    case Type::Text:
        return dumpJson(objects.text(value));
    case Type::Global:
        return validText(objects.globalName(value));
    case Type::LongText:
    case Type::Binary:
        return fmt::format("({})", formatBytes(value.size));
    default:
        return "...";
    }
}

std::string describeItems(const Objects& objects, Value container) {
    const std::span<const Value> items = objects.items(container);
    std::string text;
    for (const Value item : items) {
        text += (text.empty() ? "" : ", ") + describeScalar(objects, item);
        if (text.size() > longest) {
            return countOf(items.size(), "value");
        }
    }
    return text;
}

} // namespace

bool isScalar(Value value) {
    return value.type < Type::Tuple;
}

std::string validText(std::string_view text) {
    return simdjson::validate_utf8(text.data(), text.size()) ? std::string(text) : printable(text);
}

std::string describe(const Objects& objects, Value value) {
    if (value.is(Type::Text)) {
        return validText(objects.text(value));
    }
    if (isScalar(value)) {
        return describeScalar(objects, value);
    }
    if (!value.is(Type::Record)) {
        return fmt::format("[{}]", describeItems(objects, value));
    }
    const Record& record = objects.record(value);
    if (objects.calleeName(value) == "copyreg._reconstructor") {
        return describeScalar(objects, objects.argument(value, 0)) + "()";
    }
    return fmt::format("{}({})", describeScalar(objects, record.callee), describeItems(objects, record.arguments));
}

} // namespace ingot::pickle
