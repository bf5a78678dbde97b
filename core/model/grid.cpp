#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/shuffle.h"
#include "core/model/encoding.h"

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

std::uint64_t bitsOf(const Grid& grid) {
    return static_cast<std::uint64_t>(grid.bits());
}

/// Turns elements of a byte or more each into numbers.
void toNumbers(const Grid& grid, const std::byte* elements, std::span<float> out) {
    if (grid.table.empty()) {
        kernels::widen(grid.oddBits != 0 ? DType::U8 : grid.dtype, elements, out, grid.bias);
        return;
    }
    for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = grid.table[static_cast<std::size_t>(elements[i])];
    }
}

/// Unpacks from the start of a group of eight elements, which is on a byte for every width.
void unpackAlong(const Grid& grid, std::span<std::byte> packed, std::span<std::byte> out) {
    if (grid.packing == Packing::HighFirst) {
        std::ranges::transform(packed, packed.begin(), [](std::byte pair) { return pair << 4 | pair >> 4; });
    }
    for (std::size_t i = 0; grid.packing == Packing::Interleaved && i + 4 <= packed.size(); i += 4) {
        // Swapping the middle bytes and then the middle nibbles of each half is a perfect shuffle.
        std::uint32_t word = 0;
        std::memcpy(&word, &packed[i], 4);
        word = (word & 0xFF0000FF) | (word & 0x00FF0000) >> 8 | (word & 0x0000FF00) << 8;
        word = (word & 0xF00FF00F) | (word & 0x0F000F00) >> 4 | (word & 0x00F000F0) << 4;
        std::memcpy(&packed[i], &word, 4);
    }
    kernels::unpack(grid.bits(), packed.data(), out);
}

/// Reads `rows` runs of `cols` elements, from element `first` on and a pitch apart. Every run starts at the same
/// place in a group of eight.
void readRuns(const Grid& grid, std::uint64_t first, std::size_t rows, std::size_t cols, std::span<float> out) {
    const std::uint64_t bits = bitsOf(grid);
    const std::size_t skipped = bits < 8 ? first % 8 : 0;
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
    const Scratch<std::byte> elements(skipped + cols);
    for (std::size_t row = 0; row < rows; ++row) {
        unpackAlong(grid, stored.span().subspan(row * width, width), elements.span());
        toNumbers(grid, &elements[skipped], out.subspan(row * cols, cols));
    }
}

void readDownWords(const Grid& grid, const Rect& rect, std::span<float> out) {
    const std::uint64_t bits = bitsOf(grid);
    const std::uint64_t firstWord = rect.row * bits / 32;
    const Scratch<std::uint32_t> words((divideUp((rect.row + rect.rows) * bits, 32) - firstWord) * rect.cols);
    grid.bytes.readStrided((firstWord * grid.pitch + rect.col) * 4, grid.pitch * 4, rect.cols * 4, words.bytes());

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
    const std::uint64_t bits = bitsOf(grid);
    std::ranges::fill(out, std::byte{0});
    for (std::size_t i = 0; i < elements.size(); ++i) {
        const std::uint64_t bit = i / grid.pitch * bits;
        const std::byte field = elements[i] & static_cast<std::byte>((1U << bits) - 1);
        out[(bit / 32 * grid.pitch + i % grid.pitch) * 4 + bit % 32 / 8] |= field << (bit % 8);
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
    } else if (bits() >= 8 || pitch % 8 == 0) {
        readRuns(*this, first, rect.rows, rect.cols, out);
    } else {
        for (std::size_t row = 0; row < rect.rows; ++row) {
            readRuns(*this, first + row * pitch, 1, rect.cols, out.subspan(row * rect.cols, rect.cols));
        }
    }
}

void Grid::encode(std::span<const float> numbers, std::size_t cols, std::span<std::byte> out) const {
    const std::size_t rows = numbers.size() / cols;
    const std::size_t size = info(dtype).byteSize();
    const bool isPacked = bits() < 8 || packing == Packing::DownWords;
    const Scratch<std::byte> unpacked(isPacked ? rows * pitch : 0);
    const std::span<std::byte> elements = isPacked ? unpacked.span() : out;
    if (cols == pitch) {
        kernels::narrow(numbers, dtype, elements.data(), true, bias);
    } else {
        std::ranges::fill(elements, std::byte{0});
        for (std::size_t row = 0; row < rows; ++row) {
            kernels::narrow(numbers.subspan(row * cols, std::min(cols, pitch)), dtype, &elements[row * pitch * size],
                            true, bias);
        }
    }
    if (packing == Packing::DownWords) {
        packDownWords(*this, elements, out);
    } else if (isPacked) {
        kernels::packNibbles(elements, out.data());
    }
}

} // namespace ingot
