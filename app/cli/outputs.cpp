#include "app/cli/outputs.h"

#include "core/io/text.h"

#include <fmt/core.h>

namespace ingot::cli {

Json toJson(const OutputComparison& outputs) {
    return {{"kl", outputs.kl},
            {"kl_uncertainty", outputs.klUncertainty},
            {"same_top", outputs.sameTop},
            {"perplexity_before", outputs.perplexityBefore},
            {"perplexity_after", outputs.perplexityAfter},
            {"tokens", outputs.tokens.size()},
            {"verdict", outputs.verdict()},
            {"layer_errors", outputs.layerErrors}};
}

void printOutputs(const OutputComparison& outputs) {
    printLine(fmt::format("{}. On {}, the likeliest next token is the same at {:.1f}%; KL divergence {:.3g} +/- "
                          "{:.2g}; perplexity {:.2f} -> {:.2f}",
                          outputs.verdict(), countOf(outputs.tokens.size(), "token"), 100 * outputs.sameTop, outputs.kl,
                          outputs.klUncertainty, outputs.perplexityBefore, outputs.perplexityAfter));
}

} // namespace ingot::cli
