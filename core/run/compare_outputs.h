#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// What two models make of one position of a text.
struct TokenComparison {
    std::string text;       ///< The token's bytes, which need not be whole letters.
    std::string nextBefore; ///< What each model would most likely go on with.
    std::string nextAfter;
    bool isSameTop = true;
    double kl = 0;
};

/// How far one language model's predictions are from another's.
struct OutputComparison {
    double kl = 0;            ///< The mean KL divergence of the second from the first, in nats.
    double klUncertainty = 0; ///< Its standard error, over runs of 32 tokens.
    double sameTop = 0;       ///< The share of positions at which the likeliest token is the same.
    double perplexityBefore = 0;
    double perplexityAfter = 0;
    std::vector<TokenComparison> tokens;
    /// After each layer, the mean over tokens of the distance between the two residual streams, over the first one's
    /// length. Empty if the models differ in shape.
    std::vector<double> layerErrors;

    /// "Very close to the original", and so on, by the KL divergence.
    [[nodiscard]] std::string_view verdict() const;
    /// Whether it is less than very close.
    [[nodiscard]] bool isWorthImproving() const;
};

/// Runs both on the text, as the first one's tokenizer cuts it. Begins a stage of the Job.
/// Throws Error if either cannot be run.
OutputComparison compareOutputs(const CheckpointPtr& before, const CheckpointPtr& after, std::string_view text);

} // namespace ingot
