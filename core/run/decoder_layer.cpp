#include "core/run/decoder_layer.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/rope.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Puts a layer together from the tensors that its family has.
class LayerReader {
public:
    LayerReader(const Decoder& decoder, std::uint32_t index, std::size_t longest)
        : decoder_(decoder), config_(decoder.config()), index_(index), longest_(longest), width_(decoder.width()),
          block_(fmt::format("blk.{}.", index)) {}

    [[nodiscard]] DecoderLayer read() const {
        // Where a layer has only two norms, llama.cpp may call the MLP's the one after attention.
        const bool hasMlpNorm = expects("ffn_norm");
        DecoderLayer layer{.attentionNorm = norm("attn_norm", width_),
                           .postAttentionNorm = hasMlpNorm ? normIfAny("post_attention_norm", width_) : Norm(),
                           .mlpNorm = norm(hasMlpNorm ? "ffn_norm" : "post_attention_norm", width_),
                           .activation = activation(),
                           .postMlpNorm = normIfAny("post_ffw_norm", width_)};
        if (expects("ssm_out") && !config_.hasFullAttention(index_)) {
            layer.deltaNet = deltaNet();
        } else {
            layer.attention = attention();
        }
        if (config_.size("num_experts") > 0 && config_["enable_moe_block"] != false) {
            layer.experts = experts();
        }
        if (layer.experts.mlps.empty() || expects("ffn_down")) {
            layer.dense = mlp("");
        } else if (layer.experts.sharedGate.tensor) {
            layer.dense = mlp("_shexp");
        }
        if (expects("inp_gate") && config_.size("hidden_size_per_layer_input") > 0) {
            layer.embedding = embedding();
        }
        layer.outputScale =
            has("layer_output_scale") ? decoder_.numbers(block_ + "layer_output_scale.weight", 1).front() : 1;
        return layer;
    }

private:
    [[nodiscard]] bool has(const std::string& name) const {
        return decoder_.find(block_ + name + ".weight") != nullptr;
    }
    [[nodiscard]] bool expects(const std::string& name) const { return decoder_.expects(block_ + name); }
    [[nodiscard]] Linear linear(const std::string& name, std::size_t rows, std::size_t cols) const {
        return decoder_.linear(block_ + name, rows, cols);
    }
    [[nodiscard]] Norm norm(const std::string& name, std::size_t size) const {
        return decoder_.norm(block_ + name, size);
    }
    [[nodiscard]] Norm normIfAny(const std::string& name, std::size_t size) const {
        return expects(name) ? norm(name, size) : Norm();
    }
    [[nodiscard]] float epsilon() const { return static_cast<float>(config_.number("rms_norm_eps")); }

    [[nodiscard]] kernels::Activation activation() const {
        if (config_.family().clampsActivation) {
            return kernels::Activation::ClampedSilu;
        }
        return config_.family().isGemma || config_.family().hasLayerNorm ? kernels::Activation::Gelu
                                                                         : kernels::Activation::Silu;
    }

    [[nodiscard]] bool slides() const {
        const bool slidesEverywhere =
            !decoder_.isGguf() &&
            std::ranges::count(config_.family().alwaysSliding, textOf(config_.json(), "model_type")) > 0;
        return config_.size("sliding_window") > 0 &&
               (config_.family().fullAttentionEvery == 0 ? slidesEverywhere : !config_.hasFullAttention(index_));
    }

    [[nodiscard]] Attention attentionSizes() const {
        const DecoderFamily& family = config_.family();
        const bool isGlobal = !slides() && config_.size("global_head_dim") > 0;
        Attention result{.heads = config_.size("num_attention_heads"),
                         .keyHeads = config_.keyHeadsOf(index_),
                         .headSize = isGlobal ? config_.size("global_head_dim") : config_.headSize(),
                         .window = slides() ? config_.size("sliding_window") : SIZE_MAX,
                         .scale =
                             static_cast<float>(1 / std::sqrt(family.isGemma ? config_.number("query_pre_attn_scalar")
                                                                             : config_.headSize())),
                         .softCap = family.isGemma ? static_cast<float>(config_.number("attn_logit_softcapping")) : 0,
                         .isGated = family.gatesAttention,
                         .lendsKeys = config_.size("num_kv_shared_layers") > 0};
        if (result.heads % result.keyHeads != 0) {
            fail("the heads in the model's config do not divide evenly");
        }
        return result;
    }

