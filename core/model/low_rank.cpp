#include "core/model/low_rank.h"

#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/low_rank.h"
#include "core/kernels/ranges.h"
#include "core/kernels/transpose.h"
#include "core/model/stored_floats.h"
#include "core/model/values.h"

#include <cmath>

namespace ingot {
namespace {

void requireFinite(const Tensor& factor, std::span<const float> values) {
    if (!std::isfinite(kernels::largestMagnitude(values))) {
        fail("the adapter's {} holds NaN or Inf, so its training went wrong; take an earlier save of it", factor.name);
    }
}

} // namespace

LowRank::LowRank(Tensor down, Tensor up, float scale, bool isTransposed)
    : down_(std::move(down)), up_(std::move(up)), rank_(down_.shape[0]), scale_(scale), isTransposed_(isTransposed) {}

void LowRank::readLeft(std::uint64_t firstRow, std::span<float> out) const {
    if (isTransposed_) {
        const Rect columns{0, firstRow, rank_, out.size() / rank_};
        const Scratch<float> stored(out.size());
        readValues(down_, rows(), columns, stored.span());
        kernels::transpose(stored.bytes().data(), columns.rows, columns.cols, std::as_writable_bytes(out).data());
    } else {
        readValues(up_, firstRow * rank_, out);
    }
    requireFinite(isTransposed_ ? down_ : up_, out);
}

void LowRank::readRight(std::span<float> strips) const {
    const Tensor& factor = isTransposed_ ? up_ : down_;
    const StoredFloats stored(factor, 0, factor.count());
    if (isTransposed_) {
        kernels::stripsOfRows(stored.span(), rank_, strips.data());
    } else {
        kernels::stripsOfColumns(stored.span(), cols(), strips.data());
    }
    requireFinite(factor, strips);
}

void LowRank::addTo(std::uint64_t firstRow, std::span<float> out) const {
    const std::uint64_t count = rank_ * cols();
    const Scratch<float> left(out.size() / cols() * rank_);
    readLeft(firstRow, left.span());
    const auto right = cache_.get(0, count * sizeof(float), [&](std::span<std::byte> room) {
        readRight({reinterpret_cast<float*>(room.data()), count});
    });
    kernels::addProduct(left.span(), {reinterpret_cast<const float*>(right.data()), count}, rank_, scale_, out);
}

} // namespace ingot
