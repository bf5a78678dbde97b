#pragma once

#include "core/archive/compression.h"
#include "core/archive/framing.h"

#include <functional>

namespace ingot::archive {

/// Takes an archive's bytes at their offsets, from any thread and nearly in order.
using Sink = std::function<void(std::uint64_t offset, std::span<const std::byte> bytes)>;

/// Compresses content on all threads, given where its tensors lie. Returns the archive's size, and advances the Job
/// by the content's.
std::uint64_t write(Compression compression, const Bytes& content, std::span<const Region> tensors, const Sink& sink);

/// What write() would return, judged from this many short samples.
std::uint64_t estimateSize(Compression compression, const Bytes& content, std::span<const Region> tensors,
                           std::size_t samples);

} // namespace ingot::archive
