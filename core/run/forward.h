#pragma once

#include "core/run/attention.h"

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
    Matrix attentionInput;
    Matrix attended;
    Matrix mlpInput;
    std::vector<MlpTrace> mlps;

    Matrix rawQueries; ///< Before their norm, as are the keys.
    Matrix rawKeys;
    AttentionInputs rotated;
    Matrix attentionOutput;
    Matrix middle; ///< The residual stream between the two sublayers.
    Matrix mlpOutput;
};

Matrix embed(const Decoder& decoder, std::span<const std::uint32_t> tokens);
/// Normalizes each row, or each run of it that is as long as the gains. A missing norm changes nothing.
void normalize(const Norm& norm, const Matrix& x);
/// Takes the residual stream through one layer.
void runLayer(const DecoderLayer& layer, const Matrix& stream, LayerTrace* trace = nullptr);

/// The logits of the tokens whose rows of the head are `weights`.
Matrix logitsOf(const Matrix& hidden, const Matrix& weights, float cap);
/// How many tokens of the vocabulary to take at once.
inline constexpr std::size_t logitsAtOnce = 2048;

} // namespace ingot
