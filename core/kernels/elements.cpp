#include "core/kernels/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/elements.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

// Highway's own conversions are not used: they truncate to bf16, and are wrong for f16 on some targets.
HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

constexpr int floatInfinity = 0x7F800000;
constexpr int floatNan = 0x7FC00000;
constexpr int floatMagnitude = 0x7FFFFFFF;

/// A small float type, as the integers that move it to and from a float.
struct Minifloat {
    explicit Minifloat(const DTypeInfo& type)
        : signShift(type.bits - 1), mantissaShift(23 - type.layout.mantissaBits),
          rebias((127 - type.layout.bias) << 23), firstNormal(1 << type.layout.mantissaBits),
          allOnes((1 << signShift) - 1), largest(allOnes), nan(allOnes),
          least(static_cast<float>(type.leastPositive())), hasInfinity(type.hasInfinity()),
          nanIsNegativeZero(type.layout.specials == Specials::NegativeZeroNan) {
        if (hasInfinity) {
            largest = allOnes - firstNormal;
            nan = largest + 1 + firstNormal / 2;
        } else if (type.layout.specials == Specials::AllOnesNan) {
            largest = allOnes - 1;
        } else if (nanIsNegativeZero) {
            nan = allOnes + 1;
        }
    }

    int signShift;
    int mantissaShift;
    int rebias;
    int firstNormal;
    int allOnes;
    int largest; ///< The code after it is what an overflow gives: Inf or NaN.
    int nan;
    float least;
    bool hasInfinity;
    bool nanIsNegativeZero;
};

template <typename Code, typename D>
HWY_INLINE auto loadCodes(D /*floats*/, const std::byte* in, std::size_t i) {
    return hn::PromoteTo(hn::RebindToSigned<D>(),
                         hn::LoadU(hn::Rebind<Code, D>(), reinterpret_cast<const Code*>(in) + i));
}

template <typename Code, typename D, typename V>
HWY_INLINE void storeCodes(D /*floats*/, V codes, std::byte* out, std::size_t i) {
    const hn::Rebind<Code, D> dc;
    hn::StoreU(hn::TruncateTo(dc, hn::BitCast(hn::RebindToUnsigned<D>(), codes)), dc, reinterpret_cast<Code*>(out) + i);
}

/// Drops `shift` bits, to nearest even. Unsigned, since a NaN may carry into the top bit.
template <typename DI, typename V>
HWY_INLINE V roundOff(DI di, V value, int shift) {
    const hn::RebindToUnsigned<DI> du;
    const auto bits = hn::BitCast(du, value);
    const auto odd = hn::And(hn::ShiftRightSame(bits, shift), hn::Set(du, 1));
    return hn::BitCast(di,
                       hn::ShiftRightSame(hn::Add(hn::Add(bits, odd), hn::Set(du, (1U << (shift - 1)) - 1)), shift));
}

template <typename Code>
void widenMinifloat(const Minifloat type, const std::byte* in, float* out, std::size_t count) {
    const int firstSpecial = type.hasInfinity ? floatInfinity : floatNan;
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto code = loadCodes<Code>(d, in, i);
        const auto magnitude = hn::And(code, hn::Set(di, type.allOnes));
        const auto shifted = hn::ShiftLeftSame(magnitude, type.mantissaShift);
        const auto subnormal = hn::BitCast(di, hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, type.least)));
        auto bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, type.firstNormal)), subnormal,
                                   hn::Add(shifted, hn::Set(di, type.rebias)));
        bits = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, type.largest)), hn::Or(shifted, hn::Set(di, firstSpecial)),
                              bits);
        if (type.nanIsNegativeZero) {
            bits = hn::IfThenElse(hn::Eq(code, hn::Set(di, type.nan)), hn::Set(di, floatNan), bits);
        }
        const auto sign = hn::ShiftLeftSame(hn::Xor(code, magnitude), 31 - type.signShift);
        hn::StoreU(hn::BitCast(d, hn::Or(bits, sign)), d, out + i);
    });
}

