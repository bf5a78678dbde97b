#pragma once

#include "core/io/spool_file.h"
#include "core/run/error_feedback.h"

namespace ingot {

/// How a weight's values make up for one another's errors.
struct Feedback {
    const ErrorFeedback& columns;
    MatrixView headCurvatures; ///< For all of its rows, or empty.
};

/// The values of `source` in the form of `quantized`, with codes that error feedback chooses. ggml's scales are
/// searched anew, and others are kept. Its bytes are added to the spool, which it keeps alive.
Tensor reround(const Tensor& source, const Tensor& quantized, const Feedback& feedback,
               const std::shared_ptr<SpoolFile>& spool);

} // namespace ingot
