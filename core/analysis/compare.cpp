#include "core/analysis/compare.h"

#include "core/kernels/reduce.h"
#include "core/model/tiling.h"
#include "core/model/transposed.h"
#include "core/model/values.h"

#include <cmath>

namespace ingot {
namespace {

/// The slow way, for wide types and for values that are not finite.
Difference exactDifference(const Tensor& beforeTensor, const Tensor& afterTensor, std::uint64_t first,
                           std::size_t count) {
    const Scratch<double> before(count);
    const Scratch<double> after(count);
    readValues(beforeTensor, first, before.span());
    readValues(afterTensor, first, after.span());
    Difference result;
    for (std::size_t i = 0; i < before.size(); ++i) {
        const double a = before[i];
        const double b = after[i];
        if (std::isfinite(a) && std::isfinite(b)) {
            result.signal += a * a;
            result.noise += (b - a) * (b - a);
            result.drift += a * (b - a);
            result.maxAbsError = std::max(result.maxAbsError, std::abs(b - a));
            result.flushed += a != 0 && b == 0 ? 1 : 0;
        } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
            ++result.mismatched;
        }
    }
    return result;
}

} // namespace

double Difference::sqnrDb() const {
    return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

void Difference::merge(const Difference& other) {
    count += other.count;
    signal += other.signal;
    noise += other.noise;
    drift += other.drift;
    maxAbsError = std::max(maxAbsError, other.maxAbsError);
    clipped += other.clipped;
    flushed += other.flushed;
    mismatched += other.mismatched;
}

Difference sumOf(std::span<const Difference> differences) {
    Difference total;
    for (const Difference& difference : differences) {
        total.merge(difference);
    }
    return total;
}

TilePair::TilePair(const Tensor& beforeTensor, const Tensor& afterTensor, std::uint64_t first, std::size_t count)
    : before(beforeTensor, first, count), after(afterTensor, first, count) {
    const bool bothFitFloat = fitsFloat(beforeTensor.valueType()) && fitsFloat(afterTensor.valueType());
    const kernels::Errors errors = bothFitFloat ? kernels::errors(before.span(), after.span()) : kernels::Errors();
    if (bothFitFloat && std::isfinite(errors.noise)) {
        difference = {.signal = errors.signal,
                      .noise = errors.noise,
                      .maxAbsError = errors.largest,
                      .drift = errors.drift,
                      .flushed = errors.flushed};
    } else {
        difference = exactDifference(beforeTensor, afterTensor, first, count);
    }
    difference.count = count;
    difference.clipped = difference.identical() ? 0 : countClipped(afterTensor, first, before.span());
    Job::current().advance(count);
}

Difference compare(const Tensor& before, const Tensor& after, std::uint64_t mostValues) {
    const auto differsInBytes = [&] {
        return before.typeLabel() != after.typeLabel() || !before.bytes.holdsSameAs(after.bytes);
    };
    if (!before.isReadable() || !after.isReadable()) {
        Job::current().advance(before.count());
        const bool isDamaged = !before.notes().damage.empty() || !after.notes().damage.empty();
        return {.count = before.count(), .mismatched = isDamaged || differsInBytes() ? 1U : 0U};
    }
    if (isTransposed(before) && isTransposed(after)) {
        const Tensor storedBefore = inStoredOrder(before);
        const Tensor storedAfter = inStoredOrder(after);
        if (storedBefore.shape == storedAfter.shape) {
            return compare(storedBefore, storedAfter, mostValues);
        }
    }
    const Tiling tiling(before, after);
    std::vector<Difference> runs(std::min<std::size_t>(tiling.runCount(), divideUp(mostValues, tiling.runSize())));
    parallelFor(runs.size(), [&](std::size_t at) {
        const std::size_t run = (2 * at + 1) * tiling.runCount() / (2 * runs.size());
        tiling.forEachTile(run, [&](std::uint64_t first, std::size_t count) {
            runs[at].merge(TilePair(before, after, first, count).difference);
        });
    });
    Difference total = sumOf(runs);
    if (total.count < before.count()) {
        Job::current().advance(before.count() - total.count);
        const double scale = static_cast<double>(before.count()) / static_cast<double>(total.count);
        return {.count = before.count(), .signal = total.signal * scale, .noise = total.noise * scale};
    }
    // Two large 64-bit integers may be one double.
    if (total.identical() && before.dtype == after.dtype && info(before.dtype).isInteger() &&
        info(before.dtype).bits == 64 && differsInBytes()) {
        total.mismatched = 1;
    }
    return total;
}

} // namespace ingot
