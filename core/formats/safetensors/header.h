#pragma once

#include "core/model/checkpoint.h"

namespace ingot::safetensors {

/// The reference library refuses a longer header. We read one of up to `longestHeaderRead`.
inline constexpr std::uint64_t longestHeader = 100'000'000;
inline constexpr std::uint64_t longestHeaderRead = std::uint64_t{256} << 20;

/// What one file's header says.
struct Header {
    std::vector<Tensor> tensors;
    Metadata metadata;
    std::vector<Finding> findings;
};

bool startsLikeHeader(std::string_view head);

/// Throws Error if the header cannot be read at all. A tensor that cannot be trusted is marked as damaged.
Header readHeader(const InputFile& file);

/// A whole file: its header, and then the tensors' bytes in the reference library's order.
std::vector<Bytes> layOutFile(std::vector<const Tensor*> tensors, const Metadata& metadata);

/// Appends `text` as a JSON string.
void appendJsonString(std::string& json, std::string_view text);

} // namespace ingot::safetensors
