#include "core/run/decoder.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/folder.h"
#include "core/model/values.h"
#include "core/passes/gguf_parameters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

bool hasGgufForm(const Checkpoint& model) {
    return !gguf::architectureOf(model).empty() && model.find("token_embd.weight") != nullptr;
}

DecoderConfig configOf(const Checkpoint& model) try {
    if (hasGgufForm(model) && !familyOfGguf(model)) {
        fail("its architecture is {:.60}", gguf::architectureOf(model));
    }
    DecoderConfig config(hasGgufForm(model) ? configOfGguf(model)
                                            : *(model.folder ? model.folder->components.front().config : noConfig()));
    if (!config.family().canRun || config.ropeType() == "proportional") {
        std::vector<std::string_view> names;
        for (const DecoderFamily& family : decoderFamilies()) {
            names.insert(names.end(), family.canRun ? 1 : 0, family.modelTypes.front());
        }
        fail("its family is {}, and those that it runs are {}", config.family().modelTypes.front(),
             listOf(names, SIZE_MAX));
    }
    return config;
} catch (const Error& error) {
    fail("{}: Ingot cannot run this model: {}", model.path.string(), error.what());
}

std::vector<float> floatsOf(const Tensor& tensor) {
    std::vector<float> values(tensor.count());
    readValues(tensor, 0, values);
    return values;
}

Linear rowsOf(const Linear& whole, std::size_t first, std::size_t count) {
    const std::span bias = whole.bias.empty() ? std::span<const float>() : std::span(whole.bias).subspan(first, count);
    return {whole.tensor, whole.firstRow + first, count, {bias.begin(), bias.end()}};
}

/// YaRN leaves the fast frequencies alone, divides the slow ones, and blends those between.
double yarnDivisor(const DecoderConfig& config, std::size_t pair) {
    const double context = config.number("original_max_position_embeddings", config.number("max_position_embeddings"));
    const auto pairThatTurns = [&](double times) {
        return config.rotarySize() * std::log(context / (times * 2 * std::numbers::pi)) /
               (2 * std::log(config.number("rope_theta")));
    };
    const bool truncates = member(config["rope_scaling"], "truncate") != false;
    const double fast = pairThatTurns(config.ropeNumber("beta_fast", 32));
    const double slow = pairThatTurns(config.ropeNumber("beta_slow", 1));
    const double low = std::max(truncates ? std::floor(fast) : fast, 0.0);
    const double high = std::min(truncates ? std::ceil(slow) : slow, config.rotarySize() - 1.0);
    const double share = std::clamp((static_cast<double>(pair) - low) / std::max(high - low, 1e-3), 0.0, 1.0);
    return 1 / (share / config.ropeNumber("factor", config.number("max_position_embeddings") / context) + 1 - share);
}

Rope ropeOf(const DecoderConfig& config, bool isLocal, std::size_t longest) {
    const std::string type = isLocal ? "default" : config.ropeType();
    const auto isLongerThan = [&](const char* key) { return longest > config.size(key); };
    if (type == "dynamic" && isLongerThan("max_position_embeddings")) {
        fail("a dynamic rope past max_position_embeddings is not implemented");
    }
    const std::vector<float> divisors =
        isLocal
            ? std::vector<float>()
            : config.ropeDivisors(isLongerThan("original_max_position_embeddings") ? "long_factor" : "short_factor");
    Rope rope{.gain = isLocal ? 1 : static_cast<float>(config.ropeGain())};
    for (std::size_t pair = 0; pair < config.rotarySize() / 2; ++pair) {
        double divisor = type == "linear" ? config.ropeNumber("factor", 1) : 1;
        divisor = type == "yarn" ? yarnDivisor(config, pair) : divisor;
        divisor = pair < divisors.size() ? divisors[pair] : divisor;
        rope.frequencies.push_back(std::pow(config.number(isLocal ? "rope_local_base_freq" : "rope_theta"),
                                            -2.0 * static_cast<double>(pair) / config.rotarySize()) /
                                   divisor);
    }
    return rope;
}

} // namespace

Decoder::Decoder(CheckpointPtr model)
    : model_(std::move(model)), isGguf_(hasGgufForm(*model_)), config_(configOf(*model_)) {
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
    }
}

const Tensor* Decoder::find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : found->second;
}

void Decoder::failWithout(const std::string& name, const Shape& shape) const {
    const auto hubName = isGguf_ ? std::nullopt : toHubName(config_.family(), gguf::stackedName(name));
    fail("{}: Ingot cannot run this model: it has no {} of the shape {}", model_->path.string(),
         hubName ? hubName->name : name, formatShape(shape));
}

Linear Decoder::linear(const std::string& name, std::size_t rows, std::size_t cols) const {
    const bool isExpert = gguf::stackedName(name) != name;
    const Tensor* weight = find(isExpert ? name : name + ".weight");
    const Tensor* bias = find(name + ".bias");
    if (weight == nullptr || rows * cols == 0 || weight->count() != rows * cols || weight->shape.back() != cols ||
        (bias != nullptr && bias->count() != rows)) {
        failWithout(isExpert ? name : name + ".weight", {rows, cols});
    }
    requireReadable(*weight);
    return {weight, 0, rows, bias ? floatsOf(*bias) : std::vector<float>()};
}

Norm Decoder::norm(const std::string& name, std::size_t size, bool isOptional) const {
    if (isOptional && !toHubName(config_.family(), name + ".weight")) {
        return {};
    }
    const Tensor* tensor = find(name + ".weight");
    if (tensor == nullptr || tensor->count() != size || find(name + ".bias") != nullptr) {
        failWithout(name + ".weight", {size});
    }
    Norm result{tensor, floatsOf(*tensor), config_.family().normsAddOne && !isGguf_ ? 1.0F : 0.0F,
                static_cast<float>(config_.number("rms_norm_eps"))};
    std::ranges::for_each(result.gains, [&](float& gain) { gain += result.offset; });
    return result;
}

