#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ingot::family {

/// Whether transformers leaves a weight of this name out of a file when it is tied, and ties it again on loading.
inline bool isRetiedOnLoading(std::string_view name) {
    constexpr auto endings = std::to_array<std::string_view>(
        {"lm_head.weight", "lm_head.decoder.weight", "lm_head.decoder.bias", "predictions.decoder.weight",
         "predictions.decoder.bias", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "proj_out.weight",
         "vocab_projector.weight", "output_projection.weight", "embed_out.weight"});
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

/// Whether it is the table of a language model's tokens, which its head may be tied to.
inline bool isTokenEmbedding(std::string_view name) {
    constexpr auto endings = std::to_array<std::string_view>(
        {"embed_tokens.weight", "wte.weight", "word_embeddings.weight", "shared.weight", "embed_in.weight",
         "tok_embeddings.weight", "tokens_embed.weight", "backbone.embeddings.weight"});
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

} // namespace ingot::family
