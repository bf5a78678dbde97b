#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// An element type. The values index the table behind info().
enum class DType : std::uint8_t {
    F64,
    F32,
    F16,
    BF16,
    F8E4M3FN,
    F8E4M3FNUZ,
    F8E5M2,
    F8E5M2FNUZ,
    F8E8M0,
    F6E2M3,
    F6E3M2,
    F4E2M1,
    I64,
    I32,
    I16,
    I8,
    I4,
    I2,
    U64,
    U32,
    U16,
    U8,
    U4,
    U2,
    C128,
    C64,
    Bool,
    String,
    Unknown, ///< What a file calls a type that is not in the table. No name or id maps to it.
};

enum class Kind : std::uint8_t { Float, Signed, Unsigned, Complex, Bool, String, Unknown };

/// Which bit patterns of a float type are not finite numbers.
enum class Specials : std::uint8_t {
    None,            ///< Every pattern is finite.
    Ieee,            ///< The top exponent holds Inf and NaN.
    AllOnesNan,      ///< No Inf; NaN has every exponent and mantissa bit set.
    NegativeZeroNan, ///< No Inf and no -0, whose pattern is NaN.
};

struct FloatLayout {
    int exponentBits = 0;
    int mantissaBits = 0;
    int bias = 0;
    Specials specials = Specials::None;
};

/// One row of the dtype table: a type's facts, and its name in every vocabulary.
struct DTypeInfo {
    DType type;
    std::string_view name;
    int bits; ///< 0 where there is no fixed width.
    Kind kind;
    FloatLayout layout;
    std::string_view safetensors; ///< Empty where there is none, as in the other names.
    int alignmentOrder;           ///< Place in safetensors' order of increasing alignment, or -1.
    std::optional<int> onnxId;
    std::string_view onnx;
    std::optional<int> ioCode; ///< Edge runtimes' code; only their I/O types have one.
    std::string_view numpy;    ///< The name in NumPy, ml_dtypes and torch.
    std::array<std::string_view, 3> aliases;

    [[nodiscard]] bool isFloat() const { return kind == Kind::Float; }
    [[nodiscard]] bool isInteger() const { return kind == Kind::Signed || kind == Kind::Unsigned; }
    [[nodiscard]] bool isQuantized() const { return (isFloat() || isInteger()) && bits <= 8; }
    [[nodiscard]] bool hasInfinity() const { return layout.specials == Specials::Ieee; }
    /// The size of one element, rounded up. A tensor's size comes from byteCount().
    [[nodiscard]] std::size_t byteSize() const { return static_cast<std::size_t>(bits + 7) / 8; }

    /// The finite range of a float, integer or bool type. A long double holds every 64-bit integer.
    [[nodiscard]] long double lowest() const;
    [[nodiscard]] long double highest() const;
    [[nodiscard]] double leastPositive() const;
    /// Every name that parseDType() maps to this row, but for letter case and a `torch.` prefix.
    [[nodiscard]] std::vector<std::string_view> spellings() const;
};

const DTypeInfo& info(DType type);
std::string_view nameOf(DType type);

/// Every row but Unknown.
std::span<const DTypeInfo> allDTypes();

std::optional<DType> parseDType(std::string_view spelling);
std::optional<DType> dtypeFromSafetensors(std::string_view name);
std::optional<DType> dtypeFromOnnx(int id);
std::optional<DType> dtypeFromIoCode(int code);

/// The bytes that `count` packed elements take, rounded up.
std::uint64_t byteCount(DType type, std::uint64_t count);

/// Whether elements can be decoded to numbers: not strings, complex or F6, whose packing is undocumented.
bool hasValues(DType type);
/// Whether a float holds every value of the type exactly.
bool fitsFloat(DType type);

/// The types that a cast can produce, floats first.
std::span<const DType> castTargets();
/// Floats cast to floats and integers to integers, never across.
bool canCast(DType from, DType to);

/// The finite values of a type of at most 16 bits, ascending.
std::span<const double> representableValues(DType type);
/// The value of one element of at most 32 bits. This is the definition; the kernels are the fast way.
double valueOfBits(DType type, std::uint32_t bits);

} // namespace ingot
