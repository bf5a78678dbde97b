#include "core/model/values.h"

#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/groups.h"
#include "core/kernels/ranges.h"
#include "core/model/block_matrix.h"
#include "core/model/storage.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Cuts a rectangle of a tensor, seen as rows of `width`, into rectangles of single matrices, and calls
/// visit(batch, part, offset) for each, in order.
template <typename Visit>
void forEachMatrixPart(const StorageShape& shape, std::uint64_t width, const Rect& rect, const Visit& visit) {
    const std::uint64_t rows = shape.rows;
    const std::uint64_t cols = shape.cols;
    std::uint64_t offset = 0;
    const auto visitRows = [&](Rect stacked) {
        while (stacked.rows > 0) {
            const Rect part{stacked.row % rows, stacked.col, std::min(stacked.rows, rows - stacked.row % rows),
                            stacked.cols};
            visit(stacked.row / rows, part, offset);
            offset += part.count();
            stacked.row += part.rows;
            stacked.rows -= part.rows;
        }
    };
    const auto visitRun = [&](std::uint64_t first, std::uint64_t count) {
        while (count > 0) {
            const bool wholeRows = first % cols == 0 && count >= cols;
            const Rect part{first / cols, first % cols, wholeRows ? count / cols : 1,
                            std::min(count, cols - first % cols)};
            visitRows(part);
            first += part.count();
            count -= part.count();
        }
    };
    if (rect.count() == 0) {
        return;
    }
    if (rect.rows == 1 || rect.cols == width) {
        visitRun(rect.row * width + rect.col, rect.count());
    } else if (width == cols) {
        visitRows(rect);
    } else {
        for (std::uint64_t row = rect.row; row < rect.row + rect.rows; ++row) {
            visitRun(row * width + rect.col, rect.cols);
        }
    }
}

/// What rounds to the largest value is not out of range, and a type that has Inf holds it.
std::uint64_t countOutOfRange(const DTypeInfo& type, kernels::FloatSpan values) {
    const long double slack =
        type.isFloat() ? std::ldexp(1.0L, std::ilogb(type.highest()) - type.layout.mantissaBits - 1) : 0;
    const auto high = static_cast<float>(type.highest() + slack);
    if (type.isFloat() && kernels::largestMagnitude(values) <= high) {
        return 0;
    }
    const float one = 1;
    const auto outside = [&](float from, float to) {
        return kernels::countOutside(values, {values.size + 1, &one}, from, to);
    };
    constexpr float finite = std::numeric_limits<float>::max();
    const float top = std::min(high, finite);
    return outside(type.isFloat() ? -top : static_cast<float>(type.lowest()), top) -
           (type.hasInfinity() && type.bits > 8 ? outside(-finite, finite) : 0);
}

} // namespace

void requireReadable(const Tensor& tensor) {
    if (!tensor.notes().damage.empty()) {
        fail("{}: {}", tensor.name, tensor.notes().damage);
    }
    if (!tensor.isReadable()) {
        fail("{}: values of type {} cannot be read as numbers", tensor.name, tensor.typeLabel());
    }
}

void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<float> out) {
    requireReadable(tensor);
    if (!tensor.quantized) {
        Grid{.bytes = tensor.bytes.borrowed(), .dtype = tensor.dtype, .pitch = width}.read(rect, out);
        return;
    }
    forEachMatrixPart(shapeOf(*tensor.quantized), width, rect,
                      [&](std::uint64_t batch, const Rect& part, std::uint64_t offset) {
                          decode(*tensor.quantized, batch, part, out.subspan(offset, part.count()));
                      });
}

void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<double> out) {
    requireReadable(tensor);
    if (tensor.quantized || fitsFloat(tensor.dtype)) {
        const Scratch<float> floats(out.size());
        readValues(tensor, width, rect, floats.span());
        kernels::widen(DType::F32, floats.bytes().data(), out);
        return;
    }
    const std::size_t size = info(tensor.dtype).byteSize();
    const Scratch<std::byte> stored(out.size() * size);
    tensor.bytes.readStrided((rect.row * width + rect.col) * size, width * size, rect.cols * size, stored.span());
    kernels::widen(tensor.dtype, stored.data(), out);
}

void readValues(const Tensor& tensor, std::uint64_t first, std::span<float> out) {
    readValues(tensor, tensor.count(), {0, first, 1, out.size()}, out);
}

void readValues(const Tensor& tensor, std::uint64_t first, std::span<double> out) {
    readValues(tensor, tensor.count(), {0, first, 1, out.size()}, out);
}

std::uint64_t readBits(const Tensor& tensor, std::uint64_t index) {
    requireReadable(tensor);
    if (const BlockMatrix* blocks = blocksOf(tensor)) {
        return blocks->code(index / blocks->cols(), index % blocks->cols());
    }
    Grid grid{.bytes = tensor.bytes, .dtype = tensor.dtype, .pitch = tensor.count()};
    Rect cell{0, index, 1, 1};
    if (tensor.quantized) {
        const Encoding& e = tensor.quantized->encoding;
        grid = e.codes;
        forEachMatrixPart(shapeOf(*tensor.quantized), tensor.count(), cell,
                          [&](std::uint64_t batch, const Rect& part, std::uint64_t /*offset*/) {
                              cell = part;
                              cell.row += batch * e.rows;
                          });
    }
    if (grid.bits() > 8) {
        const std::size_t size = info(grid.dtype).byteSize();
        std::uint64_t bits = 0;
        grid.bytes.read((cell.row * grid.pitch + cell.col) * size,
                        std::as_writable_bytes(std::span(&bits, 1)).first(size));
        return bits;
    }
    const Grid unsignedGrid{.bytes = grid.bytes, .pitch = grid.pitch, .packing = grid.packing, .oddBits = grid.bits()};
    float bits = 0;
    unsignedGrid.read(cell, {&bits, 1});
    return static_cast<std::uint64_t>(bits);
}

std::uint64_t countClipped(const Tensor& converted, std::uint64_t first, kernels::FloatSpan values) {
    if (!converted.quantized) {
        return countOutOfRange(info(converted.dtype), values);
    }
    if (blocksOf(converted)) {
        return 0; // Their scales follow the values, so no range is fixed.
    }
    const Encoding& e = converted.quantized->encoding;
    std::uint64_t clipped = 0;
    forEachMatrixPart(shapeOf(*converted.quantized), converted.count(), {0, first, 1, values.size},
                      [&](std::uint64_t batch, const Rect& part, std::uint64_t offset) {
                          clipped += e.countClipped(batch, part, values.subspan(offset, part.count()));
                      });
    return clipped;
}

} // namespace ingot
