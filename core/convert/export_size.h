#pragma once

#include "core/convert/converter.h"

namespace ingot {

struct ExportSize {
    std::uint64_t bytes = 0;
    bool isLaidOut = true; ///< Otherwise the headers' share is an estimate, on the high side.
};

/// About what a tensor's parts take in a file's header.
std::uint64_t entriesOf(const Tensor& tensor);

/// The size of an export, in little memory: of a model with very many tensors, only some are laid out.
/// Throws Error if the export would be refused.
ExportSize exportSizeOf(Conversion conversion);

} // namespace ingot
