#pragma once

#include "core/run/error_feedback.h"
#include "core/run/forward.h"

#include <map>

namespace ingot {

/// The activations that some Linear layers read, and what could take a factor for each of their columns.
struct LayerInput {
    const Matrix* activations = nullptr;
    std::vector<const Linear*> readers;
    const Norm* norm = nullptr;       ///< Set if a norm makes them, and nothing else reads it.
    const Linear* producer = nullptr; ///< Set if they are linear in this layer's outputs.
    std::size_t headSize = 1;         ///< With `headGroup`: that many heads in a row come from one head's rows.
    std::size_t headGroup = 1;
    bool isOfStream = false;                               ///< They are the residual stream of every token, normalized.
    std::map<const Linear*, const Matrix*> headCurvatures; ///< Of the readers that make queries or keys.

    /// The producer's row, or the norm's gain, that a column comes from.
    [[nodiscard]] std::size_t sourceOf(std::size_t col) const {
        return col / headSize / headGroup * headSize + col % headSize;
    }
    /// For all rows of a reader's tensor, which may be fused; empty if none of them has any.
    [[nodiscard]] Matrix headCurvaturesOf(const Tensor& tensor) const;
};

/// Without those of experts that saw too few tokens to tell anything. Each comes before the one that its producer
/// reads.
std::vector<LayerInput> inputsOf(const DecoderLayer& layer, const LayerTrace& trace);

LayerInput inputOfHead(const Decoder& decoder, const Matrix& hidden, const Linear& head, const Norm& norm);

/// The feedback for its readers. Its factors are what to multiply their columns by, and divide the activations by, so
/// that the two share their unevenness: all ones, unless `balances` is set and something can take them. The run's size
/// is that of ErrorFeedback::Options.
ErrorFeedback feedbackFor(const LayerInput& input, bool balances, std::size_t runSize = 0);

/// The calibration text's tokens: at most `most`, in whole windows from all over it. Throws Error.
std::vector<std::uint32_t> calibrationTokens(const Decoder& decoder, const fs::path& text, std::size_t most);

} // namespace ingot