template <typename Code>
void narrowMinifloat(const Minifloat type, const float* in, std::byte* out, std::size_t count, bool clamp) {
    const int overflow = clamp ? type.largest : std::min(type.largest + 1, type.nan);
    const bool keepInfinity = clamp && sizeof(Code) > 1;
    // Adding this leaves a float whose last bit is the type's least value, so the FPU rounds subnormals for us.
    const float magic = type.least * 0x1p23F;
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto bits = hn::BitCast(di, hn::LoadU(d, in + i));
        const auto magnitude = hn::And(bits, hn::Set(di, floatMagnitude));
        const auto normal = roundOff(di, hn::Sub(magnitude, hn::Set(di, type.rebias)), type.mantissaShift);
        const auto subnormal = hn::Sub(hn::BitCast(di, hn::Add(hn::BitCast(d, magnitude), hn::Set(d, magic))),
                                       hn::BitCast(di, hn::Set(d, magic)));
        auto code = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, type.rebias + (1 << 23))), subnormal, normal);
        code = hn::Min(code, hn::Set(di, overflow));
        if (keepInfinity) {
            code = hn::IfThenElse(hn::Eq(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, type.largest + 1), code);
        }
        code = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, type.nan), code);
        auto sign = hn::And(hn::BroadcastSignBit(bits), hn::Set(di, type.allOnes + 1));
        if (type.nanIsNegativeZero) {
            sign = hn::IfThenZeroElse(hn::Eq(code, hn::Zero(di)), sign);
        }
        storeCodes<Code>(d, hn::Or(code, sign), out, i);
    });
}

void widenBf16(const std::byte* in, float* out, std::size_t count) {
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::BitCast(d, hn::ShiftLeft<16>(loadCodes<std::uint16_t>(d, in, i))), d, out + i);
    });
}

void narrowBf16(const float* in, std::byte* out, std::size_t count, bool clamp) {
    const int overflow = clamp ? 0x7F7F : 0x7F80;
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto bits = hn::BitCast(di, hn::LoadU(d, in + i));
        const auto magnitude = hn::And(bits, hn::Set(di, floatMagnitude));
        auto code = hn::Min(roundOff(di, magnitude, 16), hn::Set(di, overflow));
        code = hn::IfThenElse(hn::Eq(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, 0x7F80), code);
        code = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, 0x7FC0), code);
        storeCodes<std::uint16_t>(d, hn::Or(code, hn::ShiftRight<16>(hn::Xor(bits, magnitude))), out, i);
    });
}

/// Flipping the sign bit and taking it off again extends the sign of any width.
template <typename Code>
void widenInteger(const DTypeInfo& type, const std::byte* in, float* out, std::size_t count, float bias) {
    const int signBit = type.kind == Kind::Signed ? 1 << (type.bits - 1) : 0;
    const float offset = bias - static_cast<float>(signBit);
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const auto flipped = hn::Xor(loadCodes<Code>(d, in, i), hn::Set(hn::RebindToSigned<decltype(d)>(), signBit));
        hn::StoreU(hn::Add(hn::ConvertTo(d, flipped), hn::Set(d, offset)), d, out + i);
    });
}

void narrowInteger(const float* in, std::byte* out, std::size_t count, float bias) {
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        // Adding 1.5 * 2^23 leaves the integer in the low bits.
        storeCodes<std::uint8_t>(d, hn::Add(hn::LoadU(d, in + i), hn::Set(d, 0x1.8p23F - bias)), out, i);
    });
}

template <typename From, typename To>
void convertEach(const void* HWY_RESTRICT in, void* HWY_RESTRICT out, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        From value;
        std::memcpy(&value, static_cast<const std::byte*>(in) + i * sizeof(From), sizeof(From));
        const auto converted = static_cast<To>(value);
        std::memcpy(static_cast<std::byte*>(out) + i * sizeof(To), &converted, sizeof(To));
    }
}

template <typename To>
void widenWide(DType type, const std::byte* in, To* out, std::size_t count) {
    switch (type) {
    case DType::F64:
        convertEach<double, To>(in, out, count);
        break;
    case DType::F32:
        convertEach<float, To>(in, out, count);
        break;
    case DType::I64:
        convertEach<std::int64_t, To>(in, out, count);
        break;
    case DType::U64:
        convertEach<std::uint64_t, To>(in, out, count);
        break;
    case DType::I32:
        convertEach<std::int32_t, To>(in, out, count);
        break;
    default:
        convertEach<std::uint32_t, To>(in, out, count);
    }
}

