#include "core/convert/sample.h"

#include "core/convert/publication.h"
#include "core/formats/safetensors/header.h"
#include "core/quant/cast.h"
#include "core/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot {
namespace {

constexpr std::uint64_t width = 256;
constexpr std::uint64_t keyWidth = 128;
constexpr std::uint64_t innerWidth = 768;
constexpr std::uint64_t vocabulary = 2048;
constexpr int layerCount = 6;

/// A token for each byte, and two for the ends of a text.
Vocabulary byteVocabulary() {
    Vocabulary bytes{.preTokenizer = "gpt-2", .merges = {"Ġ t"}, .specialIds = {{"bos", 257}, {"eos", 258}}};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        bytes.set(byte, letterOfByte(static_cast<std::uint8_t>(byte)), TokenType::Normal);
    }
    bytes.set(256, "Ġt", TokenType::Normal);
    bytes.set(257, "<|start|>", TokenType::Control);
    bytes.set(258, "<|end|>", TokenType::Control);
    return bytes;
}

class SampleMaker {
public:
    /// Rows and columns differ in gain, and a few input channels are far louder than the rest, as in trained models.
    void addMatrix(std::string name, std::uint64_t rows, std::uint64_t cols, float deviation, float outlierGain) {
        std::vector<float> columnGains(cols);
        for (std::uint64_t col = 0; col < cols; ++col) {
            columnGains[col] = std::exp(0.2F * normal()) * (col % 97 == 41 ? outlierGain : 1);
        }
        std::vector<float> values;
        for (std::uint64_t row = 0; row < rows; ++row) {
            const float rowGain =
                deviation * std::exp(0.15F * normal() + 0.3F * std::cos(static_cast<float>(row % 64) / 10));
            std::ranges::transform(columnGains, std::back_inserter(values),
                                   [&](float gain) { return rowGain * gain * normal(); });
        }
        add(std::move(name), {rows, cols}, values, DType::BF16);
    }

    void addNorm(std::string name, float mean) {
        std::vector<float> values(width);
        std::ranges::generate(values, [&] { return mean * std::exp(0.1F * normal()); });
        add(std::move(name), {width}, values, DType::F32);
    }

    [[nodiscard]] std::vector<Bytes> file() const {
        std::vector<const Tensor*> stored;
        std::ranges::transform(tensors_, std::back_inserter(stored), [](const Tensor& tensor) { return &tensor; });
        return safetensors::layOutFile(
            stored, {{"format", "pt"},
                     {"about", R"({"what": "A made-up model to try Ingot on", "weights": "random", "layers": 6})"}});
    }

private:
    float normal() { return normal_(generator_); }

    void add(std::string name, Shape shape, std::span<const float> values, DType dtype) {
        tensors_.push_back(castTensor(
            {.name = std::move(name), .shape = std::move(shape), .dtype = DType::F32, .bytes = Bytes::copyOf(values)},
            dtype));
    }

    std::mt19937 generator_{7};
    std::normal_distribution<float> normal_;
    std::vector<Tensor> tensors_;
};

} // namespace

void writeSample(const fs::path& folder) {
    SampleMaker maker;
    maker.addMatrix("model.embed_tokens.weight", vocabulary, width, 0.04F, 2);
    for (int layer = 0; layer < layerCount; ++layer) {
        const auto name = [&](std::string_view part) { return fmt::format("model.layers.{}.{}.weight", layer, part); };
        const float depth = 1 + 0.12F * static_cast<float>(layer);
        maker.addNorm(name("input_layernorm"), 0.3F * depth);
        maker.addNorm(name("post_attention_layernorm"), 0.25F * depth);
        maker.addMatrix(name("self_attn.q_proj"), width, width, 0.03F, layer == 0 ? 8 : 3);
        maker.addMatrix(name("self_attn.k_proj"), keyWidth, width, 0.035F, layer == 0 ? 8 : 3);
        maker.addMatrix(name("self_attn.v_proj"), keyWidth, width, 0.012F * depth, 1);
        maker.addMatrix(name("self_attn.o_proj"), width, width, 0.015F * depth, 1);
        maker.addMatrix(name("mlp.gate_proj"), innerWidth, width, 0.022F, 2);
        maker.addMatrix(name("mlp.up_proj"), innerWidth, width, 0.02F, 1.5F);
        maker.addMatrix(name("mlp.down_proj"), width, innerWidth, 0.02F, layer == 4 ? 25 : 1.5F);
    }
    maker.addNorm("model.norm.weight", 1.8F);
    const std::string config = fmt::format(R"({{
  "architectures": ["LlamaForCausalLM"],
  "model_type": "llama",
  "dtype": "bfloat16",
  "hidden_size": {},
  "intermediate_size": {},
  "max_position_embeddings": 8192,
  "num_attention_heads": 4,
  "num_hidden_layers": {},
  "num_key_value_heads": 2,
  "tie_word_embeddings": true,
  "vocab_size": {}
}}
)",
                                           width, innerWidth, layerCount, vocabulary);
    Output output{.isFolder = true,
                  .files = {{"model.safetensors", maker.file()}, {"config.json", {Bytes::fromString(config)}}}};
    for (const auto& [name, content] : toTokenizerFiles(byteVocabulary())) {
        output.files.push_back({name, {content}, true});
    }
    publish(output, {folder, true});
}

} // namespace ingot
