#pragma once

#include "core/io/spool_file.h"
#include "core/run/error_feedback.h"

namespace ingot {

/// `quantized` with the same scales, and with codes that error feedback chooses for the values of `source`.
/// Its bytes are added to the spool, which it keeps alive.
Tensor reround(const Tensor& source, const Tensor& quantized, const ErrorFeedback& feedback,
               const std::shared_ptr<SpoolFile>& spool);

} // namespace ingot
