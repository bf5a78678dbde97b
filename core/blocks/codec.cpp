#include "core/blocks/codec.h"

#include "core/blocks/expand.h"
#include "core/blocks/read_only_layouts.h"
#include "core/blocks/search.h"
#include "core/blocks/ternary.h"

#include <vector>

namespace ingot::blocks {
namespace {

/// A block that the one search does not suit brings its own `fit` and `levels`, which count up by ones.
template <typename Block>
concept FitsItself = requires { &Block::fit; };

/// Where the grid has a table, these are its indexes.
template <typename Block>
void getLevels(const Block& block, std::int8_t* levels) {
    if constexpr (Block::grid.hasTable()) {
        std::ranges::copy(block.codes(), levels);
    } else if constexpr (FitsItself<Block>) {
        constexpr auto lowest = static_cast<int>(Block::levels.front());
        std::ranges::transform(block.codes(), levels, [](std::uint8_t code) { return code + lowest; });
    } else if constexpr (requires { block.codes(); }) {
        std::ranges::transform(block.codes(), levels, [](std::uint8_t code) { return Block::grid.level(code); });
    } else {
        block.getLevels(levels);
    }
}

template <typename Block>
void decode(const std::byte* blocks, std::span<float> values) {
    constexpr const Grid& grid = Block::grid;
    const auto* block = reinterpret_cast<const Block*>(blocks);
    std::array<std::int8_t, batchSize> levels;
    std::array<float, batchSize / grid.groupSize> scales;
    std::array<float, batchSize / grid.groupSize> offsets;
    for (std::size_t first = 0; first < values.size(); first += batchSize) {
        const auto batch = values.subspan(first, std::min(batchSize, values.size() - first));
        for (std::size_t i = 0; i < batch.size(); i += grid.blockSize, ++block) {
            getLevels(*block, &levels[i]);
            block->getScales(&scales[i / grid.groupSize], &offsets[i / grid.groupSize]);
        }
        expand(grid, levels.data(), scales.data(), offsets.data(), batch);
    }
}

template <typename Block>
void unpack(const std::byte* blocks, std::span<std::uint8_t> codes, float* scales, float* offsets) {
    constexpr const Grid& grid = Block::grid;
    const auto* block = reinterpret_cast<const Block*>(blocks);
    std::fill_n(offsets, codes.size() / grid.groupSize, 0.0F);
    for (std::size_t i = 0; i < codes.size(); i += grid.blockSize, ++block) {
        std::ranges::copy(block->codes(), &codes[i]);
        block->getScales(scales + i / grid.groupSize, offsets + i / grid.groupSize);
    }
}

template <typename Block>
void setCodes(std::span<const std::uint8_t> codes, std::byte* blocks) {
    auto* block = reinterpret_cast<Block*>(blocks);
    for (std::size_t i = 0; i < codes.size(); i += Block::grid.blockSize, ++block) {
        block->setCodes(&codes[i]);
    }
}

/// The row's weights, repeated until a batch may start at any column.
std::vector<float> repeated(std::span<const float> importance) {
    std::vector<float> all;
    all.reserve(2 * importance.size() + batchSize);
    while (!importance.empty() && all.size() < importance.size() + batchSize) {
        all.insert(all.end(), importance.begin(), importance.end());
    }
    return all;
}

template <typename Block>
void encodeWith(const Strategy& strategy, std::span<const float> values, std::size_t cols, const float* importance,
                std::byte* blocks) {
    constexpr const Grid& grid = Block::grid;
    static_assert(grid.blockSize == (grid.groups() == 1 ? 32U : 256U) && (grid.groupSize == 16 || grid.groupSize == 32),
                  "The search knows no other shapes; give the block a fit() of its own");
    auto* block = reinterpret_cast<Block*>(blocks);
    const std::vector<float> weights = repeated({importance, importance ? cols : 0});
    std::array<float, batchSize> padded;
    std::array<BlockScales, batchSize / grid.blockSize> scales;
    std::array<std::uint8_t, batchSize> codes;
    for (std::size_t first = 0; first < values.size(); first += batchSize) {
        const std::size_t count = std::min(batchSize, values.size() - first);
        Batch batch{&values[first], importance ? &weights[first % cols] : nullptr, scales.data(), codes.data()};
        if (count < batchSize) {
            std::fill(std::copy_n(batch.values, count, padded.begin()), padded.end(), 0.0F);
            batch.values = padded.data();
        }
        search(grid, strategy, batch);
        for (std::size_t i = 0; i < count / grid.blockSize; ++i, ++block) {
            block->setScales(scales[i]);
            block->setCodes(&codes[i * grid.blockSize]);
        }
    }
}

template <FitsItself Block>
void encodeByItsOwnFit(std::span<const float> values, std::size_t cols, const float* importance, std::byte* blocks) {
    auto* block = reinterpret_cast<Block*>(blocks);
    for (std::size_t first = 0; first < values.size(); first += Block::grid.blockSize, ++block) {
        BlockScales scales;
        Packed<Block::grid.blockSize> codes;
        Block::fit(&values[first], importance ? &importance[first % cols] : nullptr, scales, codes.data());
        block->setScales(scales);
        block->setCodes(codes.data());
    }
}

template <typename Block, bool IsGuess>
void encode(std::span<const float> values, std::size_t cols, const float* importance, std::byte* blocks) {
    if constexpr (FitsItself<Block>) {
        encodeByItsOwnFit<Block>(values, cols, importance, blocks);
    } else {
        encodeWith<Block>(strategyFor(Block::grid, importance && !IsGuess), values, cols, importance, blocks);
    }
}

template <typename Block>
constexpr auto levelsOf = [] {
    std::array<float, std::size_t{1} << Block::grid.bits> levels{};
    for (std::size_t code = 0; code < levels.size(); ++code) {
        levels[code] = Block::grid.level(static_cast<std::uint8_t>(code));
    }
    return levels;
}();

template <FitsItself Block>
constexpr auto levelsOf<Block> = Block::levels;

template <typename Block, std::size_t Bytes>
constexpr Codec codecOf(std::string_view name, std::uint32_t ggmlType) {
    static_assert(sizeof(Block) == Bytes && alignof(Block) == 1);
    Codec codec{name, ggmlType, Block::grid.blockSize, Bytes, Block::grid.groupSize, decode<Block>};
    if constexpr (requires { &Block::setCodes; }) {
        codec.encode = encode<Block, false>;
        codec.encodeByGuess = encode<Block, true>;
        codec.levels = levelsOf<Block>;
        codec.unpack = unpack<Block>;
        codec.setCodes = setCodes<Block>;
    }
    return codec;
}

// clang-format off
constexpr std::array codecs{
    //      block  bytes  name  ggml type
    codecOf<Q4Zero,   18>("q4_0",     2),
    codecOf<Q4One,    20>("q4_1",     3),
    codecOf<Q5Zero,   22>("q5_0",     6),
    codecOf<Q5One,    24>("q5_1",     7),
    codecOf<Q8Zero,   34>("q8_0",     8),
    codecOf<Q8One,    36>("q8_1",     9),
    codecOf<Q2K,      84>("q2_k",    10),
    codecOf<Q3K,     110>("q3_k",    11),
    codecOf<Q4K,     144>("q4_k",    12),
    codecOf<Q5K,     176>("q5_k",    13),
    codecOf<Q6K,     210>("q6_k",    14),
    codecOf<Q8K,     292>("q8_k",    15),
    codecOf<Iq2Xxs,   66>("iq2_xxs", 16),
    codecOf<Iq2Xs,    74>("iq2_xs",  17),
    codecOf<Iq3Xxs,   98>("iq3_xxs", 18),
    codecOf<Iq1S,     50>("iq1_s",   19),
    codecOf<Iq4Nl,    18>("iq4_nl",  20),
    codecOf<Iq3S,    110>("iq3_s",   21),
    codecOf<Iq2S,     82>("iq2_s",   22),
    codecOf<Iq4Xs,   136>("iq4_xs",  23),
    codecOf<Iq1M,     56>("iq1_m",   29),
    codecOf<Tq1Zero,  54>("tq1_0",   34),
    codecOf<Tq2Zero,  66>("tq2_0",   35),
    codecOf<Mxfp4,    17>("mxfp4",   39),
    codecOf<Nvfp4,    36>("nvfp4",   40),
    codecOf<Q1Zero,   18>("q1_0",    41),
    codecOf<Q2Zero,   18>("q2_0",    42),
};
// clang-format on

template <typename Key>
const Codec* findBy(Key Codec::* field, Key key) {
    const auto* found = std::ranges::find(codecs, key, field);
    return found == codecs.end() ? nullptr : found;
}

} // namespace

std::span<const Codec> allCodecs() {
    return codecs;
}

const Codec* findCodec(std::string_view name) {
    return findBy(&Codec::name, name);
}

const Codec* findCodec(std::uint32_t ggmlType) {
    return findBy(&Codec::ggmlType, ggmlType);
}

} // namespace ingot::blocks
