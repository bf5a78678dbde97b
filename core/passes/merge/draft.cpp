#include "core/passes/merge/draft.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/once.h"
#include "core/io/scratch.h"
#include "core/kernels/low_rank.h"
#include "core/kernels/ranges.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// The kernel takes this many rows at a time.
constexpr std::uint64_t rowsAtOnce = 8;

float factorFor(float length, std::span<const double> squares) {
    const double sum = std::accumulate(squares.begin(), squares.end(), 0.0);
    return sum == 0 ? 0 : static_cast<float>(length / std::sqrt(sum));
}

/// In parts that are fixed by the shape, so that the sums do not depend on the threads.
std::vector<double> sumColumnSquares(const RowMaker& make, std::uint64_t rows, std::uint64_t cols) {
    const std::uint64_t bandRows = roundUp(divideUp(std::uint64_t{1} << 16, cols), rowsAtOnce);
    const std::uint64_t partRows = roundUp(divideUp(rows, 16), bandRows);
    std::vector<std::vector<double>> parts(divideUp(rows, partRows), std::vector<double>(cols));
    parallelFor(parts.size(), [&](std::size_t part) {
        const std::uint64_t end = std::min(rows, (part + 1) * partRows);
        for (std::uint64_t row = part * partRows; row < end; row += bandRows) {
            Job::current().throwIfCancelled();
            const Scratch<float> band(std::min(bandRows, end - row) * cols);
            make(row, band.span());
            kernels::addSquares(band.span(), parts[part]);
        }
    });
    for (const std::vector<double>& part : std::span(parts).subspan(1)) {
        std::ranges::transform(parts[0], part, parts[0].begin(), std::plus());
    }
    return parts[0];
}

} // namespace

Draft::Draft(const Tensor& tensor)
    : rows_(tensor.shape.empty() ? 1 : tensor.shape[0]), cols_(tensor.count() / rows_),
      make_([tensor, cols = cols_](std::uint64_t row, std::span<float> out) { readValues(tensor, row * cols, out); }) {}

void Draft::then(const RowRange& range, RowMaker edit) {
    make_ = [before = std::move(make_), edit = std::move(edit), range, cols = cols_](std::uint64_t row,
                                                                                     std::span<float> out) {
        before(row, out);
        const std::uint64_t first = std::max(row, range.row);
        const std::uint64_t end = std::min(row + out.size() / cols, range.row + range.rows);
        if (first < end) {
            edit(range.adapterRow + first - range.row, out.subspan((first - row) * cols, (end - first) * cols));
        }
    };
}

void Draft::add(const RowRange& range, std::shared_ptr<const LowRank> product) {
    then(range, [product = std::move(product)](std::uint64_t row, std::span<float> out) { product->addTo(row, out); });
}

void Draft::add(const RowRange& range, const Tensor& values, float scale) {
    then(range, [values, scale, cols = cols_](std::uint64_t row, std::span<float> out) {
        const Scratch<float> added(out.size());
        readValues(values, row * cols, added.span());
        std::ranges::transform(out, added.span(), out.begin(), [&](float a, float b) { return a + b * scale; });
    });
}

void Draft::setRows(const std::vector<std::uint64_t>& rows, const Tensor& values) {
    std::map<std::uint64_t, std::uint64_t> sources;
    for (std::uint64_t source = 0; const std::uint64_t row : rows) {
        sources[row] = source++;
    }
    then({.rows = rows_}, [sources, values, cols = cols_](std::uint64_t row, std::span<float> out) {
        const auto end = sources.lower_bound(row + out.size() / cols);
        for (auto each = sources.lower_bound(row); each != end; ++each) {
            readValues(values, each->second * cols, out.subspan((each->first - row) * cols, cols));
        }
    });
}

void Draft::setRowLengths(const RowRange& range, const Tensor& lengths) {
    then(range, [lengths, cols = cols_](std::uint64_t row, std::span<float> out) {
        const Scratch<float> wanted(out.size() / cols);
        readValues(lengths, row, wanted.span());
        for (std::size_t i = 0; i < wanted.size(); ++i) {
            const std::span values = out.subspan(i * cols, cols);
            std::array<double, 32> squares{};
            kernels::addSquares(values, squares);
            std::ranges::transform(values, values.begin(),
                                   [factor = factorFor(wanted[i], squares)](float value) { return value * factor; });
        }
    });
}

void Draft::setColumnLengths(const Tensor& lengths) {
    struct Factors {
        Once once;
        std::vector<float> byColumn;
    };
    const auto measure = [before = make_, lengths, rows = rows_, cols = cols_] {
        const std::vector<double> squares = sumColumnSquares(before, rows, cols);
        std::vector<float> wanted(lengths.count());
        readValues(lengths, 0, std::span(wanted));
        const std::uint64_t width = cols / wanted.size();
        std::vector<float> factors;
        for (const float length : wanted) {
            factors.insert(factors.end(), width, factorFor(length, std::span(squares).subspan(factors.size(), width)));
        }
        return factors;
    };
    then({.rows = rows_},
         [measure, factors = std::make_shared<Factors>()](std::uint64_t /*row*/, std::span<float> out) {
             factors->once([&] { factors->byColumn = measure(); });
             for (; !out.empty(); out = out.subspan(factors->byColumn.size())) {
                 std::ranges::transform(factors->byColumn, out, out.begin(), std::multiplies());
             }
         });
}

Tensor Draft::finish(const Tensor& like, DType dtype) const {
    const auto checked = [make = make_, name = like.name, dtype](std::uint64_t row, std::span<float> out) {
        make(row, out);
        if (const float largest = kernels::largestMagnitude(out); !(largest <= info(dtype).highest())) {
            fail("{}: after the merge it holds {}, which is not a finite {}; {}", name, largest, nameOf(dtype),
                 std::isfinite(largest) ? "lower the strength, or cast the model to f32 first"
                                        : "`check --values` tells whether that is from the model or the adapter");
        }
    };
    Tensor result = fromRows(like, {rows_, cols_}, dtype, checked, rowsAtOnce);
    result.shape = like.shape;
    return result;
}

} // namespace ingot
