#pragma once

#include "core/io/block_cache.h"

#include <array>

namespace ingot {

/// A source of several parts, end to end, that are made together a band at a time: a weight's codes and scales.
/// Any range can be read, but a writer that asks for whole bands makes each only once.
class BandedSource : public ByteSource {
public:
    static constexpr std::size_t mostParts = 3;

    struct Part {
        std::uint64_t size = 0;
        std::uint64_t bandSize = 0; ///< The last band may have less.
    };
    /// A range within a part.
    struct Share {
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
    };
    /// Room for each part's share of one band.
    using Shares = std::array<std::span<std::byte>, mostParts>;

    /// One thread should make `bandsInARow` bands in a row, since they share work.
    explicit BandedSource(std::span<const Part> parts, std::uint64_t bandsInARow = 1);

    [[nodiscard]] std::uint64_t size() const final { return partOffset(partCount_); }
    void read(std::uint64_t offset, std::span<std::byte> out) const final;
    [[nodiscard]] std::uint64_t grain() const final { return parts_.front().bandSize * bandsInARow_; }

    [[nodiscard]] std::size_t bandCount() const { return divideUp(parts_.front().size, parts_.front().bandSize); }
    [[nodiscard]] std::uint64_t bandsInARow() const { return bandsInARow_; }
    [[nodiscard]] std::size_t partCount() const { return partCount_; }
    [[nodiscard]] std::uint64_t partOffset(std::size_t part) const;
    [[nodiscard]] std::uint64_t partSize(std::size_t part) const { return parts_[part].size; }
    [[nodiscard]] Share share(std::size_t part, std::size_t band) const;

    virtual void makeBand(std::size_t band, const Shares& shares) const = 0;

private:
    /// Valid until this thread reads another band.
    [[nodiscard]] std::span<const std::byte> madeShare(std::size_t part, std::size_t band) const;

    std::array<Part, mostParts> parts_;
    std::size_t partCount_;
    std::uint64_t bandsInARow_;
    BlockCache cache_; ///< A decoder reads a band's codes and then its scales.
};

} // namespace ingot
