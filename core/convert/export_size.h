#pragma once

#include "core/convert/converter.h"

namespace ingot {

/// Past this many tensors, even their descriptions take much time and memory.
inline constexpr std::size_t crowd = 20'000;

struct ExportSize {
    std::uint64_t bytes = 0;
    bool isLaidOut = true; ///< Otherwise the headers' share is an estimate, on the high side.
};

/// About what a tensor's parts take in a file's header.
std::uint64_t entriesOf(const Tensor& tensor);

/// The size of an export, in little memory: of a model with very many tensors, only some are laid out.
/// Throws Error if the export would be refused.
ExportSize exportSizeOf(const Conversion& conversion);

} // namespace ingot
