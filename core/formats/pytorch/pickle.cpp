#include "core/formats/pytorch/pickle.h"

namespace ingot::pickle {

std::string_view Objects::stored(Value value) const {
    return std::string_view(texts_).substr(value.bits, value.size);
}

std::string_view Objects::text(Value value) const {
    return value.is(Type::Text) ? stored(value) : "";
}

std::string_view Objects::globalName(Value value) const {
    return value.is(Type::Global) ? stored(value) : "";
}

Bytes Objects::content(Value value) const {
    if (!value.is(Type::Binary) && !value.is(Type::LongText)) {
        return {};
    }
    // The offset counts through the inputs, end to end.
    auto input = inputs_.begin();
    std::uint64_t offset = value.bits;
    for (; offset >= input->size(); ++input) {
        offset -= input->size();
    }
    return input->slice(offset, value.size);
}

std::span<const Value> Objects::items(Value value) const {
    const bool hasItems = value.type >= Type::Tuple && value.type <= Type::Persistent;
    return hasItems ? containers_[value.bits] : std::span<const Value>();
}

Value Objects::item(Value value, std::size_t index) const {
    const std::span<const Value> all = items(value);
    return index < all.size() ? all[index] : Value{};
}

const Record& Objects::record(Value value) const {
    static const Record none;
    return value.is(Type::Record) ? records_[value.bits] : none;
}

std::span<const Value> Objects::entries(Value value) const {
    return items(value.is(Type::Dict) ? value : record(value).assigned);
}

std::optional<Value> Objects::find(Value dict, std::string_view key) const {
    const std::span<const Value> all = entries(dict);
    for (std::size_t end = all.size(); end > 0; end -= 2) {
        if (text(all[end - 2]) == key) {
            return all[end - 1];
        }
    }
    return std::nullopt;
}

} // namespace ingot::pickle
