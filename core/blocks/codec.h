#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

/// ggml's block types, which GGUF files hold.
namespace ingot::blocks {

/// One type. Its functions take whole blocks at any alignment, and may be called from many threads.
struct Codec {
    std::string_view name; ///< In lower case, such as "q4_k".
    std::uint32_t ggmlType;
    std::uint32_t blockSize; ///< In values.
    std::uint32_t blockBytes;
    std::uint32_t groupSize; ///< The values that share one scale.

    void (*decode)(const std::byte* blocks, std::span<float> values);
    /// Null if the type is only read, and then so is all that follows. It takes whole rows of `cols` values.
    /// `importance` is null or has a weight for each column. A block's bytes depend on nothing outside that block.
    void (*encode)(std::span<const float> values, std::size_t cols, const float* importance, std::byte* blocks);

    /// A value is scales[group] * levels[code] + offsets[group]. A scale may be negative or zero. The levels ascend,
    /// but for those of mxfp4, whose codes are a sign and a magnitude.
    std::span<const float> levels;
    /// Gives a code for each value, and a scale and an offset for each group.
    void (*unpack)(const std::byte* blocks, std::span<std::uint8_t> codes, float* scales, float* offsets);
    /// Replaces the codes, which must index `levels`, and keeps the scales and offsets.
    void (*setCodes)(std::span<const std::uint8_t> codes, std::byte* blocks);
    /// Like encode(), for an importance from guessImportance(), which is not worth as long a search as a measured one.
    decltype(encode) encodeByGuess;
};

/// In the order of their ggml types.
std::span<const Codec> allCodecs();
/// Null if there is none.
const Codec* findCodec(std::string_view name);
const Codec* findCodec(std::uint32_t ggmlType);

} // namespace ingot::blocks
