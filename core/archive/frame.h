#pragma once

#include "core/archive/compression.h"
#include "core/dtype/dtype.h"

namespace ingot::archive {

/// An `.ingot` file starts with the signature and then its version, as a u32.
inline constexpr std::string_view ingotSignature = "\x89INGOT\r\n";
inline constexpr std::uint32_t ingotVersion = 1;
inline constexpr std::size_t ingotHeaderSize = ingotSignature.size() + sizeof(ingotVersion);

/// The most content that a reader takes in one frame.
inline constexpr std::size_t largestFrame = std::size_t{1} << 20;

/// The most that a frame with this much content can take.
std::size_t frameBound(std::size_t contentSize);

/// Compresses elements of one type, or with DType::Unknown any bytes, into room for frameBound(). Returns the size.
std::size_t encodeFrame(Compression compression, DType dtype, std::span<const std::byte> content,
                        std::span<std::byte> out);
/// Returns false unless the frame is well formed and fills `content` exactly.
[[nodiscard]] bool decodeFrame(Compression compression, std::span<const std::byte> frame, std::span<std::byte> content);

/// The low half of XXH64, as in zstd's own frames.
std::uint32_t checksumOf(std::span<const std::byte> bytes);

} // namespace ingot::archive
