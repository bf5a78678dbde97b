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

#include "core/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

void widenEightBitFloats(const Minifloat type, const std::byte* in, float* out, std::size_t count) {
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(type.decode(d, loadCodes<std::uint8_t>(d, in, i)), d, out + i);
    });
}

/// A table that a few vectors hold is quicker to shuffle than to index.
template <typename Index>
void lookUpEach(std::span<const float> table, const Index* in, float* out, std::size_t count) {
    constexpr std::size_t lanes = hn::MaxLanes(Floats());
    std::array<float, lanes * lanes> padded{};
    std::size_t i = 0;
    if (lanes > 1 && table.size() <= padded.size()) {
        const Floats d;
        const hn::RebindToSigned<Floats> di;
        std::ranges::copy(table, padded.begin());
        for (; i + lanes <= count; i += lanes) {
            const auto codes = loadCodes<Index>(d, reinterpret_cast<const std::byte*>(in), i);
            const auto places = hn::IndicesFromVec(d, hn::And(codes, hn::Set(di, lanes - 1)));
            auto values = hn::TableLookupLanes(hn::LoadU(d, padded.data()), places);
            for (std::size_t first = lanes; first < table.size(); first += lanes) {
                values = hn::IfThenElse(hn::RebindMask(d, hn::Lt(codes, hn::Set(di, static_cast<int>(first)))), values,
                                        hn::TableLookupLanes(hn::LoadU(d, &padded[first]), places));
            }
            hn::StoreU(values, d, out + i);
        }
    }
    for (; i < count; ++i) {
        out[i] = table[in[i]];
    }
}

void lookUpCodes(std::span<const float> table, const std::byte* in, float* out, std::size_t count) {
    lookUpEach(table, reinterpret_cast<const std::uint8_t*>(in), out, count);
}

void lookUpIndexes(std::span<const float> table, const std::uint32_t* in, float* out, std::size_t count) {
    lookUpEach(table, in, out, count);
}

template <typename Code, typename Load>
void narrowMinifloat(const Minifloat type, const Load load, std::byte* out, std::size_t count, bool clamp) {
    const int overflow = clamp ? type.largest : std::min(type.largest + 1, type.nan);
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto bits = hn::BitCast(di, load(d, i));
        const auto magnitude = hn::And(bits, hn::Set(di, floatMagnitude));
        auto code = type.encodeMagnitude(d, magnitude, overflow);
        if constexpr (sizeof(Code) > 1) {
            code = hn::IfThenElse(hn::Eq(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, type.largest + 1), code);
        }
        code = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, type.nan), code);
        auto sign = type.signOf(di, bits);
        if (type.nanIsNegativeZero) {
            sign = hn::IfThenZeroElse(hn::Eq(hn::And(code, hn::Set(di, 0xFF)), hn::Zero(di)), sign);
        }
        storeCodes<Code>(d, hn::Or(code, sign), out, i);
    });
}

/// For a type that has Inf: cuts finite values to the bits of a magnitude, and gives every NaN the same payload.
template <typename D, typename V>
HWY_INLINE auto limitedBits(D /*floats*/, V values, int limit) {
    const hn::RebindToSigned<D> di;
    const auto bits = hn::BitCast(di, values);
    const auto magnitude = hn::And(bits, hn::Set(di, floatMagnitude));
    auto limited = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, floatInfinity)), hn::Min(magnitude, hn::Set(di, limit)),
                                  magnitude);
    limited = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, floatInfinity)), hn::Set(di, floatNan), limited);
    return hn::Or(limited, hn::Xor(bits, magnitude));
}

template <typename Load>
void narrowF16(const Load load, std::byte* out, std::size_t count, bool clamp) {
#if INGOT_NATIVE_F16
    const int limit = clamp ? std::bit_cast<int>(65504.0F) : floatInfinity;
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        const hn::Rebind<hwy::float16_t, decltype(d)> halves;
        hn::StoreU(hn::DemoteTo(halves, hn::BitCast(d, limitedBits(d, load(d, i), limit))), halves,
                   reinterpret_cast<hwy::float16_t*>(out) + i);
    });
#else
    narrowMinifloat<std::uint16_t>(Minifloat(info(DType::F16)), load, out, count, clamp);
#endif
}

template <typename Load>
void narrowBf16(const Load load, std::byte* out, std::size_t count, bool clamp) {
    const int limit = clamp ? 0x7F7F0000 : floatInfinity;
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        storeCodes<std::uint16_t>(d, roundOff(hn::RebindToSigned<decltype(d)>(), limitedBits(d, load(d, i), limit), 16),
                                  out, i);
    });
}

