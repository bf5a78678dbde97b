#include "core/passes/views.h"

#include "core/io/made_bands.h"
#include "core/io/scratch.h"
#include "core/kernels/activations.h"
#include "core/kernels/elements.h"
#include "core/kernels/transpose.h"
#include "core/model/block_matrix.h"
#include "core/model/values.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// In values: a band stays in a core's cache.
constexpr std::uint64_t bandSize = std::uint64_t{1} << 16;

/// Calls visit(row, first, count) for the runs of neighbours among `rows`.
template <typename Visit>
void forEachRun(std::span<const std::uint64_t> rows, const Visit& visit) {
    for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
        for (end = first + 1; end < rows.size() && rows[end] == rows[end - 1] + 1;) {
            ++end;
        }
        visit(rows[first], first, end - first);
    }
}

class GatheredRows final : public ByteSource {
public:
    GatheredRows(Bytes source, std::uint64_t rowSize, std::vector<std::uint64_t> rows)
        : source_(std::move(source)), rowSize_(rowSize), rows_(std::move(rows)) {}

    [[nodiscard]] std::uint64_t size() const override { return rows_.size() * rowSize_; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        const std::uint64_t firstRow = offset / rowSize_;
        const auto rows = std::span(rows_).subspan(firstRow, divideUp(offset + out.size(), rowSize_) - firstRow);
        const Scratch<std::byte> gathered(rows.size() * rowSize_);
        // Rows that are shuffled among neighbours come in one read.
        const auto [low, high] = std::ranges::minmax(rows);
        const bool areNear = high - low < 2 * rows.size() + 128;
        const Scratch<std::byte> near(areNear ? (high - low + 1) * rowSize_ : 0);
        source_.read(low * rowSize_, near.span());
        forEachRun(rows, [&, lowest = low](std::uint64_t row, std::size_t first, std::size_t count) {
            const std::span place = gathered.span().subspan(first * rowSize_, count * rowSize_);
            if (areNear) {
                std::copy_n(&near[(row - lowest) * rowSize_], place.size(), place.begin());
            } else {
                source_.read(row * rowSize_, place);
            }
        });
        std::copy_n(&gathered[offset % rowSize_], out.size(), out.begin());
    }

private:
    Bytes source_;
    std::uint64_t rowSize_;
    std::vector<std::uint64_t> rows_;
};

bool hasWholeRows(const Tensor& tensor) {
    return !tensor.quantized && info(tensor.dtype).bits >= 8 && tensor.notes().damage.empty();
}

Tensor withBytes(const Tensor& like, Shape shape, Bytes bytes) {
    Tensor result = like;
    result.shape = std::move(shape);
    result.bytes = std::move(bytes);
    result.quantized = nullptr;
    if (like.notes().storedSize) {
        result.editNotes().storedSize.reset();
    }
    return result;
}

/// A type that holds its values exactly.
DType exactTypeOf(const Tensor& tensor) {
    return tensor.quantized || info(tensor.dtype).bits != 16 ? DType::F32 : tensor.dtype;
}

} // namespace

std::uint64_t rowWidth(std::span<const std::uint64_t> shape) {
    return shape.size() > 1 ? std::max<std::uint64_t>(shape.back(), 1) : 1;
}

Tensor fromRows(const Tensor& like, Shape shape, DType dtype, RowMaker make, std::uint64_t rowsAtOnce) {
    const std::uint64_t bandRows = roundUp(divideUp(bandSize, rowWidth(shape)), rowsAtOnce);
    const BandedSource::Part part{byteCount(dtype, checkedCount(shape).value_or(0)),
                                  byteCount(dtype, bandRows * rowWidth(shape))};
    const auto makeBand = [bandRows, dtype, make = std::move(make)](std::size_t band, const auto& shares) {
        const Scratch<float> values(shares[0].size() / info(dtype).byteSize());
        make(band * bandRows, values.span());
        kernels::narrow(values.span(), dtype, shares[0].data(), false);
    };
    Tensor result = withBytes(like, std::move(shape), MadeBands::bytesOf({part}, makeBand));
    result.dtype = dtype;
    return result;
}

Tensor gatherRows(const Tensor& source, Shape shape, std::vector<std::uint64_t> rows) {
    const std::uint64_t width = checkedCount(shape).value_or(0) / std::max<std::size_t>(rows.size(), 1);
    if (const BlockMatrix* blocks = blocksOf(source); blocks != nullptr && blocks->cols() == width) {
        const Bytes gathered(std::make_shared<GatheredRows>(blocks->bytes(), blocks->rowSize(), std::move(rows)));
        return withBlocks(withBytes(source, std::move(shape), {}), {blocks->codec(), gathered, width});
    }
    if (hasWholeRows(source)) {
        return withBytes(
            source, std::move(shape),
            Bytes(std::make_shared<GatheredRows>(source.bytes, byteCount(source.dtype, width), std::move(rows))));
    }
    return fromRows(source, std::move(shape), exactTypeOf(source),
                    [source, width, rows = std::move(rows)](std::uint64_t firstRow, std::span<float> out) {
                        forEachRun(std::span(rows).subspan(firstRow, out.size() / width),
                                   [&](std::uint64_t row, std::size_t first, std::size_t count) {
                                       readValues(source, row * width, out.subspan(first * width, count * width));
                                   });
                    });
}