    [[nodiscard]] Attention attention() const {
        Attention result = attentionSizes();
        const std::size_t queries = result.heads * result.headSize;
        const std::size_t keys = result.keyHeads * result.headSize;
        result.output = linear("attn_output", width_, queries);
        if (config_.hasRope(index_)) {
            result.rope =
                ropeOf(config_, result.headSize, slides() && config_["rope_local_base_freq"].is_number(), longest_);
        }
        result.sinks =
            expects("attn_sinks") ? decoder_.numbers(block_ + "attn_sinks.weight", result.heads) : std::vector<float>();
        if (!expects("attn_q")) {
            const Linear fused = linear("attn_qkv", queries + 2 * keys, width_);
            result.query = fused.rowRange(0, queries);
            result.key = fused.rowRange(queries, keys);
            result.value = fused.rowRange(queries + keys, keys);
            return result;
        }
        result.rope.arePairsAdjacent =
            decoder_.isGguf() &&
            toHubName(config_.family(), block_ + "attn_q.weight")->row->change == Change::RopePairs;
        result.query = linear("attn_q", result.isGated ? 2 * queries : queries, width_);
        result.queryNorm = normIfAny("attn_q_norm", result.headSize);
        if (index_ + config_.size("num_kv_shared_layers") < config_.layers()) {
            result.key = linear("attn_k", keys, width_);
            result.keyNorm = normIfAny("attn_k_norm", result.headSize);
            result.value = config_["attention_k_eq_v"] == true && !slides() ? Linear() : linear("attn_v", keys, width_);
            result.valueNorm = {.gains = std::vector<float>(config_.family().normsValues ? result.headSize : 0, 1),
                                .epsilon = epsilon()};
        }
        return result;
    }

    [[nodiscard]] DeltaNet deltaNet() const {
        const std::size_t heads = config_.size("linear_num_value_heads");
        const std::size_t values = heads * config_.size("linear_value_head_dim");
        const std::size_t keyHeads = config_.size("linear_num_key_heads");
        const std::size_t keySize = config_.size("linear_key_head_dim");
        if (keyHeads * keySize == 0 || heads % keyHeads != 0) {
            fail("the heads of linear attention in the model's config do not divide evenly");
        }
        DeltaNet net{.mixed = linear("attn_qkv", 2 * keyHeads * keySize + values, width_),
                     .gate = linear("attn_gate", values, width_),
                     .decay = linear("ssm_alpha", heads, width_),
                     .strength = linear("ssm_beta", heads, width_),
                     .output = linear("ssm_out", width_, values),
                     .norm = norm("ssm_norm", values / heads),
                     .decayRates = decoder_.numbers(block_ + "ssm_a", heads),
                     .decayBias = decoder_.numbers(block_ + "ssm_dt.bias", heads),
                     .keyHeads = keyHeads,
                     .keySize = keySize,
                     .areHeadsTiled = decoder_.isGguf()};
        net.convolution =
            decoder_.numbers(block_ + "ssm_conv1d.weight", net.mixed.rows * config_.size("linear_conv_kernel_dim"));
        for (float& rate : net.decayRates) {
            rate = decoder_.isGguf() ? rate : -std::exp(rate);
        }
        return net;
    }

    /// Its size is that of its last projection's input, or of the first expert's.
    [[nodiscard]] std::size_t sizeOf(const std::string& down) const {
        const Tensor* weight = decoder_.find(block_ + down);
        weight = weight ? weight : decoder_.find(block_ + down + ".weight");
        return weight != nullptr && !weight->shape.empty() ? weight->shape.back() : config_.size("intermediate_size");
    }

