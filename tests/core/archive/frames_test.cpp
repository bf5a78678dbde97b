#include "core/archive/frame.h"
#include "core/archive/framing.h"
#include "core/kernels/planes.h"
#include "tests/support/every_target.h"

#include <algorithm>
#include <random>

namespace ingot::archive {
namespace {

std::vector<std::byte> noise(std::size_t size) {
    std::mt19937 generator(1);
    std::vector<std::byte> bytes(size);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(generator()); });
    return bytes;
}

std::vector<std::byte> splitByDefinition(kernels::Planes planes, std::span<const std::byte> in) {
    const std::size_t count = in.size() / planes.width;
    std::vector<std::byte> out(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) {
        out[i % planes.width * count + i / planes.width] = in[i];
    }
    for (std::size_t i = 0; planes.movesSign && i < count; ++i) {
        std::byte& low = out[(planes.width - 2) * count + i];
        std::byte& high = out[(planes.width - 1) * count + i];
        const unsigned top = static_cast<unsigned>(high) << 8 | static_cast<unsigned>(low);
        high = static_cast<std::byte>(top >> 7);
        low = static_cast<std::byte>((top >> 15 << 7) | (top & 0x7F));
    }
    return out;
}

TEST(Planes, MatchTheirDefinitionOnEveryTarget) {
    test::forEveryTarget([] {
        for (const kernels::Planes planes : {kernels::Planes{2, false}, {2, true}, {4, false}, {4, true}, {8, false}}) {
            for (const std::size_t count : {0U, 1U, 15U, 64U, 257U, 4099U}) {
                const std::vector<std::byte> elements = noise(count * planes.width);
                std::vector<std::byte> split(elements.size());
                std::vector<std::byte> joined(elements.size());
                kernels::splitPlanes(planes, elements, split.data());
                kernels::joinPlanes(planes, split.data(), joined);
                EXPECT_TRUE(split == splitByDefinition(planes, elements)) << planes.width << " x " << count;
                EXPECT_TRUE(joined == elements) << planes.width << " x " << count;
            }
        }
    });
}

TEST(Frame, HoldsNoiseOfEveryTypeAndSize) {
    for (const std::size_t size : {1U, 7U, 16U, 4098U, 1U << 18}) {
        const std::vector<std::byte> content = noise(size);
        for (const DTypeInfo& type : allDTypes()) {
            for (const Compression compression : {Compression::Zstd, Compression::Ingot}) {
                std::vector<std::byte> frame(frameBound(size));
                frame.resize(encodeFrame(compression, type.type, content, frame));
                std::vector<std::byte> decoded(size);
                EXPECT_TRUE(decodeFrame(compression, frame, decoded) && decoded == content) << type.name << size;
                decoded.resize(size + 8);
                EXPECT_FALSE(decodeFrame(compression, frame, decoded));
            }
        }
    }
}

TEST(Framing, GivesALargeTensorItsOwnFramesAndJoinsSmallOnes) {
    const std::uint64_t end = 100 + frameSize + 10;
    const std::vector<Region> tensors{{100, frameSize + 10, DType::BF16},
                                      {end, 20, DType::F32},
                                      {end + 20, 40, DType::F32},
                                      {end + 60, 8, DType::I64}};
    const std::vector<Region> expected{{0, 100 + 4096},
                                       {100 + 4096, frameSize - 4096, DType::BF16},
                                       {100 + frameSize, 10, DType::BF16},
                                       {end, 60, DType::F32},
                                       {end + 60, 8, DType::I64},
                                       {end + 68, 5}};
    EXPECT_EQ(cutIntoFrames(tensors, end + 73), expected);
}

TEST(Framing, TilesTheFileWhateverTheTensors) {
    std::mt19937_64 generator(1);
    const auto anySize = [&] { return generator() % (std::uint64_t{1} << generator() % 21); };
    for (int round = 0; round < 300; ++round) {
        std::vector<Region> tensors;
        std::uint64_t size = 0;
        for (std::uint64_t offset = anySize(); tensors.size() < 12;) {
            tensors.push_back({offset, anySize(), generator() % 2 == 0 ? DType::F32 : DType::BF16});
            size = std::max(size, tensors.back().end());
            offset += generator() % 2 == 0 ? tensors.back().size : anySize();
        }
        std::uint64_t next = 0;
        for (const Region& frame : cutIntoFrames(tensors, size)) {
            ASSERT_TRUE(frame.offset == next && frame.size > 0 && frame.size <= frameSize) << round;
            next = frame.end();
        }
        EXPECT_EQ(next, size);
    }
}

} // namespace
} // namespace ingot::archive
