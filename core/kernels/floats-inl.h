// Moves small floats to and from vectors of f32. Included once for each Highway target, like vectors-inl.h.
#if defined(INGOT_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_FLOATS_INL_H
#undef INGOT_FLOATS_INL_H
#else
#define INGOT_FLOATS_INL_H
#endif

#include "core/kernels/float_span.h"
#include "core/kernels/vectors-inl.h"

#include <bit>

// Highway's own conversions truncate to bf16, and are right for f16 only where the CPU has an instruction for it.
#undef INGOT_NATIVE_F16
#define INGOT_NATIVE_F16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

constexpr int floatInfinity = 0x7F800000;
constexpr int floatNan = 0x7FC00000;
constexpr int floatMagnitude = 0x7FFFFFFF;

template <typename Code, typename D>
HWY_INLINE auto loadCodes(D /*floats*/, const std::byte* in, std::size_t i) {
    const auto codes = hn::LoadU(hn::Rebind<Code, D>(), reinterpret_cast<const Code*>(in) + i);
    if constexpr (sizeof(Code) < sizeof(float)) {
        return hn::PromoteTo(hn::RebindToSigned<D>(), codes);
    } else {
        return hn::BitCast(hn::RebindToSigned<D>(), codes);
    }
}

/// Stores the low bits of each lane.
template <typename Code, typename D, typename V>
HWY_INLINE void storeCodes(D /*floats*/, V codes, std::byte* out, std::size_t i) {
    const hn::Rebind<Code, D> dc;
    hn::StoreU(hn::TruncateTo(dc, hn::BitCast(hn::RebindToUnsigned<D>(), codes)), dc, reinterpret_cast<Code*>(out) + i);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// One instruction, where Highway takes two.
template <std::same_as<std::uint8_t> Code, typename V>
HWY_INLINE void storeCodes(Floats /*floats*/, V codes, std::byte* out, std::size_t i) {
    const hn::Rebind<Code, Floats> dc;
    const hn::Vec<decltype(dc)> bytes{
        _mm512_maskz_cvtepi32_epi8(0xFFFF, hn::BitCast(hn::RebindToSigned<Floats>(), codes).raw)};
    hn::StoreU(bytes, dc, reinterpret_cast<Code*>(out) + i);
}
#endif

/// Drops `shift` bits, to nearest even. Unsigned, since a NaN may carry into the top bit.
template <typename DI, typename V>
HWY_INLINE V roundOff(DI di, V value, int shift) {
    const hn::RebindToUnsigned<DI> du;
    const auto bits = hn::BitCast(du, value);
    const auto odd = hn::And(hn::ShiftRightSame(bits, shift), hn::Set(du, 1));
    return hn::BitCast(di,
                       hn::ShiftRightSame(hn::Add(hn::Add(bits, odd), hn::Set(du, (1U << (shift - 1)) - 1)), shift));
}

/// A float type with fewer exponent bits than f32, as the integers that move it to and from one.
struct Minifloat {
    explicit Minifloat(const DTypeInfo& type)
        : signShift(type.bits - 1), mantissaShift(23 - type.layout.mantissaBits),
          rebias((127 - type.layout.bias) << 23), firstNormal(1 << type.layout.mantissaBits),
          allOnes((1 << signShift) - 1), largest(allOnes), nan(allOnes), hasInfinity(type.hasInfinity()),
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

    template <typename D, typename V>
    HWY_INLINE auto decode(D d, V code) const {
        const hn::RebindToSigned<D> di;
        const auto magnitude = hn::And(code, hn::Set(di, allOnes));
        const auto shifted = hn::ShiftLeftSame(magnitude, mantissaShift);
        const auto least = std::bit_cast<float>(rebias + ((mantissaShift - 22) << 23));
        const auto subnormal = hn::BitCast(di, hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, least)));
        auto bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, firstNormal)), subnormal,
                                   hn::Add(shifted, hn::Set(di, rebias)));
        bits = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, largest)), hn::Or(shifted, hn::Set(di, floatNan)), bits);
        if (hasInfinity) {
            bits = hn::IfThenElse(hn::Eq(magnitude, hn::Set(di, largest + 1)), hn::Set(di, floatInfinity), bits);
        } else if (nanIsNegativeZero) {
            bits = hn::IfThenElse(hn::Eq(code, hn::Set(di, nan)), hn::Set(di, floatNan), bits);
        }
        return hn::BitCast(d, hn::Or(bits, hn::ShiftLeftSame(hn::Xor(code, magnitude), 31 - signShift)));
    }

    /// The code nearest to the bits of a magnitude, but at most `last`, in the low 16 bits of each lane.
    template <typename D, typename V>
    HWY_INLINE V encodeMagnitude(D d, V magnitude, int last) const {
        const hn::RebindToSigned<D> di;
        const int leastNormal = rebias + (1 << 23);
        const auto capped = hn::Min(magnitude, hn::Set(di, rebias + (last << mantissaShift)));
        const auto binade = hn::Max(hn::And(capped, hn::Set(di, floatInfinity)), hn::Set(di, leastNormal));
        // A float whose last bit is the type's step in this binade, and whose low bits count the codes of the binades
        // below. Adding it has the FPU do the rounding.
        const auto magic = hn::Add(hn::Add(binade, hn::ShiftRightSame(binade, mantissaShift)),
                                   hn::Set(di, (mantissaShift << 23) - (leastNormal >> mantissaShift)));
        return hn::BitCast(di, hn::Add(hn::BitCast(d, capped), hn::BitCast(d, magic)));
    }

    /// The sign of a float's bits, in a code's place.
    template <typename DI, typename V>
    HWY_INLINE V signOf(DI di, V bits) const {
        return hn::And(hn::BroadcastSignBit(bits), hn::Set(di, allOnes + 1));
    }

    int signShift;
    int mantissaShift;
    int rebias;
    int firstNormal;
    int allOnes;
    int largest; ///< The code after it is what an overflow gives: Inf or NaN.
    int nan;
    bool hasInfinity;
    bool nanIsNegativeZero;
};

/// Calls use(load), where load(tag, index) gives a vector of the values as f32.
template <typename Use>
HWY_INLINE void withLoader(const FloatSpan values, const Use& use) {
    const std::byte* in = values.data;
    if (values.type == DType::F32) {
        use([=](auto d, std::size_t i) HWY_ATTR { return hn::LoadU(d, reinterpret_cast<const float*>(in) + i); });
    } else if (values.type == DType::BF16) {
        use([=](auto d, std::size_t i)
                HWY_ATTR { return hn::BitCast(d, hn::ShiftLeft<16>(loadCodes<std::uint16_t>(d, in, i))); });
    } else {
#if INGOT_NATIVE_F16
        use([=](auto d, std::size_t i) HWY_ATTR {
            const hn::Rebind<hwy::float16_t, decltype(d)> halves;
            return hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(in) + i));
        });
#else
        use([in, half = Minifloat(info(DType::F16))](auto d, std::size_t i)
                HWY_ATTR { return half.decode(d, loadCodes<std::uint16_t>(d, in, i)); });
#endif
    }
}

} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
