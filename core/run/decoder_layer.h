#pragma once

#include "core/kernels/activations.h"
#include "core/run/matrix.h"

namespace ingot {

/// How a model's Linear layers multiply: in f32, or by rough_products.h.
enum class Precision : std::uint8_t { Full, Rough };

/// A Linear layer: some rows of a tensor, since projections may be fused and experts stacked.
struct Linear {
    const Tensor* tensor = nullptr;
    std::uint64_t firstRow = 0;
    std::size_t rows = 0;
    std::vector<float> bias; ///< May be empty.
    Precision precision = Precision::Full;

    [[nodiscard]] Matrix weights() const { return Matrix::ofRows(*tensor, firstRow, rows); }
    [[nodiscard]] Linear rowRange(std::size_t first, std::size_t count) const;
};

/// An RMS norm or, with a bias, a layer norm.
struct Norm {
    const Tensor* tensor = nullptr; ///< Null also for a norm that has no weights, whose gains are ones.
    std::vector<float> gains;
    float offset = 0; ///< What was added to the tensor's values to give the gains.
    float epsilon = 0;
    std::vector<float> bias;
};

/// The angles that queries and keys are turned by.
struct Rope {
    std::vector<double> frequencies; ///< One for each pair of values that is turned.
    float gain = 1;
    bool arePairsAdjacent = false; ///< Otherwise they lie half of the turned values apart.
};

struct Attention {
    Linear query;
    Linear key;   ///< Missing where the last layer of this kind that has keys and values lends its own.
    Linear value; ///< Missing too where the keys serve as values.
    Linear output;
    Norm queryNorm;
    Norm keyNorm;
    Norm valueNorm;
    std::size_t heads = 0;
    std::size_t keyHeads = 0;
    std::size_t headSize = 0;
    std::size_t window = SIZE_MAX; ///< How many tokens each one sees, itself included.
    float scale = 1;
    float softCap = 0; ///< 0 for none.
    Rope rope;
    std::vector<float> sinks; ///< For each head, the score of attending to nothing.
    bool isGated = false;     ///< Each head's queries are followed by as many gates for its result.
    bool lendsKeys = false;
};

/// Qwen 3.5's linear attention: a gated delta rule.
struct DeltaNet {
    Linear mixed; ///< Queries, keys and values.
    Linear gate;
    Linear decay;
    Linear strength;
    Linear output;
    Norm norm;
    std::vector<float> convolution; ///< For each channel, its taps, oldest first.
    std::vector<float> decayRates;  ///< For each value head, as is the bias.
    std::vector<float> decayBias;
    std::size_t keyHeads = 0;
    std::size_t keySize = 0;
    bool areHeadsTiled = false; ///< Otherwise the value heads of one key head are neighbours.
};

struct Mlp {
    Linear gate; ///< Without it, the activation is of `up`.
    Linear up;
    Linear down;
};

struct Experts {
    Linear router;
    std::vector<Mlp> mlps;
    std::size_t used = 0;
    bool normalizesShares = false;
    Linear sharedGate; ///< Of the dense MLP beside them.
    /// In Gemma 4 the router and the experts each have a norm of the stream, and each of the two results has one.
    Norm routerNorm;
    Norm inputNorm;
    Norm outputNorm;
    Norm denseOutputNorm;
    std::vector<float> scales; ///< For each expert's share.
};

/// Gemma 4 gives each layer an embedding of its own.
struct LayerEmbedding {
    const Tensor* table = nullptr;
    std::size_t firstCol = 0;
    Linear projection; ///< Of the model's embedding.
    Norm projectionNorm;
    Linear gate;
    Linear output;
    Norm outputNorm;
};

/// A part that a layer lacks has no tensor, or no gains.
struct DecoderLayer {
    Norm attentionNorm;
    Attention attention;
    std::optional<DeltaNet> deltaNet; ///< In place of the attention.
    Norm postAttentionNorm;

    Norm mlpNorm;
    kernels::Activation activation = kernels::Activation::Silu;
    std::optional<Mlp> dense;
    Experts experts;
    Norm postMlpNorm;

    LayerEmbedding embedding;
    float outputScale = 1;
};

} // namespace ingot
