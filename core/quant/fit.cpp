#include "core/quant/fit.h"

#include "core/io/scratch.h"
#include "core/kernels/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

using FloatLimits = std::numeric_limits<float>;

/// The power of two that takes a magnitude to between 3.5 and 7, around the 6 that four-bit floats end at.
float exponentScale(float magnitude) {
    return std::bit_cast<float>(std::min(std::bit_cast<std::uint32_t>(magnitude) + 0x200000, 0x7F000000U) &
                                0x7F800000U) /
           4;
}

/// Sets out = values * factor wherever `errors` is below `least`.
void takeWhereLess(std::span<const float> errors, std::span<const float> least, std::span<const float> values,
                   float factor, std::span<float> out) {
    for (std::size_t i = 0; i < out.size(); ++i) {
        const float taken = values[i] * factor;
        const float kept = out[i];
        out[i] = errors[i] < least[i] ? taken : kept;
    }
}

} // namespace

Fitter::Fitter(const Scheme& scheme, DType scaleType, bool signedScales, float divisor)
    : scheme_(scheme), scaleType_(scaleType), signedScales_(signedScales && info(scheme.element()).isInteger()),
      divisor_(divisor), levels_(info(scheme.element())) {}

float Fitter::divisorFor(float largestMagnitude, const Scheme& scheme, DType scaleType) {
    const auto reach = static_cast<float>(info(scaleType).highest() * info(scheme.element()).highest());
    return largestMagnitude > 0 && std::isfinite(largestMagnitude) ? std::min(reach / largestMagnitude, 0x1p100F) : 1;
}

void Fitter::roundToStored(std::span<float> scales) const {
    // A scale is never zero, and a subnormal one rounds up: rounding it down could clip a third of the range.
    const DTypeInfo& type = info(scaleType_);
    const float least = std::max(static_cast<float>(type.leastPositive()), FloatLimits::min());
    const float leastNormal = std::ldexp(1.0F, 1 - type.layout.bias);
    for (float& scale : scales) {
        const float magnitude =
            std::max(least, std::abs(scale) < leastNormal ? std::abs(scale) + least * 0.4999F : std::abs(scale));
        scale = scale < 0 ? -magnitude : magnitude;
    }
    if (scaleType_ != DType::F32) {
        const Scratch<std::byte> bits(scales.size() * type.byteSize());
        kernels::narrow(scales, scaleType_, bits.data(), true);
        kernels::widen(scaleType_, bits.data(), scales);
    }
}

Scales Fitter::scalesFor(const Ranges& ranges, Stretch stretch) const {
    const std::size_t count = ranges.low.size();
    Scales scales{std::vector<float>(count), std::vector<float>(count),
                  std::vector<float>(scheme_.asymmetric ? count : 0)};
    const auto fill = [&](std::vector<float>& out, const auto& rule) {
        for (std::size_t i = 0; i < count; ++i) {
            out[i] = rule(ranges.low[i] * stretch.low, ranges.high[i] * stretch.high, i);
        }
    };
    const float steps = levels_.high - levels_.low;
    const float divisor = divisor_;
    const float lowest = levels_.low;
    const float highest = levels_.high;
    if (scheme_.asymmetric) {
        fill(scales.stored, [=](float low, float high, std::size_t) { return high / steps - low / steps; });
    } else if (signedScales_) {
        fill(scales.stored, [=](float low, float high, std::size_t) { return (high > -low ? high : low) / lowest; });
    } else if (scheme_.family->scaleRule == ScaleRule::PowerOfTwo) {
        fill(scales.stored,
             [](float low, float high, std::size_t) { return exponentScale(std::abs(std::max(high, -low))); });
    } else {
        fill(scales.stored,
             [=](float low, float high, std::size_t) { return std::max(high, -low) / (steps / 2) * divisor; });
    }
    roundToStored(scales.stored);
    std::ranges::transform(scales.stored, scales.effective.begin(), [=](float scale) { return scale / divisor; });
    if (scheme_.asymmetric) {
        fill(scales.zeros, [&](float low, float /*high*/, std::size_t i) {
            return std::min(highest, std::max(lowest, lowest - low / scales.effective[i])) + 0x1.8p23F - 0x1.8p23F;
        });
    }
    return scales;
}

Scales Fitter::minMax(const Ranges& ranges) const {
    return scalesFor(ranges, {});
}

std::vector<std::vector<Fitter::Stretch>> Fitter::rounds() const {
    const auto both = [](std::initializer_list<float> factors) {
        std::vector<Stretch> round;
        for (const float factor : factors) {
            round.push_back({factor, factor});
        }
        return round;
    };
    if (scheme_.family->scaleRule == ScaleRule::PowerOfTwo) {
        return {both({1, 0.5F, 2})};
    }
    if (scheme_.element() == DType::F4E2M1) {
        // Its top levels are far apart, so it often pays to leave the last one unused.
        return {both({1, 0.84F, 0.92F, 1.09F, 1.19F, 1.3F, 1.42F, 1.55F, 1.69F})};
    }
    if (!levels_.isInteger) {
        return {both({1, 0.96F, 1.04F, 1.1F, 1.17F, 1.25F, 1.35F, 1.5F})};
    }
    if (levels_.high > 7) {
        return {both({1, 0.99F, 0.975F, 0.96F, 0.94F, 0.91F, 0.87F}), both({0.995F, 1.005F})};
    }
    if (scheme_.asymmetric) {
        return {
            both({1, 0.95F, 0.9F, 0.85F, 0.79F, 0.72F}),
            {{1, 0.93F}, {0.93F, 1}, {1, 1.06F}, {1.06F, 1}, {0.94F, 1.06F}, {1.06F, 0.94F}, {1, 0.86F}, {0.86F, 1}},
            both({0.975F, 0.988F, 1.012F, 1.025F})};
    }
    // The longer a group, the further out its extreme, and the more it pays to clip that.
    if (scheme_.granularity != Granularity::Group || scheme_.size > 128) {
        return {both({1, 0.88F, 0.77F, 0.67F, 0.58F, 0.5F}), both({0.95F, 1.05F})};
    }
    return {scheme_.size > 32 ? both({1, 0.93F, 0.86F, 0.79F}) : both({1, 1.05F, 0.945F, 0.885F})};
}

Scales Fitter::search(const Ranges& ranges, const Measure& measure) const {
    const std::size_t count = ranges.low.size();
    Ranges best = ranges;
    std::vector<float> leastErrors(count, FloatLimits::infinity());
    for (const std::vector<Stretch>& round : rounds()) {
        const Ranges base = best;
        std::vector<Scales> candidates;
        candidates.reserve(round.size());
        for (const Stretch stretch : round) {
            candidates.push_back(scalesFor(base, stretch));
        }
        std::vector<float> errors(round.size() * count);
        measure(candidates, errors);
        for (std::size_t trial = 0; trial < round.size(); ++trial) {
            const std::span<const float> tried(&errors[trial * count], count);
            takeWhereLess(tried, leastErrors, base.low, round[trial].low, best.low);
            takeWhereLess(tried, leastErrors, base.high, round[trial].high, best.high);
            takeWhereLess(tried, leastErrors, tried, 1, leastErrors);
        }
    }
    return minMax(best);
}

} // namespace ingot
