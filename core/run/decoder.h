#pragma once

#include "core/family/decoder_config.h"
#include "core/kernels/activations.h"
#include "core/run/matrix.h"
#include "core/tokenizer/vocabulary.h"

namespace ingot {

/// A Linear layer: some rows of a tensor, since projections may be fused and experts stacked.
struct Linear {
    const Tensor* tensor = nullptr; ///< Null if the layer has no such part.
    std::uint64_t firstRow = 0;
    std::size_t rows = 0;
    std::vector<float> bias; ///< May be empty.

    [[nodiscard]] Matrix weights() const { return Matrix::ofRows(*tensor, firstRow, rows); }
};

/// An RMS norm.
struct Norm {
    const Tensor* tensor = nullptr; ///< Null if the layer has no such part.
    std::vector<float> gains;
    float offset = 0; ///< What was added to the tensor's values to give the gains.
    float epsilon = 0;
};

struct Mlp {
    Linear gate;
    Linear up;
    Linear down;
};

/// The angles that queries and keys are turned by.
struct Rope {
    std::vector<double> frequencies; ///< One for each pair of values that is turned.
    float gain = 1;
    bool arePairsAdjacent = false; ///< Otherwise they lie half of the turned values apart.
};

struct Attention {
    std::size_t heads = 0;
    std::size_t keyHeads = 0;
    std::size_t headSize = 0;
    std::size_t window = SIZE_MAX; ///< How many tokens each one sees, itself included.
    float scale = 1;
    float softCap = 0; ///< 0 for none.
    Rope rope;
};

struct DecoderLayer {
    Norm attentionNorm;
    Linear query;
    Linear key;
    Linear value;
    Norm queryNorm;
    Norm keyNorm;
    Attention attention;
    Linear output;
    Norm postAttentionNorm;

    Norm mlpNorm;
    kernels::Activation activation = kernels::Activation::Silu;
    std::optional<Mlp> dense; ///< Beside experts, the one that they share.
    Linear sharedGate;
    Linear router;
    std::vector<Mlp> experts;
    std::size_t expertsUsed = 0;
    bool normalizesRoutes = false;
    Norm postMlpNorm;
};

/// A checkpoint as a language model that can be run, whether it has transformers' names and layout or GGUF's.
/// It holds no weights but those of norms and biases.
class Decoder {
public:
    /// Throws Error if Ingot cannot run it.
    explicit Decoder(CheckpointPtr model);

    [[nodiscard]] const DecoderConfig& config() const { return config_; }
    [[nodiscard]] std::size_t width() const { return config_.size("hidden_size"); }
    /// These throw Error for a tensor that is missing or of another shape.
    /// `longest` is the number of tokens in the longest window, on which some ropes depend.
    [[nodiscard]] DecoderLayer layer(std::uint32_t index, std::size_t longest) const;
    [[nodiscard]] Linear embedding() const;
    [[nodiscard]] float embeddingScale() const;
    [[nodiscard]] Norm finalNorm() const;
    [[nodiscard]] Linear head() const;
    [[nodiscard]] float logitCap() const { return static_cast<float>(config_.number("final_logit_softcapping")); }
    [[nodiscard]] Vocabulary vocabulary() const;

private:
    [[nodiscard]] const Tensor* find(const std::string& name) const;
    [[nodiscard]] Linear linear(const std::string& name, std::size_t rows, std::size_t cols) const;
    [[nodiscard]] Norm norm(const std::string& name, std::size_t size, bool isOptional = false) const;
    [[nodiscard]] Attention attention(std::uint32_t index, std::size_t longest) const;
    [[nodiscard]] Mlp mlp(const std::string& block, std::string_view suffix, std::size_t size) const;
    void addExperts(const std::string& block, DecoderLayer& layer) const;
    [[noreturn]] void failWithout(const std::string& name, const Shape& shape) const;

    CheckpointPtr model_;
    bool isGguf_;
    DecoderConfig config_;
    std::map<std::string, const Tensor*> tensors_; ///< By their GGUF names.
};

/// Why Ingot cannot run the model; empty if it can.
std::string whyNotRunnable(const CheckpointPtr& model);

} // namespace ingot
