#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/shuffle.h"
#include "core/model/encoding.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

std::uint64_t bitsOf(const Grid& grid) {
    return static_cast<std::uint64_t>(grid.bits());
}

/// Turns elements of a byte or more each into numbers.
void toNumbers(const Grid& grid, const std::byte* elements, std::span<float> out) {
    if (grid.table.empty()) {
        kernels::widen(grid.oddBits != 0 ? DType::U8 : grid.dtype, elements, out, grid.bias);
    } else {
        kernels::lookUp(grid.table, elements, out);
    }
}

/// Reorders packed elements so that the first takes the lowest bits.
void makeLowFirst(Packing packing, std::span<std::byte> packed) {
    if (packing == Packing::HighFirst) {
        kernels::swapNibbles(packed);
    } else if (packing == Packing::Interleaved) {
        kernels::interleaveNibbles(packed);
    }
}

/// The fewest elements that can be unpacked on their own.
std::uint64_t packOf(const Grid& grid) {
    return grid.packing == Packing::Interleaved ? 8 : 8 / std::gcd<std::uint64_t>(bitsOf(grid), 8);
}

/// Reads `rows` runs of `cols` elements, from element `first` on and a pitch apart. Every run starts at the same place
/// in a pack.
void readRuns(const Grid& grid, std::uint64_t first, std::size_t rows, std::size_t cols, std::span<float> out) {
    const std::uint64_t bits = bitsOf(grid);
    const std::size_t skipped = first % packOf(grid);
    const std::size_t width =
        roundUp(divideUp((skipped + cols) * bits, 8), grid.packing == Packing::Interleaved ? 4 : 1);
    const std::uint64_t offset = (first - skipped) * bits / 8;
    if (grid.dtype == DType::F32 && grid.oddBits == 0) {
        grid.bytes.readStrided(offset, grid.pitch * 4, width, std::as_writable_bytes(out));
        return;
    }
    const Scratch<std::byte> stored(rows * width);
    grid.bytes.readStrided(offset, grid.pitch * bits / 8, width, stored.span());
    if (bits >= 8) {
        toNumbers(grid, stored.data(), out);
        return;
    }
    makeLowFirst(grid.packing, stored.span());
    const Scratch<std::byte> elements(skipped + cols);
    for (std::size_t row = 0; row < rows; ++row) {
        kernels::unpack(grid.bits(), &stored[row * width], elements.span());
        toNumbers(grid, &elements[skipped], out.subspan(row * cols, cols));
    }
}

void readDownWords(const Grid& grid, const Rect& rect, std::span<float> out) {
    const std::uint64_t bits = bitsOf(grid);
    const std::uint64_t firstWord = rect.row * bits / 32;
    const Scratch<std::uint32_t> words((divideUp((rect.row + rect.rows) * bits, 32) - firstWord) * rect.cols);
    grid.readWords({firstWord, rect.col, words.size() / rect.cols, rect.cols}, words.bytes());

    const Scratch<std::byte> elements(rect.cols);
    for (std::size_t row = 0; row < rect.rows; ++row) {
        const std::uint64_t bit = (rect.row + row) * bits;
        const std::uint32_t* line = &words[(bit / 32 - firstWord) * rect.cols];
        const auto shift = static_cast<int>(bit % 32);
        kernels::extractField(line, shift, grid.bits(), elements.span());
        for (std::size_t col = 0; shift + grid.bits() > 32 && col < rect.cols; ++col) {
            elements[col] |= static_cast<std::byte>(line[rect.cols + col] << (32 - shift) & ((1U << bits) - 1));
        }
        toNumbers(grid, elements.data(), out.subspan(row * rect.cols, rect.cols));
    }
}

void packDownWords(const Grid& grid, std::span<const std::byte> elements, std::span<std::byte> out) {
    const std::size_t rows = elements.size() / grid.pitch;
    const Scratch<std::uint32_t> words(grid.pitch);
    for (std::size_t row = 0; row < rows; out = out.subspan(words.bytes().size())) {
        std::ranges::fill(words.span(), 0);
        for (int shift = 0; shift < 32 && row < rows; shift += grid.bits(), ++row) {
            kernels::insertField(elements.subspan(row * grid.pitch, grid.pitch), shift, grid.bits(), words.data());
        }
        std::ranges::copy(words.bytes(), out.begin());
    }
}

} // namespace

std::uint64_t Grid::sizeOf(std::uint64_t rows) const {
    return packing == Packing::DownWords ? divideUp(rows * bitsOf(*this), 32) * pitch * 4
                                         : divideUp(rows * pitch * bitsOf(*this), 8);
}

void Grid::read(const Rect& rect, std::span<float> out) const {
    const std::uint64_t first = rect.row * pitch + rect.col;
    if (out.empty()) {
        return;
    }
    if (nested) {
        nested->decode(0, rect, out);
        std::ranges::transform(out, out.begin(), [&](float number) { return number + bias; });
    } else if (packing == Packing::DownWords) {
        readDownWords(*this, rect, out);
    } else if (rect.rows == 1 || rect.cols == pitch) {
        readRuns(*this, first, 1, out.size(), out);
    } else if (pitch % packOf(*this) == 0) {
        readRuns(*this, first, rect.rows, rect.cols, out);
    } else {
        for (std::size_t row = 0; row < rect.rows; ++row) {
            readRuns(*this, first + row * pitch, 1, rect.cols, out.subspan(row * rect.cols, rect.cols));
        }
    }
}

void Grid::readWords(const Rect& rect, std::span<std::byte> out) const {
    const std::uint64_t wordPitch = packing == Packing::DownWords ? pitch : pitch * bitsOf(*this) / 32;
    bytes.readStrided((rect.row * wordPitch + rect.col) * 4, wordPitch * 4, rect.cols * 4, out);
    makeLowFirst(packing, out);
}

void Grid::encode(std::span<const float> numbers, std::size_t cols, std::span<std::byte> out) const {
    const std::size_t rows = numbers.size() / cols;
    fill(rows, out, [&](std::span<std::byte> elements) {
        if (cols == pitch) {
            kernels::narrow(numbers, dtype, elements.data(), true, bias);
            return;
        }
        std::ranges::fill(elements, std::byte{0});
        for (std::size_t row = 0; row < rows; ++row) {
            kernels::narrow(numbers.subspan(row * cols, std::min(cols, pitch)), dtype,
                            &elements[row * pitch * info(dtype).byteSize()], true, bias);
        }
    });
}

void Grid::fill(std::size_t rows, std::span<std::byte> out,
                const std::function<void(std::span<std::byte>)>& make) const {
    if (bits() >= 8 && packing != Packing::DownWords) {
        make(out);
        return;
    }
    const Scratch<std::byte> elements(rows * pitch);
    make(elements.span());
    if (packing == Packing::DownWords) {
        packDownWords(*this, elements.span(), out);
    } else {
        kernels::packNibbles(elements.span(), out.data());
    }
}

} // namespace ingot
