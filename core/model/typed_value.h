#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// A metadata value with a type: a number, a boolean, or an array of those or of strings.
class TypedValue {
public:
    /// `bytes` are its elements end to end: little-endian numbers, or strings that each follow their length as a u64.
    /// Throws Error if they do not make whole elements.
    TypedValue(DType dtype, bool isArray, std::string bytes);

    template <typename T>
    static TypedValue ofNumbers(DType dtype, std::span<const T> numbers, bool isArray = true) {
        return {dtype, isArray, {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()}};
    }
    static TypedValue ofStrings(std::span<const std::string> strings);

    [[nodiscard]] DType dtype() const { return dtype_; }
    [[nodiscard]] bool isArray() const { return isArray_; }
    [[nodiscard]] const std::string& bytes() const { return bytes_; }
    [[nodiscard]] std::size_t size() const;
    /// "u32", "string[49152]"
    [[nodiscard]] std::string typeLabel() const;
    /// One element: a string as it is, anything else as JSON spells it.
    [[nodiscard]] std::string text(std::size_t index) const;
    /// 0 for a string.
    [[nodiscard]] double number(std::size_t index) const;
    /// A scalar's text, or an array's first elements.
    [[nodiscard]] std::string summary() const;
    /// A value of the same type from what a user typed: an array as JSON. Throws Error.
    [[nodiscard]] TypedValue withText(std::string_view text) const;

private:
    DType dtype_;
    bool isArray_;
    std::string bytes_;
    std::vector<std::size_t> starts_; ///< Of each string's length, and then the end.
};

/// Null if the key is missing or is a string.
const TypedValue* findTyped(const Checkpoint& checkpoint, std::string_view key);
void setTyped(Checkpoint& checkpoint, const std::string& key, TypedValue value);
/// As a u32.
void setNumber(Checkpoint& checkpoint, const std::string& key, std::uint32_t number);
/// Like setValue(), but a key that has a type keeps it. Throws Error if the text is no such value.
void editMetadata(Checkpoint& checkpoint, const std::string& key, const std::optional<std::string>& text);

} // namespace ingot
