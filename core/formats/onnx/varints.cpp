#include "core/formats/onnx/varints.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/once.h"
#include "core/io/scratch.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace ingot::onnx {
namespace {

constexpr std::uint64_t blockSize = 2048;
constexpr std::uint64_t blocksAtOnce = 128;
constexpr std::uint64_t longestVarint = 10;
constexpr std::uint64_t lowBits = 0x0101'0101'0101'0101;
constexpr std::uint64_t highBits = lowBits << 7;

std::uint64_t wordAt(const std::uint8_t* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

/// A varint ends at each byte whose high bit is clear.
std::uint64_t countEnds(std::span<const std::uint8_t> bytes) {
    std::uint64_t ends = 0;
    for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
        ends += ((~wordAt(bytes.data()) & highBits) >> 7) * lowBits >> 56;
    }
    return ends + static_cast<std::uint64_t>(std::ranges::count_if(bytes, [](auto byte) { return byte < 0x80; }));
}

/// Joins the low seven bits of each byte.
std::uint64_t squeeze(std::uint64_t word) {
    word = (word & 0x007F'007F'007F'007F) | (word & 0x7F00'7F00'7F00'7F00) >> 1;
    word = (word & 0x0000'3FFF'0000'3FFF) | (word & 0x3FFF'0000'3FFF'0000) >> 2;
    return (word & 0x0000'0000'0FFF'FFFF) | (word & 0x0FFF'FFFF'0000'0000) >> 4;
}

/// Takes eight bytes at a time, since a branch on each would be mispredicted for every other weight.
inline std::uint64_t takeVarint(const std::uint8_t*& bytes) {
    const std::uint64_t word = wordAt(bytes);
    if (const std::uint64_t ends = ~word & highBits; ends != 0) {
        bytes += std::countr_zero(ends) / 8 + 1;
        return squeeze(word & (ends ^ (ends - 1)));
    }
    const std::uint64_t top = (bytes[8] & 0x7FU) | (bytes[8] & bytes[9] << 7 & 0x80U);
    for (bytes += 9; bytes[-1] >= 0x80;) {
        ++bytes;
    }
    return squeeze(word) | top << 56;
}

class VarintSource final : public ByteSource {
public:
    VarintSource(Bytes varints, std::uint64_t count, std::size_t width, std::string tensor)
        : varints_(std::move(varints)), count_(count), width_(width), tensor_(std::move(tensor)) {}

    [[nodiscard]] std::uint64_t size() const override { return count_ * width_; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        indexed_([this] { buildIndex(); });
        const std::uint64_t first = offset / width_;
        const std::uint64_t last = divideUp(offset + out.size(), width_);
        const std::uint64_t firstBlock = std::max<std::uint64_t>(blocksToEnd(first), 1) - 1;
        const std::uint64_t size = std::min(blocksToEnd(last) * blockSize, varints_.size()) - firstBlock * blockSize;

        // The margins let words be loaded and stored whole.
        const Scratch<std::uint8_t> encoded(size + longestVarint);
        const Scratch<std::byte> decoded((last - first) * width_ + sizeof(std::uint64_t));
        varints_.read(firstBlock * blockSize, encoded.bytes().first(size));
        std::ranges::fill(encoded.span().subspan(size), 0);

        const std::uint8_t* from = encoded.data();
        const std::uint8_t* const end = from + size;
        for (std::uint64_t skipped = endsBefore_[firstBlock]; skipped < first && from < end;) {
            // No more varints can end in these bytes than are left to skip.
            const std::size_t step = std::min(first - skipped, static_cast<std::size_t>(end - from));
            skipped += countEnds({from, step});
            from += step;
        }
        const std::size_t width = width_;
        std::byte* const full = &decoded[(last - first) * width];
        for (std::byte* to = decoded.data(); to < full; to += width) {
            if (from >= end) {
                fail("{}: its data changed on disk since it was opened", tensor_);
            }
            const std::uint64_t value = takeVarint(from);
            std::memcpy(to, &value, sizeof value);
        }
        std::memcpy(out.data(), &decoded[offset % width], out.size());
    }

private:
    /// How many blocks it takes for this many varints to end.
    [[nodiscard]] std::uint64_t blocksToEnd(std::uint64_t count) const {
        return static_cast<std::uint64_t>(std::ranges::lower_bound(endsBefore_, count) - endsBefore_.begin());
    }

    void buildIndex() const {
        endsBefore_.assign(divideUp(varints_.size(), blockSize) + 1, 0);
        parallelFor(divideUp(varints_.size(), blocksAtOnce * blockSize), [this](std::size_t part) {
            const std::uint64_t begin = part * blocksAtOnce * blockSize;
            const Scratch<std::uint8_t> bytes(std::min(blocksAtOnce * blockSize, varints_.size() - begin));
            varints_.read(begin, bytes.bytes());
            for (std::uint64_t at = 0; at < bytes.size(); at += blockSize) {
                endsBefore_[(begin + at) / blockSize + 1] =
                    countEnds({&bytes[at], std::min(blockSize, bytes.size() - at)});
            }
        });
        std::partial_sum(endsBefore_.begin(), endsBefore_.end(), endsBefore_.begin());
        if (endsBefore_.back() != count_) {
            fail("{}: its data holds {} numbers, where its shape needs {}", tensor_, endsBefore_.back(), count_);
        }
    }

    Bytes varints_;
    std::uint64_t count_;
    std::size_t width_;
    std::string tensor_;
    mutable Once indexed_;
    mutable std::vector<std::uint64_t> endsBefore_; ///< For each block, and for the end.
};

bool mayHold(const Bytes& varints, std::uint64_t count) {
    if (varints.size() > blockSize) {
        return varints.size() >= count && varints.size() <= count * longestVarint;
    }
    const Scratch<std::uint8_t> bytes(blockSize);
    varints.read(0, bytes.bytes().first(varints.size()));
    return countEnds(bytes.span().first(varints.size())) == count;
}

} // namespace

Bytes decodeVarints(Bytes varints, std::uint64_t count, std::size_t width, std::string tensor) {
    if (!mayHold(varints, count)) {
        fail("its data does not hold the {} numbers that its shape needs", count);
    }
    return Bytes(std::make_shared<VarintSource>(std::move(varints), count, width, std::move(tensor)));
}

} // namespace ingot::onnx
