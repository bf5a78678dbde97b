#include "core/model/typed_value.h"

#include "core/io/error.h"
#include "core/io/json.h"

#include <cstring>

namespace ingot {
namespace {

template <typename T>
void append(std::string& bytes, T number, std::size_t size = sizeof(T)) {
    bytes.append(reinterpret_cast<const char*>(&number), size);
}

template <typename T>
T load(const char* bytes, std::size_t size = sizeof(T)) {
    T number{};
    std::memcpy(&number, bytes, size);
    return number;
}

void appendString(std::string& bytes, std::string_view text) {
    append<std::uint64_t>(bytes, text.size());
    bytes += text;
}

/// Returns false if the JSON is no value of the type.
bool appendElement(std::string& bytes, const DTypeInfo& type, const Json& json) {
    if (type.type == DType::String && json.is_string()) {
        appendString(bytes, json.get<std::string>());
    } else if (type.type == DType::Bool && json.is_boolean()) {
        append(bytes, json.get<bool>());
    } else if (type.type == DType::F64 && json.is_number()) {
        append(bytes, json.get<double>());
    } else if (type.type == DType::F32 && json.is_number() && std::abs(json.get<double>()) <= type.highest()) {
        append(bytes, json.get<float>());
    } else if (type.isInteger() && json.is_number_integer() && json.get<long double>() >= type.lowest() &&
               json.get<long double>() <= type.highest()) {
        append(bytes, json.get<std::uint64_t>(), type.byteSize());
    } else {
        return false;
    }
    return true;
}

} // namespace

TypedValue::TypedValue(DType dtype, bool isArray, std::string bytes)
    : dtype_(dtype), isArray_(isArray), bytes_(std::move(bytes)) {
    if (dtype != DType::String) {
        return;
    }
    for (starts_ = {0}; starts_.back() < bytes_.size();) {
        const std::size_t left = bytes_.size() - starts_.back();
        if (left < 8 || load<std::uint64_t>(&bytes_[starts_.back()]) > left - 8) {
            fail("a string in its metadata is cut short");
        }
        starts_.push_back(starts_.back() + 8 + load<std::uint64_t>(&bytes_[starts_.back()]));
    }
}

TypedValue TypedValue::ofStrings(std::span<const std::string> strings) {
    std::string bytes;
    for (const std::string& text : strings) {
        appendString(bytes, text);
    }
    return {DType::String, true, std::move(bytes)};
}

std::size_t TypedValue::size() const {
    return dtype_ == DType::String ? starts_.size() - 1 : bytes_.size() / info(dtype_).byteSize();
}

std::string TypedValue::typeLabel() const {
    return isArray_ ? fmt::format("{}[{}]", nameOf(dtype_), size()) : std::string(nameOf(dtype_));
}

double TypedValue::number(std::size_t index) const {
    const DTypeInfo& type = info(dtype_);
    const char* element = bytes_.data() + index * type.byteSize();
    switch (dtype_) {
    case DType::String:
        return 0;
    case DType::F64:
        return load<double>(element);
    case DType::I64:
        return static_cast<double>(load<std::int64_t>(element));
    case DType::U64:
        return static_cast<double>(load<std::uint64_t>(element));
    default:
        return valueOfBits(dtype_, load<std::uint32_t>(element, type.byteSize()));
    }
}

std::string TypedValue::text(std::size_t index) const {
    const char* element = bytes_.data() + index * info(dtype_).byteSize();
    switch (dtype_) {
    case DType::String:
        return bytes_.substr(starts_[index] + 8, starts_[index + 1] - starts_[index] - 8);
    case DType::Bool:
        return *element != 0 ? "true" : "false";
    case DType::F32:
        return fmt::format("{}", load<float>(element));
    case DType::I64:
        return fmt::format("{}", load<std::int64_t>(element));
    case DType::U64:
        return fmt::format("{}", load<std::uint64_t>(element));
    default:
        return fmt::format("{}", number(index));
    }
}

std::string TypedValue::summary() const {
    if (!isArray_) {
        return text(0);
    }
    constexpr std::size_t mostShown = 16;
    std::string shown = "[";
    for (std::size_t i = 0; i < std::min(size(), mostShown); ++i) {
        shown += (i == 0 ? "" : ", ") + (dtype_ == DType::String ? dumpJson(text(i)) : text(i));
    }
    return shown + (size() > mostShown ? fmt::format(", ... {} in all]", size()) : "]");
}

TypedValue TypedValue::withText(std::string_view text) const {
    const Json json = Json::parse(text, nullptr, false);
    std::string bytes;
    bool isValid = !json.is_discarded() && json.is_array() == isArray_;
    for (const Json& element : isArray_&& isValid ? json : Json::array({json})) {
        isValid = isValid && appendElement(bytes, info(dtype_), element);
    }
    if (!isValid) {
        fail("it is {} {}{}, and \"{:.60}\" is not", isArray_ ? "an array of" : "of type", nameOf(dtype_),
             isArray_ ? ", written as JSON" : "", text);
    }
    return {dtype_, isArray_, std::move(bytes)};
}

const TypedValue* findTyped(const Checkpoint& checkpoint, std::string_view key) {
    const auto found = checkpoint.typedMetadata.find(key);
    return found == checkpoint.typedMetadata.end() ? nullptr : found->second.get();
}

void setTyped(Checkpoint& checkpoint, const std::string& key, TypedValue value) {
    setValue(checkpoint.metadata, key, value.summary());
    checkpoint.typedMetadata[key] = std::make_shared<const TypedValue>(std::move(value));
}

void setNumber(Checkpoint& checkpoint, const std::string& key, std::uint32_t number) {
    setTyped(checkpoint, key, TypedValue::ofNumbers<std::uint32_t>(DType::U32, {&number, 1}, false));
}

void editMetadata(Checkpoint& checkpoint, const std::string& key, const std::optional<std::string>& text) {
    const TypedValue* typed = findTyped(checkpoint, key);
    if (!typed || !text) {
        checkpoint.typedMetadata.erase(key);
        setValue(checkpoint.metadata, key, text);
        return;
    }
    try {
        setTyped(checkpoint, key, typed->withText(*text));
    } catch (const Error& error) {
        fail("the metadata {} cannot be set: {}", key, error.what());
    }
}

} // namespace ingot
