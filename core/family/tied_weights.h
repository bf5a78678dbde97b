#pragma once

#include <string>
#include <string_view>

/// The two ends of a language model, by the names of their weights.
namespace ingot::family {

/// Whether transformers leaves a weight of this name out of a file when it is tied, and ties it again on loading.
bool isRetiedOnLoading(std::string_view name);

/// The table of tokens, which a head may be tied to.
bool isTokenEmbedding(std::string_view name);
/// The head of a model that generates text.
bool isTokenHead(std::string_view name);
/// What that head is called in a file where the embedding has this name.
std::string headBeside(std::string_view embedding);
/// Part of a head that classifies, or finds answers.
bool isTaskHead(std::string_view name);

} // namespace ingot::family
