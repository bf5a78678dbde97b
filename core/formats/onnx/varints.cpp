#include "core/formats/onnx/varints.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/once.h"
#include "core/io/scratch.h"
#include "core/kernels/varints.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ingot::onnx {
namespace {

constexpr std::uint64_t blockSize = 2048;
constexpr std::uint64_t blocksAtOnce = 64;
constexpr std::uint64_t longestVarint = 10;

/// Some blocks of a run of varints, with the margin that the kernels need. An end is put before the run, so that each
/// varint follows one, and none comes after it.
class Blocks {
public:
    static std::uint64_t countIn(const Bytes& varints) { return divideUp(varints.size() + 1, blockSize); }

    Blocks(const Bytes& varints, std::uint64_t first, std::uint64_t count)
        : buffer_(count * blockSize + kernels::varintStep) {
        const std::size_t lead = first == 0 ? 1 : 0;
        const std::uint64_t offset = first * blockSize + lead - 1;
        const std::uint64_t size = std::min(buffer_.size() - lead, varints.size() - offset);
        buffer_[0] = 0;
        varints.read(offset, buffer_.bytes().subspan(lead, size));
        std::ranges::fill(buffer_.span().subspan(lead + size), 0x80);
    }

    [[nodiscard]] std::span<const std::uint8_t> bytes() const {
        return buffer_.span().first(buffer_.size() - kernels::varintStep);
    }

private:
    Scratch<std::uint8_t> buffer_;
};

class VarintSource final : public ByteSource {
public:
    VarintSource(Bytes varints, std::uint64_t count, std::size_t width, std::string tensor)
        : varints_(std::move(varints)), count_(count), width_(width), tensor_(std::move(tensor)) {}

    [[nodiscard]] std::uint64_t size() const override { return count_ * width_; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        indexed_([this] { buildIndex(); });
        const std::uint64_t last = blockOf((offset + out.size() - 1) / width_);
        for (std::uint64_t first = blockOf(offset / width_); first <= last; first += blocksAtOnce) {
            const std::uint64_t end = std::min(first + blocksAtOnce, last + 1);
            const Blocks blocks(varints_, first, end - first);
            const Scratch<std::byte> decoded(blocks.bytes().size() * width_ + kernels::varintStep);
            const std::size_t count = kernels::decodeAfterVarintEnds(blocks.bytes(), width_, decoded.data());
            if (count != endsBefore_[end] - endsBefore_[first]) {
                fail("{}: its data changed on disk since it was opened", tensor_);
            }
            const std::uint64_t skipped = offset - endsBefore_[first] * width_;
            const std::size_t size = std::min(out.size(), count * width_ - skipped);
            std::memcpy(out.data(), &decoded[skipped], size);
            out = out.subspan(size);
            offset += size;
        }
    }

private:
    /// The block with the end that this varint follows.
    [[nodiscard]] std::uint64_t blockOf(std::uint64_t varint) const {
        return static_cast<std::uint64_t>(std::ranges::upper_bound(endsBefore_, varint) - endsBefore_.begin()) - 1;
    }

    void buildIndex() const {
        const std::uint64_t total = Blocks::countIn(varints_);
        endsBefore_.assign(total + 1, 0);
        parallelFor(divideUp(total, blocksAtOnce), [&](std::size_t part) {
            const std::uint64_t first = part * blocksAtOnce;
            const std::uint64_t count = std::min(blocksAtOnce, total - first);
            const Blocks blocks(varints_, first, count);
            for (std::uint64_t block = 0; block < count; ++block) {
                endsBefore_[first + block + 1] =
                    kernels::countVarintEnds(blocks.bytes().subspan(block * blockSize, blockSize));
            }
        });
        std::partial_sum(endsBefore_.begin(), endsBefore_.end(), endsBefore_.begin());
        if (const std::uint64_t held = endsBefore_.back() - 1; held != count_) {
            fail("{}: its data holds {} numbers, where its shape needs {}", tensor_, held, count_);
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
    return kernels::countVarintEnds(Blocks(varints, 0, Blocks::countIn(varints)).bytes()) - 1 == count;
}

} // namespace

Bytes decodeVarints(Bytes varints, std::uint64_t count, std::size_t width, std::string tensor) {
    if (!mayHold(varints, count)) {
        fail("its data does not hold the {} numbers that its shape needs", count);
    }
    return Bytes(std::make_shared<VarintSource>(std::move(varints), count, width, std::move(tensor)));
}

} // namespace ingot::onnx