    [[nodiscard]] Mlp mlp(const std::string& suffix) const {
        const std::size_t size = sizeOf("ffn_down" + suffix);
        const Linear down = linear("ffn_down" + suffix, width_, size);
        if (!suffix.empty() || expects("ffn_gate")) {
            return {linear("ffn_gate" + suffix, size, width_), linear("ffn_up" + suffix, size, width_), down};
        }
        if (config_.family().hasLayerNorm) {
            return {{}, linear("ffn_up", size, width_), down};
        }
        const Linear both = linear("ffn_up", 2 * size, width_);
        return {both.rowRange(0, size), both.rowRange(size, size), down};
    }

    [[nodiscard]] std::vector<Mlp> stackedMlps(std::size_t count) const {
        const std::size_t size = sizeOf("ffn_down_exps");
        const bool areFused = !has("ffn_up_exps");
        const std::size_t stride = areFused ? 2 * size : size;
        const Linear gates =
            linear(has("ffn_gate_up_exps") ? "ffn_gate_up_exps" : "ffn_gate_exps", count * stride, width_);
        const Linear ups =
            areFused ? gates.rowRange(size, gates.rows - size) : linear("ffn_up_exps", count * size, width_);
        const Linear downs = linear("ffn_down_exps", count * width_, size);
        std::vector<Mlp> mlps;
        mlps.reserve(count);
        for (std::size_t expert = 0; expert < count; ++expert) {
            mlps.push_back({gates.rowRange(expert * stride, size), ups.rowRange(expert * stride, size),
                            downs.rowRange(expert * width_, width_)});
        }
        return mlps;
    }

    [[nodiscard]] Experts experts() const {
        const std::size_t count = config_.size("num_experts");
        Experts result{.router = linear("ffn_gate_inp", count, width_),
                       .used = std::clamp<std::size_t>(config_.size("num_experts_per_tok"), 1, count),
                       .normalizesShares = config_["norm_topk_prob"] == true};
        result.mlps = has("ffn_down_exps") ? stackedMlps(count) : std::vector<Mlp>();
        while (result.mlps.size() < count) {
            result.mlps.push_back(mlp(gguf::expertName("_exps.weight", result.mlps.size())));
        }
        if (expects("ffn_gate_inp_shexp")) {
            result.sharedGate = linear("ffn_gate_inp_shexp", 1, width_);
        }
        if (expects("pre_ffw_norm_2")) {
            result.routerNorm = {.gains = decoder_.numbers(block_ + "ffn_gate_inp.scale", width_),
                                 .epsilon = epsilon()};
            kernels::scale(1 / std::sqrt(static_cast<float>(width_)), result.routerNorm.gains);
            result.inputNorm = norm("pre_ffw_norm_2", width_);
            result.outputNorm = norm("post_ffw_norm_2", width_);
            result.denseOutputNorm = norm("post_ffw_norm_1", width_);
            result.scales = decoder_.numbers(block_ + "ffn_down_exps.scale", count);
        }
        return result;
    }

    [[nodiscard]] LayerEmbedding embedding() const {
        const std::size_t size = config_.size("hidden_size_per_layer_input");
        const std::size_t all = size * config_.layers();
        return {.table = decoder_.linear("per_layer_token_embd", config_.size("vocab_size"), all).tensor,
                .firstCol = index_ * size,
                .projection = decoder_.linear("per_layer_model_proj", all, width_).rowRange(index_ * size, size),
                .projectionNorm = decoder_.norm("per_layer_proj_norm", size),
                .gate = linear("inp_gate", size, width_),
                .output = linear("proj", width_, size),
                .outputNorm = norm("post_norm", width_)};
    }

    const Decoder& decoder_;
    const DecoderConfig& config_;
    std::uint32_t index_;
    std::size_t longest_;
    std::size_t width_;
    std::string block_;
};

} // namespace

Linear Linear::rowRange(std::size_t first, std::size_t count) const {
    const std::span part = bias.empty() ? std::span<const float>() : std::span(bias).subspan(first, count);
    return {tensor, firstRow + first, count, {part.begin(), part.end()}, precision};
}

DecoderLayer Decoder::layer(std::uint32_t index, std::size_t longest) const {
    return LayerReader(*this, index, longest).read();
}

} // namespace ingot
