#pragma once

#include "core/io/cursor.h"

#include <bit>
#include <deque>
#include <optional>
#include <set>

/// Python's pickles as data. Nothing is imported or called: a call is only written down, as a Record.
namespace ingot::pickle {

/// A file past these is refused.
namespace limits {
inline constexpr std::uint64_t objects = 3'000'000;
inline constexpr std::size_t depth = 100;
inline constexpr std::uint64_t text = std::uint64_t{64} << 20;
inline constexpr std::size_t imports = 10'000;
} // namespace limits

enum class Type : std::uint8_t {
    None,
    Bool,
    Integer,
    Float,
    Text,
    LongText,   ///< UTF-8 that stays in the file.
    Binary,     ///< Bytes, which stay in the file.
    Global,     ///< A class or a function, by name: "collections.OrderedDict".
    Tuple,      ///< These four have items. A dict's are its keys and values in turn.
    List,       ///<
    Set,        ///<
    Dict,       ///<
    Persistent, ///< Has one item, by which the program that saved it finds something outside the pickle.
    Record,
};

struct Value {
    Type type : 8 = Type::None;
    std::uint64_t size : 56 = 0; ///< Of text or bytes.
    std::uint64_t bits = 0;      ///< A number, or where the content is.

    [[nodiscard]] bool is(Type other) const { return type == other; }
    [[nodiscard]] std::int64_t integer() const { return std::bit_cast<std::int64_t>(bits); }
    [[nodiscard]] double real() const { return std::bit_cast<double>(bits); }
};

/// What Python would have got by a call, and all that it would then have done to the result.
struct Record {
    Value callee;
    Value arguments;
    Value state;
    Value appended; ///< A list, or None.
    Value assigned; ///< A dict, or None.
};

/// The objects of the pickles in one file. They may refer to one another in cycles.
class Objects {
public:
    /// Reads the pickle at the cursor. Throws Error.
    Value load(Cursor& input);

    /// Every class and function that Python would have imported so far, under its Python 3 name.
    [[nodiscard]] const std::set<std::string, std::less<>>& imports() const { return imports_; }
    /// Every persistent id so far.
    [[nodiscard]] const std::vector<Value>& persistent() const { return persistent_; }

    /// Each of these gives nothing for a value of another type.
    [[nodiscard]] std::string_view text(Value value) const;
    [[nodiscard]] std::string_view globalName(Value value) const;
    [[nodiscard]] Bytes content(Value value) const; ///< Of Binary or LongText.
    [[nodiscard]] std::span<const Value> items(Value value) const;
    [[nodiscard]] Value item(Value value, std::size_t index) const;
    [[nodiscard]] const Record& record(Value value) const;
    [[nodiscard]] std::string_view calleeName(Value value) const { return globalName(record(value).callee); }
    [[nodiscard]] Value argument(Value value, std::size_t index) const { return item(record(value).arguments, index); }

    /// The keys and values, in turn, of a dict or of an instance of a class like OrderedDict.
    [[nodiscard]] std::span<const Value> entries(Value value) const;
    [[nodiscard]] std::optional<Value> find(Value dict, std::string_view key) const;

private:
    friend class Machine;

    [[nodiscard]] std::string_view stored(Value value) const;

    std::string texts_;
    std::deque<std::vector<Value>> containers_;
    std::deque<Record> records_;
    std::vector<Bytes> inputs_;
    std::set<std::string, std::less<>> imports_;
    std::vector<Value> persistent_;
    std::uint64_t count_ = 0;
};

} // namespace ingot::pickle