Tensor matrixOf(const Tensor& stack, std::uint64_t index) {
    std::vector<std::uint64_t> rows(stack.shape[1]);
    std::iota(rows.begin(), rows.end(), index * rows.size());
    return gatherRows(stack, {stack.shape[1], stack.shape[2]}, std::move(rows));
}

Tensor gatherColumns(const Tensor& source, std::vector<std::uint64_t> columns) {
    Shape shape = source.shape;
    shape.back() = columns.size();
    return fromRows(source, std::move(shape), exactTypeOf(source),
                    [source, columns = std::move(columns)](std::uint64_t firstRow, std::span<float> out) {
                        const std::uint64_t width = source.shape.back();
                        const Scratch<float> values(out.size() / columns.size() * width);
                        readValues(source, firstRow * width, values.span());
                        for (std::size_t i = 0; i < out.size(); ++i) {
                            out[i] = values[i / columns.size() * width + columns[i % columns.size()]];
                        }
                    });
}

Tensor concatenate(std::span<const Tensor> sources, Shape shape) {
    const Tensor& first = sources.front();
    const bool areAlike = std::ranges::all_of(sources, [&](const Tensor& tensor) {
        return (hasWholeRows(tensor) || blocksOf(tensor) != nullptr) && tensor.typeLabel() == first.typeLabel();
    });
    std::vector<Bytes> pieces;
    for (const Tensor& source : sources) {
        pieces.push_back(areAlike ? source.parts().front().bytes : scaleAxes(source, {}, {}, DType::F32).bytes);
    }
    Tensor result = withBytes(first, std::move(shape), Bytes::join(std::move(pieces)));
    if (const BlockMatrix* blocks = areAlike ? blocksOf(first) : nullptr) {
        return withBlocks(result, {blocks->codec(), result.bytes, blocks->cols()});
    }
    result.dtype = areAlike ? result.dtype : DType::F32;
    return result;
}

Tensor transposeMatrices(const Tensor& source) {
    Shape shape = source.shape;
    const std::uint64_t rows = shape[shape.size() - 2];
    const std::uint64_t cols = shape.back();
    std::swap(shape[shape.size() - 2], shape.back());
    // Each of the source's rows is a read of its own, so a band takes many columns.
    constexpr std::uint64_t columnsAtOnce = 256;
    const auto make = [source, rows, cols](std::uint64_t stackedCol, std::span<float> out) {
        while (!out.empty()) {
            const std::uint64_t col = stackedCol % cols;
            const Rect rect{stackedCol / cols * rows, col, rows, std::min(cols - col, out.size() / rows)};
            const Scratch<float> stored(rect.count());
            readValues(source, cols, rect, stored.span());
            kernels::transpose(stored.bytes().data(), rect.rows, rect.cols, std::as_writable_bytes(out).data());
            out = out.subspan(rect.count());
            stackedCol += rect.cols;
        }
    };
    return fromRows(source, std::move(shape), exactTypeOf(source), make, columnsAtOnce);
}

Tensor scaleAxes(const Tensor& source, std::vector<float> rowFactors, std::vector<float> columnFactors, DType dtype) {
    const std::uint64_t width = rowWidth(source.shape);
    return fromRows(source, source.shape, dtype,
                    [source, width, byRow = std::move(rowFactors),
                     byColumn = std::move(columnFactors)](std::uint64_t firstRow, std::span<float> out) {
                        readValues(source, firstRow * width, out);
                        for (std::size_t row = 0; row < out.size() / width; ++row) {
                            const std::span values = out.subspan(row * width, width);
                            if (!byColumn.empty()) {
                                kernels::scaleEach(1, byColumn.data(), values.data(), values);
                            }
                            if (!byRow.empty()) {
                                kernels::scale(byRow[firstRow + row], values);
                            }
                        }
                    });
}

Tensor mapValues(const Tensor& source, float (*function)(float)) {
    return fromRows(source, source.shape, DType::F32, [source, function](std::uint64_t firstRow, std::span<float> out) {
        readValues(source, firstRow * rowWidth(source.shape), out);
        std::ranges::transform(out, out.begin(), function);
    });
}

void appendTensor(std::vector<Tensor>& tensors, Tensor tensor, std::optional<std::uint32_t> parent) {
    Notes& notes = tensor.editNotes();
    notes.parent = parent;
    notes.leftOut.clear();
    notes.aliasOf.reset();
    tensor.id = static_cast<std::uint32_t>(tensors.size());
    tensors.push_back(std::move(tensor));
}

} // namespace ingot
