#pragma once

#include "core/io/bytes.h"

namespace ingot {

/// A source of several parts, end to end, that are made together a band at a time: a weight's codes and scales.
/// Any range can be read, but a writer that asks for whole bands makes each only once.
class BandedSource : public ByteSource {
public:
    struct Part {
        std::uint64_t size = 0;
        std::uint64_t bandSize = 0; ///< The last band may have less.
    };
    /// A range within a part.
    struct Share {
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
    };

    explicit BandedSource(std::vector<Part> parts);

    [[nodiscard]] std::uint64_t size() const final { return starts_.back(); }
    void read(std::uint64_t offset, std::span<std::byte> out) const final;
    [[nodiscard]] std::uint64_t grain() const final { return parts_.front().bandSize; }

    [[nodiscard]] std::size_t bandCount() const { return divideUp(parts_.front().size, parts_.front().bandSize); }
    [[nodiscard]] std::size_t partCount() const { return parts_.size(); }
    [[nodiscard]] std::uint64_t partOffset(std::size_t part) const { return starts_[part]; }
    [[nodiscard]] std::uint64_t partSize(std::size_t part) const { return parts_[part].size; }
    [[nodiscard]] Share share(std::size_t part, std::size_t firstBand, std::size_t bands = 1) const;

    /// Fills each part's share of one band.
    virtual void makeBand(std::size_t band, std::span<const std::span<std::byte>> shares) const = 0;

private:
    /// Valid until this thread reads another band.
    [[nodiscard]] std::span<const std::byte> madeShare(std::size_t part, std::size_t band) const;

    std::vector<Part> parts_;
    std::vector<std::uint64_t> starts_{0};
    std::uint64_t serial_; ///< Unlike an address, never reused.
};

} // namespace ingot
