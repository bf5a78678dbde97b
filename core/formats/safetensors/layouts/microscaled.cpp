#include "core/formats/safetensors/layouts/microscaled.h"

#include "core/io/made_bands.h"
#include "core/io/scratch.h"

#include <cstring>

namespace ingot::safetensors {
namespace {

/// Calls move(place in rows, place in tiles) for each run of `tileCols` scales in a row of tiles.
template <typename Move>
void forEachRun(std::size_t size, const Move& move) {
    const std::size_t cols = size / tileRows;
    for (std::size_t row = 0; row < tileRows; ++row) {
        for (std::size_t col = 0; col < cols; col += tileCols) {
            move(row * cols + col, col * tileRows + row % 32 * 16 + row / 32 * tileCols);
        }
    }
}

Bytes untiled(const Bytes& tiles, std::uint64_t cols) {
    const std::uint64_t bandSize = tileRows * cols;
    return MadeBands::bytesOf({{tiles.size(), bandSize}}, [=](std::size_t band, const BandedSource::Shares& shares) {
        const Scratch<std::byte> stored(bandSize);
        tiles.read(band * bandSize, stored.span());
        forEachRun(bandSize, [&](std::size_t inRows, std::size_t inTiles) {
            std::memcpy(&shares[0][inRows], &stored[inTiles], tileCols);
        });
    });
}

} // namespace

void tileScales(std::span<const std::byte> rows, std::span<std::byte> tiles) {
    forEachRun(rows.size(),
               [&](std::size_t inRows, std::size_t inTiles) { std::memcpy(&tiles[inTiles], &rows[inRows], tileCols); });
}

Encoding Microscaled::layoutOf(std::uint64_t rows, std::uint64_t cols) const {
    return {.rows = rows,
            .cols = cols,
            .blockCols = groupSize,
            .codes = {.dtype = codes, .pitch = roundUp(cols, groupSize)},
            .scales = {.dtype = scales, .pitch = roundUp(divideUp(cols, groupSize), tileCols)}};
}

Encoding Microscaled::encodingOf(std::uint64_t rows, std::uint64_t cols, Bytes codeBytes, const Bytes& tiles) const {
    Encoding encoding = layoutOf(rows, cols);
    encoding.codes.bytes = std::move(codeBytes);
    encoding.codes.packing = info(codes).bits == 4 ? Packing::HighFirst : Packing::LowFirst;
    encoding.scales.bytes = untiled(tiles, encoding.scales.pitch);
    encoding.grain = tileRows * cols;
    return encoding;
}

void multiplyScales(Encoding& encoding, Grid factor) {
    Encoding product{.codes = std::move(encoding.scales), .scales = std::move(factor)};
    product.scaleWhole(std::array{encoding.scaleRows(), encoding.scaleCols()});
    product.complete();
    encoding.scales = {.nested = std::make_shared<const Encoding>(std::move(product))};
}

} // namespace ingot::safetensors
