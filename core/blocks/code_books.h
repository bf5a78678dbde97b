#pragma once

#include <array>
#include <cstdint>

/// The code books of the IQ types. An entry is eight magnitudes of a byte each, or four in those of IQ3.
namespace ingot::blocks {

extern const std::array<std::uint64_t, 256> iq2XxsBook;
extern const std::array<std::uint64_t, 512> iq2XsBook;
extern const std::array<std::uint64_t, 1024> iq2SBook;
extern const std::array<std::uint64_t, 256> iq3XxsBook;
extern const std::array<std::uint64_t, 512> iq3SBook;
/// Its bytes are 0, 8 and 16, which stand for -1, 0 and 1.
extern const std::array<std::uint64_t, 2048> iq1Book;

} // namespace ingot::blocks