template <typename Load>
void storeFloats(const Load load, std::byte* out, std::size_t count) {
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(load(d, i), d, reinterpret_cast<float*>(out) + i);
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

template <typename Load>
void narrowInteger(const Load load, std::byte* out, std::size_t count, float bias) {
    forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
        storeCodes<std::uint8_t>(d, hn::Add(load(d, i), hn::Set(d, integerMagic - bias)), out, i);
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

std::span<const float> fourBitFloats() {
    static const auto table = [] {
        std::array<float, 16> values{};
        std::ranges::generate(values,
                              [bits = 0U]() mutable { return static_cast<float>(valueOfBits(DType::F4E2M1, bits++)); });
        return values;
    }();
    return table;
}

void widenToFloats(DType type, const std::byte* in, float* out, std::size_t count, float bias) {
    const DTypeInfo& row = info(type);
    if (FloatSpan::takes(type)) {
        withLoader({type, in, count},
                   [=](auto load) HWY_ATTR { storeFloats(load, reinterpret_cast<std::byte*>(out), count); });
    } else if (row.bits > 16) {
        widenWide(type, in, out, count);
    } else if (type == DType::F4E2M1) {
        lookUpCodes(fourBitFloats(), in, out, count);
    } else if (type == DType::F8E8M0) {
        for (std::size_t i = 0; i < count; ++i) {
            const int exponent = static_cast<int>(in[i]);
            out[i] = std::bit_cast<float>(exponent == 0xFF ? floatNan : std::max(exponent << 23, 1 << 22));
        }
    } else if (row.isFloat()) {
        widenEightBitFloats(Minifloat(row), in, out, count);
    } else if (row.bits == 16) {
        widenInteger<std::uint16_t>(row, in, out, count, bias);
    } else {
        widenInteger<std::uint8_t>(row, in, out, count, bias);
    }
}

void widenToDoubles(DType type, const std::byte* in, double* out, std::size_t count) {
    widenWide(type, in, out, count);
}

void narrowFloats(const FloatSpan in, DType type, std::byte* out, bool clamp, float bias) {
    const std::size_t count = in.size;
    withLoader(in, [=](auto load) HWY_ATTR {
        const hn::CappedTag<float, 1> one;
        if (type == DType::F64) {
            for (std::size_t i = 0; i < count; ++i) {
                const double value = hn::GetLane(load(one, i));
                std::memcpy(out + i * sizeof(value), &value, sizeof(value));
            }
        } else if (type == DType::F32) {
            storeFloats(load, out, count);
        } else if (type == DType::BF16) {
            narrowBf16(load, out, count, clamp);
        } else if (type == DType::F16) {
            narrowF16(load, out, count, clamp);
        } else if (type == DType::F8E8M0) {
            forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
                storeCodes<std::uint8_t>(
                    d, hn::ShiftRight<23>(hn::BitCast(hn::RebindToSigned<decltype(d)>(), load(d, i))), out, i);
            });
        } else if (info(type).isFloat()) {
            narrowMinifloat<std::uint8_t>(Minifloat(info(type)), load, out, count, clamp);
        } else {
            narrowInteger(load, out, count, bias);
        }
    });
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
        narrowFloats(std::span(floats).first(chunk.size()), type, out + first * info(type).byteSize(), clamp, 0);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(widenToFloats);
HWY_EXPORT(widenToDoubles);
HWY_EXPORT(lookUpCodes);
HWY_EXPORT(lookUpIndexes);
HWY_EXPORT(narrowFloats);
HWY_EXPORT(narrowDoubles);

void widen(DType type, const std::byte* in, std::span<float> out, float bias) {
    HWY_DYNAMIC_DISPATCH(widenToFloats)(type, in, out.data(), out.size(), bias);
}

void widen(DType type, const std::byte* in, std::span<double> out) {
    HWY_DYNAMIC_DISPATCH(widenToDoubles)(type, in, out.data(), out.size());
}

void lookUp(std::span<const float> table, const std::byte* in, std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(lookUpCodes)(table, in, out.data(), out.size());
}

void lookUp(std::span<const float> table, const std::uint32_t* in, std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(lookUpIndexes)(table, in, out.data(), out.size());
}

void narrow(FloatSpan in, DType type, std::byte* out, bool clamp, float bias) {
    HWY_DYNAMIC_DISPATCH(narrowFloats)(in, type, out, clamp, bias);
}

void narrow(std::span<const double> in, DType type, std::byte* out, bool clamp) {
    HWY_DYNAMIC_DISPATCH(narrowDoubles)(in.data(), in.size(), type, out, clamp);
}

} // namespace ingot::kernels
#endif
