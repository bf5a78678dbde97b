#include "core/family/tied_weights.h"

#include <algorithm>

namespace ingot::family {
namespace {

bool endsInAny(std::string_view name, std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

} // namespace

bool isRetiedOnLoading(std::string_view name) {
    return isTokenHead(name) ||
           endsInAny(name, {"lm_head.decoder.weight", "lm_head.decoder.bias", "predictions.decoder.weight",
                            "predictions.decoder.bias", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight",
                            "vocab_projector.weight"}) ||
           name == "proj_out.weight" || name == "output_projection.weight";
}

bool isTokenEmbedding(std::string_view name) {
    return endsInAny(name,
                     {"embed_tokens.weight", "wte.weight", "word_embeddings.weight", "shared.weight", "embed_in.weight",
                      "tok_embeddings.weight", "tokens_embed.weight", "backbone.embeddings.weight"});
}

bool isTokenHead(std::string_view name) {
    return endsInAny(name, {"lm_head.weight", "embed_out.weight"});
}

std::string headBeside(std::string_view embedding) {
    if (embedding.ends_with("embed_in.weight")) {
        return "embed_out.weight";
    }
    return embedding.starts_with("language_model.") ? "language_model.lm_head.weight" : "lm_head.weight";
}

bool isTaskHead(std::string_view name) {
    const std::string_view module = name.substr(0, name.find('.'));
    return endsInAny(module, {"score", "classifier", "qa_outputs", "classification_head"});
}

} // namespace ingot::family
