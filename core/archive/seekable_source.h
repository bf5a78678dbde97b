#pragma once

#include "core/archive/compression.h"
#include "core/archive/seek_table.h"
#include "core/io/block_cache.h"
#include "core/io/error.h"

#include <functional>

namespace ingot::archive {

/// A frame does not hold what was put in it.
class DamagedFrame : public Error {
public:
    using Error::Error;
};

/// The content of an archive with a seek table. A read decodes and checks just the frames that it touches.
class SeekableSource final : public ByteSource {
public:
    struct Range {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
    };
    /// Says what lies in some ascending ranges of the content: "a.weight, b.weight". May say nothing.
    using Namer = std::function<std::string(std::span<const Range>)>;

    SeekableSource(InputFile file, Compression compression, std::uint64_t start, std::span<const SeekEntry> entries);

    /// Null for bytes from any other source.
    static const SeekableSource* of(const Bytes& bytes) { return dynamic_cast<const SeekableSource*>(bytes.source()); }

    [[nodiscard]] std::uint64_t size() const override { return frames_.back().contentStart; }
    /// Throws DamagedFrame.
    void read(std::uint64_t offset, std::span<std::byte> out) const override;

    /// Lets reports of damage name what it hits. To be called before other threads read.
    void nameDamageWith(Namer namer) const { namer_ = std::move(namer); }
    /// Checks every frame, and throws one DamagedFrame for all that fail. Begins a stage of the Job.
    void requireIntact() const;

private:
    struct Frame {
        std::uint64_t packedStart = 0;
        std::uint64_t contentStart = 0;
        std::uint32_t checksum = 0;
    };

    [[nodiscard]] Range rangeOf(std::size_t frame) const;
    [[nodiscard]] bool tryDecode(std::size_t frame, std::span<std::byte> content) const;
    void decode(std::size_t frame, std::span<std::byte> content) const;
    [[noreturn]] void failDamaged(std::span<const Range> ranges) const;

    InputFile file_;
    Compression compression_;
    std::vector<Frame> frames_; ///< And one more, where the last ends.
    BlockCache cache_{6};       ///< Enough for two weights, each with its codes, scales and zero points.
    mutable Namer namer_;
};

} // namespace ingot::archive
