#pragma once

#include "core/io/error.h"
#include "core/model/checkpoint.h"

#include <algorithm>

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

/// Throws Error if two of the sorted items have the same name.
template <typename Items, typename Name>
void requireUniqueNames(const Items& sorted, Name name) {
    if (const auto clash = std::ranges::adjacent_find(sorted, {}, name); clash != sorted.end()) {
        fail("two stored tensors would both be named {}", std::invoke(name, *clash));
    }
}

/// Appends `text` as a JSON string.
void appendJsonString(std::string& json, std::string_view text);

} // namespace ingot::safetensors
