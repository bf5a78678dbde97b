#pragma once

#include "core/family/decoder_config.h"
#include "core/run/decoder_layer.h"
#include "core/tokenizer/vocabulary.h"

#include <deque>

namespace ingot {

/// A checkpoint as a language model that can be run, whether it has transformers' names and layout or GGUF's.
/// It holds no weights. Whatever finds a tensor missing, or of another shape, throws Error.
class Decoder {
public:
    /// Throws Error if Ingot cannot run it.
    explicit Decoder(CheckpointPtr model, Precision precision = Precision::Full);
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;

    [[nodiscard]] const DecoderConfig& config() const { return config_; }
    [[nodiscard]] bool isGguf() const { return isGguf_; }
    [[nodiscard]] std::size_t width() const { return config_.size("hidden_size"); }
    /// `longest` is the number of tokens in the longest window, on which some ropes depend.
    [[nodiscard]] DecoderLayer layer(std::uint32_t index, std::size_t longest) const;
    [[nodiscard]] Linear embedding() const;
    [[nodiscard]] float embeddingScale() const;
    [[nodiscard]] Norm finalNorm() const;
    [[nodiscard]] Linear head() const;
    [[nodiscard]] float logitCap() const { return static_cast<float>(config_.number("final_logit_softcapping")); }
    [[nodiscard]] Vocabulary vocabulary() const;

    /// These go by GGUF's names. Null if there is none.
    [[nodiscard]] const Tensor* find(const std::string& name) const;
    /// Whether the family has a weight of this name.
    [[nodiscard]] bool expects(const std::string& name) const;
    [[nodiscard]] Linear linear(const std::string& name, std::size_t rows, std::size_t cols) const;
    [[nodiscard]] Norm norm(const std::string& name, std::size_t size) const;
    [[nodiscard]] std::vector<float> numbers(const std::string& name, std::size_t count) const;

private:
    [[noreturn]] void failWithout(const std::string& name, const Shape& shape) const;

    CheckpointPtr model_;
    Precision precision_;
    bool isGguf_;
    DecoderConfig config_;
    std::map<std::string, const Tensor*> tensors_; ///< By their GGUF names.
    std::deque<Tensor> views_;                     ///< Of weights that transformers stores inputs first.
};

/// Why Ingot cannot run the model; empty if it can.
std::string whyNotRunnable(const CheckpointPtr& model);

} // namespace ingot
