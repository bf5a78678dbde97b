#include "core/convert/write_pieces.h"

#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/io/block_cache.h"
#include "core/quant/cast.h"
#include "tests/support/fixtures.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace ingot {
namespace {

using namespace test;

/// Whole parts in any order, parts that are missing or come twice, slices, and empty pieces.
RC_GTEST_PROP(WritePieces, WritesThemEndToEnd, ()) {
    static const Tensor large = randomTensor("l.weight", {1100, 256}, DType::BF16);
    static const Tensor small = randomTensor("s.weight", {3, 32});
    std::vector<Bytes> choices{{}, large.bytes, castTensor(large, DType::F32).bytes.slice(3, 400'001)};
    for (const char* scheme : {"int8", "int4:g32:asym", "fp8:tensor", "nvfp4"}) {
        for (const Tensor& source : {large, small}) {
            const Tensor weight =
                safetensors::toCompressedTensors(source, DType::BF16, {.scheme = Scheme::parse(scheme)});
            std::ranges::transform(weight.parts(), std::back_inserter(choices), &Tensor::bytes);
        }
    }
    std::vector<Bytes> pieces;
    for (const std::size_t choice : *rc::gen::container<std::vector<std::size_t>>(
             12, rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, choices.size())))) {
        pieces.push_back(choices[choice]);
    }

    const TempDir folder;
    const std::string expected = Bytes::join(pieces).toString();
    const StagedFile file(folder / "out", "out", expected.size());
    writePieces(pieces, file);
    file.finish(expected.size());
    RC_ASSERT(InputFile::open(folder / "out").bytes.toString() == expected);
}

TEST(BlockCache, MakesABlockAgainOnlyAfterItsSourceMovedOn) {
    const BlockCache one;
    const BlockCache two(2);
    std::string made;
    const auto get = [&](const BlockCache& cache, char name) {
        const auto block = cache.get(static_cast<std::size_t>(name), 1, [&](std::span<std::byte> out) {
            made += name;
            out[0] = static_cast<std::byte>(name);
        });
        EXPECT_EQ(static_cast<char>(block[0]), name);
    };
    for (const char name : std::string("aaxybxyazyx")) {
        get(name < 'x' ? one : two, name);
    }
    EXPECT_EQ(made, "axybazx");
}

} // namespace
} // namespace ingot
