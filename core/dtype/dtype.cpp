#include "core/dtype/dtype.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <mutex>

namespace ingot {
namespace {

using enum Specials;
using D = DType;
using K = Kind;
constexpr std::nullopt_t no = std::nullopt;

// clang-format off
constexpr auto table = std::to_array<DTypeInfo>({
    // type         name         bits kind         float layout                 safetensors   order  ONNX                  I/O  NumPy              other spellings
    {D::F64,        "f64",        64, K::Float,    {11, 52, 1023, Ieee},        "F64",         19,   11, "DOUBLE",         no, "float64",         {"fp64"}},
    {D::F32,        "f32",        32, K::Float,    {8, 23, 127, Ieee},          "F32",         17,    1, "FLOAT",           9, "float32",         {"fp32"}},
    {D::F16,        "f16",        16, K::Float,    {5, 10, 15, Ieee},           "F16",         13,   10, "FLOAT16",         8, "float16",         {"fp16", "half"}},
    {D::BF16,       "bf16",       16, K::Float,    {8, 7, 127, Ieee},           "BF16",        14,   16, "BFLOAT16",       no, "bfloat16",        {}},
    {D::F8E4M3FN,   "f8e4m3fn",    8, K::Float,    {4, 3, 7, AllOnesNan},       "F8_E4M3",      7,   17, "FLOAT8E4M3FN",   no, "float8_e4m3fn",   {"fp8", "fp8_e4m3", "fp8_e4m3fn"}},
    {D::F8E4M3FNUZ, "f8e4m3fnuz",  8, K::Float,    {4, 3, 8, NegativeZeroNan},  "F8_E4M3FNUZ",  9,   18, "FLOAT8E4M3FNUZ", no, "float8_e4m3fnuz", {"f8_e4m3_fnuz"}},
    {D::F8E5M2,     "f8e5m2",      8, K::Float,    {5, 2, 15, Ieee},            "F8_E5M2",      6,   19, "FLOAT8E5M2",     no, "float8_e5m2",     {"fp8_e5m2"}},
    {D::F8E5M2FNUZ, "f8e5m2fnuz",  8, K::Float,    {5, 2, 16, NegativeZeroNan}, "F8_E5M2FNUZ", 10,   20, "FLOAT8E5M2FNUZ", no, "float8_e5m2fnuz", {"f8_e5m2_fnuz"}},
    {D::F8E8M0,     "f8e8m0",      8, K::Float,    {8, 0, 127, AllOnesNan},     "F8_E8M0",      8,   24, "FLOAT8E8M0",     no, "float8_e8m0fnu",  {"f8e8m0fnu", "e8m0"}},
    {D::F6E2M3,     "f6e2m3",      6, K::Float,    {2, 3, 1, None},             "F6_E2M3",      2,   27, "FLOAT6E2M3",     no, "float6_e2m3fn",   {}},
    {D::F6E3M2,     "f6e3m2",      6, K::Float,    {3, 2, 3, None},             "F6_E3M2",      3,   28, "FLOAT6E3M2",     no, "float6_e3m2fn",   {}},
    {D::F4E2M1,     "f4e2m1",      4, K::Float,    {2, 1, 1, None},             "F4",           1,   23, "FLOAT4E2M1",     no, "float4_e2m1fn",   {"f4_e2m1", "float4_e2m1fn_x2", "fp4"}},
    {D::I64,        "i64",        64, K::Signed,   {},                          "I64",         20,    7, "INT64",           7, "int64",           {"long"}},
    {D::I32,        "i32",        32, K::Signed,   {},                          "I32",         15,    6, "INT32",           5, "int32",           {"int"}},
    {D::I16,        "i16",        16, K::Signed,   {},                          "I16",         11,    5, "INT16",           3, "int16",           {"short"}},
    {D::I8,         "i8",          8, K::Signed,   {},                          "I8",           5,    3, "INT8",            1, "int8",            {}},
    {D::I4,         "i4",          4, K::Signed,   {},                          "",            -1,   22, "INT4",           no, "int4",            {}},
    {D::I2,         "i2",          2, K::Signed,   {},                          "",            -1,   26, "INT2",           no, "int2",            {}},
    {D::U64,        "u64",        64, K::Unsigned, {},                          "U64",         21,   13, "UINT64",         no, "uint64",          {}},
    {D::U32,        "u32",        32, K::Unsigned, {},                          "U32",         16,   12, "UINT32",          4, "uint32",          {}},
    {D::U16,        "u16",        16, K::Unsigned, {},                          "U16",         12,    4, "UINT16",          2, "uint16",          {}},
    {D::U8,         "u8",          8, K::Unsigned, {},                          "U8",           4,    2, "UINT8",           0, "uint8",           {}},
    {D::U4,         "u4",          4, K::Unsigned, {},                          "",            -1,   21, "UINT4",          no, "uint4",           {}},
    {D::U2,         "u2",          2, K::Unsigned, {},                          "",            -1,   25, "UINT2",          no, "uint2",           {}},
    {D::C128,       "c128",      128, K::Complex,  {},                          "",            -1,   15, "COMPLEX128",     no, "complex128",      {"cdouble"}},
    {D::C64,        "c64",        64, K::Complex,  {},                          "C64",         18,   14, "COMPLEX64",      no, "complex64",       {"cfloat"}},
    {D::Bool,       "bool",        8, K::Bool,     {},                          "BOOL",         0,    9, "BOOL",           no, "bool",            {}},
    {D::String,     "string",      0, K::String,   {},                          "",            -1,    8, "STRING",         no, "",                {}},
    {D::Unknown,    "unknown",     0, K::Unknown,  {},                          "",            -1,   no, "",               no, "",                {}},
});
// clang-format on

static_assert(std::ranges::all_of(table, [](const DTypeInfo& row) {
    return &row == &table[static_cast<std::size_t>(row.type)];
}));

bool sameLetters(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b,
                              [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

template <typename Predicate>
std::optional<DType> findType(Predicate matches) {
    const auto rows = allDTypes();
    const auto row = std::ranges::find_if(rows, matches);
    return row == rows.end() ? std::nullopt : std::optional(row->type);
}

double floatOfBits(const DTypeInfo& type, std::uint32_t bits) {
    const auto [exponentBits, mantissaBits, bias, specials] = type.layout;
    const std::uint32_t magnitudeMask = (1U << (exponentBits + mantissaBits)) - 1;
    const std::uint32_t magnitude = bits & magnitudeMask;
    const std::uint32_t mantissa = magnitude & ((1U << mantissaBits) - 1);
    const auto exponent = static_cast<int>(magnitude >> mantissaBits);
    const double sign = bits > magnitudeMask ? -1 : 1;

    if (specials == Ieee && exponent == (1 << exponentBits) - 1) {
        return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : std::nan("");
    }
    if ((specials == AllOnesNan && magnitude == magnitudeMask) ||
        (specials == NegativeZeroNan && bits == magnitudeMask + 1)) {
        return std::nan("");
    }
    if (exponent == 0 && mantissaBits > 0) {
        return sign * std::ldexp(mantissa, 1 - bias - mantissaBits);
    }
    return sign * std::ldexp(mantissa + (1U << mantissaBits), exponent - bias - mantissaBits);
}

std::vector<double> listValues(DType type) {
    std::vector<double> values;
    for (std::uint32_t bits = 0; info(type).bits <= 16 && bits < 1U << info(type).bits; ++bits) {
        if (const double value = valueOfBits(type, bits); std::isfinite(value)) {
            values.push_back(value);
        }
    }
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    return values;
}

} // namespace

long double DTypeInfo::lowest() const {
    if (type == DType::F8E8M0) {
        return leastPositive();
    }
    if (kind == Kind::Signed) {
        return -highest() - 1;
    }
    return isFloat() ? -highest() : 0;
}

long double DTypeInfo::highest() const {
    if (isInteger()) {
        return std::ldexp(1.0L, kind == Kind::Signed ? bits - 1 : bits) - 1;
    }
    if (!isFloat()) {
        return kind == Kind::Bool ? 1 : 0;
    }
    if (type == DType::F64) {
        return std::numeric_limits<double>::max();
    }
    const std::uint32_t allOnes = (1U << (layout.exponentBits + layout.mantissaBits)) - 1;
    const std::uint32_t notFinite =
        hasInfinity() ? 1U << layout.mantissaBits : static_cast<std::uint32_t>(layout.specials == AllOnesNan);
    return floatOfBits(*this, allOnes - notFinite);
}

double DTypeInfo::leastPositive() const {
    if (!isFloat()) {
        return 1;
    }
    return std::ldexp(1.0, layout.mantissaBits == 0 ? -layout.bias : 1 - layout.bias - layout.mantissaBits);
}

std::vector<std::string_view> DTypeInfo::spellings() const {
    std::vector<std::string_view> all;
    for (const std::string_view spelling : {name, numpy, safetensors, onnx, aliases[0], aliases[1], aliases[2]}) {
        if (!spelling.empty() && std::ranges::none_of(all, [&](auto seen) { return sameLetters(seen, spelling); })) {
            all.push_back(spelling);
        }
    }
    return all;
}

const DTypeInfo& info(DType type) {
    return table[static_cast<std::size_t>(type)];
}

std::string_view nameOf(DType type) {
    return info(type).name;
}

std::span<const DTypeInfo> allDTypes() {
    return std::span(table).first(table.size() - 1);
}

std::optional<DType> parseDType(std::string_view spelling) {
    constexpr std::string_view prefix = "torch.";
    if (sameLetters(spelling.substr(0, prefix.size()), prefix)) {
        spelling.remove_prefix(prefix.size());
    }
    return findType([&](const DTypeInfo& row) {
        return std::ranges::any_of(row.spellings(), [&](auto known) { return sameLetters(known, spelling); });
    });
}

std::optional<DType> dtypeFromSafetensors(std::string_view name) {
    return findType([&](const DTypeInfo& row) { return !name.empty() && row.safetensors == name; });
}

std::optional<DType> dtypeFromOnnx(int id) {
    return findType([&](const DTypeInfo& row) { return row.onnxId == id; });
}

std::optional<DType> dtypeFromIoCode(int code) {
    return findType([&](const DTypeInfo& row) { return row.ioCode == code; });
}

std::uint64_t byteCount(DType type, std::uint64_t count) {
    const auto bits = static_cast<std::uint64_t>(info(type).bits);
    return (count / 8 * bits) + ((count % 8 * bits + 7) / 8);
}

bool hasValues(DType type) {
    const DTypeInfo& row = info(type);
    return row.bits != 6 && (row.isFloat() || row.isInteger() || row.kind == Kind::Bool);
}

bool fitsFloat(DType type) {
    return hasValues(type) && (info(type).bits <= 16 || type == DType::F32);
}

std::span<const DType> castTargets() {
    static constexpr std::array targets{D::F64,        D::F32,        D::BF16, D::F16, D::F8E4M3FN, D::F8E5M2,
                                        D::F8E4M3FNUZ, D::F8E5M2FNUZ, D::I64,  D::I32, D::I16,      D::I8,
                                        D::U64,        D::U32,        D::U16,  D::U8};
    return targets;
}

bool canCast(DType from, DType to) {
    return hasValues(from) && std::ranges::count(castTargets(), to) != 0 &&
           (info(to).isFloat() ? info(from).isFloat() : info(from).isInteger());
}

std::span<const double> representableValues(DType type) {
    static std::array<std::pair<std::once_flag, std::vector<double>>, table.size()> listed;
    auto& [once, values] = listed[static_cast<std::size_t>(type)];
    std::call_once(once, [&] { values = listValues(type); });
    return values;
}

double valueOfBits(DType type, std::uint32_t bits) {
    const DTypeInfo& row = info(type);
    if (row.isFloat()) {
        return floatOfBits(row, bits);
    }
    const bool negative = row.kind == Kind::Signed && (bits >> (row.bits - 1)) != 0;
    return negative ? bits - std::ldexp(1.0, row.bits) : bits;
}

} // namespace ingot