void widenToFloats(DType type, const std::byte* in, float* out, std::size_t count, float bias) {
    const DTypeInfo& row = info(type);
    if (row.bits > 16) {
        widenWide(type, in, out, count);
    } else if (type == DType::BF16) {
        widenBf16(in, out, count);
    } else if (type == DType::F16) {
        widenMinifloat<std::uint16_t>(Minifloat(row), in, out, count);
    } else if (type == DType::F8E8M0) {
        for (std::size_t i = 0; i < count; ++i) {
            const int exponent = static_cast<int>(in[i]);
            out[i] = std::bit_cast<float>(exponent == 0xFF ? floatNan : std::max(exponent << 23, 1 << 22));
        }
    } else if (row.isFloat()) {
        widenMinifloat<std::uint8_t>(Minifloat(row), in, out, count);
    } else if (row.bits == 16) {
        widenInteger<std::uint16_t>(row, in, out, count, bias);
    } else {
        widenInteger<std::uint8_t>(row, in, out, count, bias);
    }
}

void widenToDoubles(DType type, const std::byte* in, double* out, std::size_t count) {
    widenWide(type, in, out, count);
}

void narrowFloats(const float* in, std::size_t count, DType type, std::byte* out, bool clamp, float bias) {
    const DTypeInfo& row = info(type);
    if (type == DType::F64) {
        convertEach<float, double>(in, out, count);
    } else if (type == DType::F32) {
        std::memcpy(out, in, count * sizeof(float));
    } else if (type == DType::BF16) {
        narrowBf16(in, out, count, clamp);
    } else if (type == DType::F16) {
        narrowMinifloat<std::uint16_t>(Minifloat(row), in, out, count, clamp);
    } else if (type == DType::F8E8M0) {
        for (std::size_t i = 0; i < count; ++i) {
            out[i] = static_cast<std::byte>(std::bit_cast<std::uint32_t>(in[i]) >> 23);
        }
    } else if (row.isFloat()) {
        narrowMinifloat<std::uint8_t>(Minifloat(row), in, out, count, clamp);
    } else {
        narrowInteger(in, out, count, bias);
    }
}

/// Rounds to odd: an inexact float gets its last bit set, so that rounding it again is as good as rounding once.
HWY_INLINE float roundToOdd(double value) {
    const auto nearest = static_cast<float>(value);
    const auto rounded = static_cast<double>(nearest);
    const std::uint32_t truncated =
        std::bit_cast<std::uint32_t>(nearest) - (std::abs(rounded) > std::abs(value) ? 1 : 0);
    return std::bit_cast<float>(truncated | (rounded != value ? 1 : 0));
}

void narrowDoubles(const double* in, std::size_t count, DType type, std::byte* out, bool clamp) {
    if (type == DType::F64) {
        std::memcpy(out, in, count * sizeof(double));
        return;
    }
    constexpr double largest = std::numeric_limits<float>::max();
    std::array<float, 1024> floats;
    for (std::size_t first = 0; first < count; first += floats.size()) {
        const std::span chunk(in + first, std::min(floats.size(), count - first));
        for (std::size_t i = 0; i < chunk.size(); ++i) {
            const bool saturates = clamp && std::abs(chunk[i]) > largest && !std::isinf(chunk[i]);
            const double value = saturates ? std::copysign(largest, chunk[i]) : chunk[i];
            floats[i] = type == DType::F32 ? static_cast<float>(value) : roundToOdd(value);
        }
        narrowFloats(floats.data(), chunk.size(), type, out + first * info(type).byteSize(), clamp, 0);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(widenToFloats);
HWY_EXPORT(widenToDoubles);
HWY_EXPORT(narrowFloats);
HWY_EXPORT(narrowDoubles);

void widen(DType type, const std::byte* in, std::span<float> out, float bias) {
    HWY_DYNAMIC_DISPATCH(widenToFloats)(type, in, out.data(), out.size(), bias);
}

void widen(DType type, const std::byte* in, std::span<double> out) {
    HWY_DYNAMIC_DISPATCH(widenToDoubles)(type, in, out.data(), out.size());
}

void narrow(std::span<const float> in, DType type, std::byte* out, bool clamp, float bias) {
    HWY_DYNAMIC_DISPATCH(narrowFloats)(in.data(), in.size(), type, out, clamp, bias);
}

void narrow(std::span<const double> in, DType type, std::byte* out, bool clamp) {
    HWY_DYNAMIC_DISPATCH(narrowDoubles)(in.data(), in.size(), type, out, clamp);
}

} // namespace ingot::kernels
#endif
