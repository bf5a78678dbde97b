#pragma once

#include "core/dtype/dtype.h"

namespace ingot::archive {

/// A stretch of a file that holds elements of one type; with DType::Unknown, anything.
struct Region {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    DType dtype = DType::Unknown;

    [[nodiscard]] std::uint64_t end() const { return offset + size; }
    bool operator==(const Region&) const = default;
};

inline constexpr std::uint64_t frameSize = std::uint64_t{256} << 10;

/// Cuts a file into frames, given its tensors in order of offset. A large tensor shares no frame with another, so that
/// it is read without waste, and damage stays within it.
std::vector<Region> cutIntoFrames(std::span<const Region> tensors, std::uint64_t fileSize);

} // namespace ingot::archive
