#include "core/quant/fit.h"

#include "core/io/scratch.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

using kernels::ClipRatio;
using kernels::Mapping;

Mapping mappingOf(const Scheme& scheme, bool signedScales) {
    if (scheme.asymmetric) {
        return Mapping::Asymmetric;
    }
    if (scheme.family->scaleRule == ScaleRule::PowerOfTwo) {
        return Mapping::PowerOfTwo;
    }
    return signedScales && info(scheme.element()).isInteger() ? Mapping::Signed : Mapping::Symmetric;
}

/// What the search tries, round by round.
std::vector<std::vector<ClipRatio>> roundsFor(const Scheme& scheme) {
    const auto both = [](std::initializer_list<float> factors) {
        std::vector<ClipRatio> round;
        for (const float factor : factors) {
            round.push_back({factor, factor});
        }
        return round;
    };
    if (scheme.family->scaleRule == ScaleRule::PowerOfTwo) {
        return {both({1, 0.5F, 2})};
    }
    if (scheme.element() == DType::F4E2M1) {
        // Its top levels are far apart, so it often pays to leave the last one unused.
        return {both({1, 0.84F, 0.92F, 1.09F, 1.19F, 1.3F, 1.42F, 1.55F, 1.69F})};
    }
    if (info(scheme.element()).isFloat()) {
        return {both({1, 0.96F, 1.04F, 1.1F, 1.17F, 1.25F, 1.35F, 1.5F})};
    }
    if (info(scheme.element()).bits > 4) {
        return {both({1, 0.99F, 0.975F, 0.96F, 0.94F, 0.91F, 0.87F}), both({0.995F, 1.005F})};
    }
    if (scheme.asymmetric) {
        return {
            both({1, 0.95F, 0.9F, 0.85F, 0.79F, 0.72F}),
            {{1, 0.93F}, {0.93F, 1}, {1, 1.06F}, {1.06F, 1}, {0.94F, 1.06F}, {1.06F, 0.94F}, {1, 0.86F}, {0.86F, 1}},
            both({0.975F, 0.988F, 1.012F, 1.025F})};
    }
    // The longer a group, the further out its extreme, and the more it pays to clip that.
    if (scheme.granularity != Granularity::Group || scheme.size > 128) {
        return {both({1, 0.88F, 0.77F, 0.67F, 0.58F, 0.5F}), both({0.95F, 1.05F})};
    }
    return {scheme.size > 32 ? both({1, 0.93F, 0.86F, 0.79F}) : both({1, 1.05F, 0.945F, 0.885F})};
}

} // namespace

Fitter::Fitter(const Scheme& scheme, DType scaleType, bool signedScales, float divisor)
    : scheme_(scheme), formula_{mappingOf(scheme, signedScales), kernels::Levels(scheme.element()),
                                kernels::Levels(scaleType), divisor} {}

float Fitter::divisorFor(float largestMagnitude, const Scheme& scheme, DType scaleType) {
    const auto reach = static_cast<float>(info(scaleType).highest() * info(scheme.element()).highest());
    return largestMagnitude > 0 && std::isfinite(largestMagnitude) ? std::min(reach / largestMagnitude, 0x1p100F) : 1;
}

Scales Fitter::minMax(const Ranges& ranges) const {
    Scales scales(ranges.low.size(), scheme_.asymmetric);
    kernels::chooseScales(formula_, ranges.ends(), {}, scales.stored.data(), scales.effective.data(),
                          scales.zeros.data());
    return scales;
}

Scales Fitter::search(const Ranges& ranges, const Measure& measure) const {
    const std::size_t count = ranges.low.size();
    Ranges best = ranges;
    std::vector<float> leastErrors(count, std::numeric_limits<float>::infinity());
    const Scratch<float> stored(count);
    for (const std::vector<ClipRatio>& round : roundsFor(scheme_)) {

        const Scratch<float> scales(round.size() * count);
        const Scratch<float> zeros(scheme_.asymmetric ? scales.size() : 0);
        const kernels::Groups all{1, scales.data(), scheme_.asymmetric ? zeros.data() : nullptr};
        std::vector<kernels::Groups> candidates;
        for (const ClipRatio ratio : round) {
            const std::size_t first = candidates.size() * count;
            kernels::chooseScales(formula_, best.ends(), ratio, stored.data(), &scales[first],
                                  all.zeros ? &zeros[first] : nullptr);
            candidates.push_back(all.from(first));
        }
        const Scratch<float> errors(scales.size());
        std::ranges::fill(errors.span(), 0.0F);
        measure(candidates, errors.span());
        kernels::keepBest(round, errors.data(), leastErrors, best.low.data(), best.high.data());
    }
    return minMax(best);
}

} // namespace ingot
