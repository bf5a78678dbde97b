#pragma once

#include "core/run/decoder.h"
#include "core/run/head_feedback.h"
#include "core/run/operations.h"

namespace ingot {

/// What one MLP saw.
struct MlpTrace {
    const Mlp* mlp = nullptr;
    std::vector<std::uint32_t> tokens; ///< For an expert: the rows that were routed to it.
    std::vector<float> shares;         ///< What its output is multiplied by, for each of those; empty for one.
    Matrix routed;                     ///< Those rows of the input.
    Matrix hidden;
    Matrix gate; ///< For gradients only, as is `up`.
    Matrix up;
};

/// What a layer's Linear layers were given.
struct LayerTrace {
    bool isForGradients = false; ///< It also keeps what the backward pass needs.
    bool isForTuning = false;    ///< It also has the curvatures.
    HeadCurvatures curvatures;
    Matrix attentionInput;
    Matrix attended;
    Matrix mlpInput;
    std::vector<MlpTrace> mlps;
    Matrix embeddingGateInput; ///< If the layer has an embedding of its own, as is `gatedEmbedding`.
    Matrix gatedEmbedding;

    Matrix rawQueries; ///< Before their norm, as are the keys.
    Matrix rawKeys;
    AttentionInputs rotated;
    Matrix attentionOutput;
    Matrix middle; ///< The residual stream between the two sublayers.
    Matrix mlpOutput;
};

/// Some tokens on their way through a model.
struct Stream {
    Matrix residual;
    std::span<const std::uint32_t> tokens;
    Matrix embedded; ///< As it entered the first layer, if layers read that.
    std::array<AttentionInputs, 2>
        lent; ///< The last keys and values of a full and of a sliding layer, if layers share them.
};

/// The tokens must outlive the stream. Throws Error.
Stream embed(const Decoder& decoder, std::span<const std::uint32_t> tokens);
void runLayer(const DecoderLayer& layer, Stream& stream, LayerTrace* trace = nullptr);

/// The logits of the tokens whose rows of the head are `weights`.
Matrix logitsOf(const Matrix& hidden, const Matrix& weights, float cap);
/// How many tokens of the vocabulary to take at once.
inline constexpr std::size_t logitsAtOnce = 2048;

} // namespace ingot