Attention Decoder::attention(std::uint32_t index, std::size_t longest) const {
    const DecoderFamily& family = config_.family();
    // Mistral, Mixtral and Phi-3 slide in every layer, but not in llama.cpp.
    const bool slidesEverywhere = !isGguf_ && (config_["model_type"] == "mistral" ||
                                               config_["model_type"] == "mixtral" || config_["model_type"] == "phi3");
    const bool slides = config_.size("sliding_window") > 0 &&
                        (family.fullAttentionEvery == 0 ? slidesEverywhere : !config_.hasFullAttention(index));
    Attention result{.heads = config_.size("num_attention_heads"),
                     .keyHeads = config_.size("num_key_value_heads"),
                     .headSize = config_.headSize(),
                     .window = slides ? config_.size("sliding_window") : SIZE_MAX,
                     .scale = static_cast<float>(
                         1 / std::sqrt(family.isGemma ? config_.number("query_pre_attn_scalar") : config_.headSize())),
                     .softCap = family.isGemma ? static_cast<float>(config_.number("attn_logit_softcapping")) : 0,
                     .rope = ropeOf(config_, slides && config_["rope_local_base_freq"].is_number(), longest)};
    const std::optional<MappedName> query = toHubName(family, "blk.0.attn_q.weight");
    result.rope.arePairsAdjacent = isGguf_ && query && query->row->change == Change::RopePairs;
    return result;
}

Mlp Decoder::mlp(const std::string& block, std::string_view suffix, std::size_t size) const {
    const auto name = [&](std::string_view part) { return fmt::format("{}ffn_{}{}", block, part, suffix); };
    const Linear down = linear(name("down"), width(), size);
    if (toHubName(config_.family(), gguf::stackedName(name("gate")))) {
        return {linear(name("gate"), size, width()), linear(name("up"), size, width()), down};
    }
    const Linear both = linear(name("up"), 2 * size, width());
    return {rowsOf(both, 0, size), rowsOf(both, size, size), down};
}

void Decoder::addExperts(const std::string& block, DecoderLayer& layer) const {
    const std::size_t count = config_.size("num_experts");
    const std::size_t size =
        config_.size(config_.size("moe_intermediate_size") > 0 ? "moe_intermediate_size" : "intermediate_size");
    layer.router = linear(block + "ffn_gate_inp", count, width());
    layer.expertsUsed = std::clamp<std::size_t>(config_.size("num_experts_per_tok"), 1, count);
    layer.normalizesRoutes = config_["norm_topk_prob"] == true;
    const bool areStacked = find(block + "ffn_down_exps.weight") != nullptr;
    const bool areFused = find(block + "ffn_up_exps.weight") == nullptr;
    for (std::size_t expert = 0; expert < count; ++expert) {
        if (!areStacked) {
            layer.experts.push_back(mlp(block, gguf::expertName("_exps.weight", expert), size));
            continue;
        }
        const std::size_t stride = areFused ? 2 * size : size;
        const Linear gates = linear(block + "ffn_gate_exps", count * stride, width());
        const Linear ups =
            areFused ? rowsOf(gates, size, gates.rows - size) : linear(block + "ffn_up_exps", count * size, width());
        layer.experts.push_back(
            {rowsOf(gates, expert * stride, size), rowsOf(ups, expert * stride, size),
             rowsOf(linear(block + "ffn_down_exps", count * width(), size), expert * width(), width())});
    }
    if (const std::size_t shared = config_.size("shared_expert_intermediate_size"); shared > 0) {
        layer.dense = mlp(block, "_shexp", shared);
        layer.sharedGate = linear(block + "ffn_gate_inp_shexp", 1, width());
    }
}

DecoderLayer Decoder::layer(std::uint32_t index, std::size_t longest) const {
    const std::string block = fmt::format("blk.{}.", index);
    DecoderLayer layer{.attentionNorm = norm(block + "attn_norm", width()), .attention = attention(index, longest)};
    const std::size_t headSize = layer.attention.headSize;
    const std::size_t queries = layer.attention.heads * headSize;
    const std::size_t keys = layer.attention.keyHeads * headSize;
    const Linear fused =
        find(block + "attn_qkv.weight") ? linear(block + "attn_qkv", queries + 2 * keys, width()) : Linear();
    layer.query = fused.tensor ? rowsOf(fused, 0, queries) : linear(block + "attn_q", queries, width());
    layer.key = fused.tensor ? rowsOf(fused, queries, keys) : linear(block + "attn_k", keys, width());
    layer.value = fused.tensor ? rowsOf(fused, queries + keys, keys) : linear(block + "attn_v", keys, width());
    layer.queryNorm = norm(block + "attn_q_norm", headSize, true);
    layer.keyNorm = norm(block + "attn_k_norm", headSize, true);
    layer.output = linear(block + "attn_output", width(), queries);
    layer.postAttentionNorm = norm(block + "post_attention_norm", width(), true);
    layer.mlpNorm = norm(block + "ffn_norm", width());
    layer.postMlpNorm = norm(block + "post_ffw_norm", width(), true);
    layer.activation = config_.family().isGemma ? kernels::Activation::Gelu : kernels::Activation::Silu;
    if (config_.size("num_experts") > 0) {
        addExperts(block, layer);
    } else {
        layer.dense = mlp(block, "", config_.size("intermediate_size"));
    }
    return layer;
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
