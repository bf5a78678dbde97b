#include "core/run/decoder.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/folder.h"
#include "core/model/values.h"
#include "core/passes/gguf_changes.h"
#include "core/passes/gguf_config.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

bool hasGgufForm(const Checkpoint& model) {
    return !gguf::architectureOf(model).empty() && model.find("token_embd.weight") != nullptr;
}

DecoderConfig configOf(const Checkpoint& model) try {
    if (hasGgufForm(model) && familyOfGguf(model) == nullptr) {
        fail("its architecture is {:.60}", gguf::architectureOf(model));
    }
    const auto ofFolder = model.folder ? model.folder->components.front().config : noConfig();
    DecoderConfig config(hasGgufForm(model) ? configOfGguf(model) : *ofFolder);
    if (config.family().isEncoder) {
        fail("a {} model predicts no next token", config.family().modelTypes.front());
    }
    return config;
} catch (const Error& error) {
    fail("{}: Ingot cannot run this model: {}", model.path.string(), error.what());
}

} // namespace

Decoder::Decoder(CheckpointPtr model, Precision precision)
    : model_(std::move(model)), precision_(precision), isGguf_(hasGgufForm(*model_)), config_(configOf(*model_)) {
    for (const Tensor& tensor : model_->tensors) {
        if (!tensor.notes().leftOut.empty() || !whyNotForGguf(tensor.name).empty() ||
            tensor.name.starts_with("rope_f")) {
            continue;
        }
        const auto mapped = isGguf_ ? toHubName(config_.family(), gguf::stackedName(tensor.name))
                                    : toGgufName(config_.family(), tensor.name);
        if (!mapped) {
            fail("{}: Ingot cannot run this model: it does not know what {} is for", model_->path.string(),
                 tensor.name);
        }
        const std::string& name = isGguf_ ? tensor.name : mapped->name;
        tensors_[mapped->expert ? gguf::expertName(name, *mapped->expert) : name] = &tensor;
        if (const Change change = mapped->row->change;
            !isGguf_ && (change == Change::Transpose || change == Change::SplitAlternate)) {
            for (bool isFirst = true; Tensor & view : applyChange(change, tensor, config_)) {
                tensors_[std::exchange(isFirst, false) ? name : mapped->second] = &views_.emplace_back(std::move(view));
            }
        }
    }
}

const Tensor* Decoder::find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : found->second;
}

bool Decoder::expects(const std::string& name) const {
    return toHubName(config_.family(), name + ".weight").has_value();
}

void Decoder::failWithout(const std::string& name, const Shape& shape) const {
    const auto hubName = isGguf_ ? std::nullopt : toHubName(config_.family(), gguf::stackedName(name));
    fail("{}: Ingot cannot run this model: it has no {} of the shape {}", model_->path.string(),
         hubName ? hubName->name : name, formatShape(shape));
}

std::vector<float> Decoder::numbers(const std::string& name, std::size_t count) const {
    const Tensor* tensor = find(name);
    if (tensor == nullptr || count == 0 || tensor->count() != count) {
        failWithout(name, {count});
    }
    std::vector<float> values(count);
    readValues(*tensor, 0, values);
    return values;
}

Linear Decoder::linear(const std::string& name, std::size_t rows, std::size_t cols) const {
    const std::string whole = gguf::stackedName(name) != name ? name : name + ".weight";
    const Tensor* weight = find(whole);
    if (weight == nullptr || weight->count() == 0 || weight->shape.empty() || weight->shape.back() != cols ||
        weight->count() / cols != rows) {
        failWithout(whole, {rows, cols});
    }
    requireReadable(*weight);
    return {weight, 0, rows, find(name + ".bias") ? numbers(name + ".bias", rows) : std::vector<float>(), precision_};
}

Norm Decoder::norm(const std::string& name, std::size_t size) const {
    const bool isLayerNorm = config_.family().hasLayerNorm;
    Norm result{find(name + ".weight"), numbers(name + ".weight", size),
                !isGguf_ && isOffsetNorm(config_.family(), name + ".weight") ? 1.0F : 0.0F,
                static_cast<float>(config_.number(isLayerNorm ? "layer_norm_eps" : "rms_norm_eps")),
                isLayerNorm ? numbers(name + ".bias", size) : std::vector<float>()};
    std::ranges::for_each(result.gains, [&](float& gain) { gain += result.offset; });
    return result;
}

Linear Decoder::embedding() const {
    return linear("token_embd", config_.size("vocab_size"), width());
}

float Decoder::embeddingScale() const {
    return config_.family().isGemma ? std::sqrt(static_cast<float>(width())) : 1;
}

Norm Decoder::finalNorm() const {
    return norm("output_norm", width());
}

Linear Decoder::head() const {
    const bool isTied = find("output.weight") == nullptr && config_["tie_word_embeddings"] == true;
    return isTied ? embedding() : linear("output", config_.size("vocab_size"), width());
}

Vocabulary Decoder::vocabulary() const {
    Companions files(*model_);
    return isGguf_ ? vocabularyOf(*model_) : readVocabulary(files, config_.json(), embedding().rows);
}

std::string whyNotRunnable(const CheckpointPtr& model) try {
    (void)Decoder(model).layer(0, 1);
    return "";
} catch (const Error& error) {
    return error.what();
}

} // namespace ingot
