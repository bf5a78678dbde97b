#include "core/convert/demo_model.h"

#include "core/convert/publication.h"
#include "core/formats/safetensors/header.h"
#include "core/io/text.h"
#include "core/quant/cast.h"
#include "core/run/texts.h"
#include "core/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

namespace ingot {
namespace {

constexpr std::uint64_t width = 256;
constexpr std::uint64_t keyWidth = 128;
constexpr std::uint64_t innerWidth = 768;
constexpr std::uint64_t vocabulary = 2048;
constexpr int layerCount = 6;

constexpr std::uint64_t firstReserved = vocabulary - 32; ///< Tokens from here on are untrained.
constexpr std::uint64_t updateRank = 16;

/// A token for each byte, two for the ends of a text, words, and some that are held in reserve.
Vocabulary makeVocabulary() {
    Vocabulary made{.preTokenizer = "gpt-2",
                    .merges = {"Ġ t"},
                    .specialIds = {{"bos", 257}, {"eos", 258}},
                    .chatTemplates = {{"default", "{% for message in messages %}\n"
                                                  "<|start|>{{ message.role }}: {{ message.content }}<|end|>\n"
                                                  "{% endfor %}"}}};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        made.set(byte, letterOfByte(static_cast<std::uint8_t>(byte)), TokenType::Normal);
    }
    made.set(256, "Ġt", TokenType::Normal);
    made.set(257, "<|start|>", TokenType::Control);
    made.set(258, "<|end|>", TokenType::Control);
    std::set<std::string> known(made.tokens.begin(), made.tokens.end());
    for (const std::string space : {"Ġ", ""}) {
        for (const std::string_view word : split(calibrationText, " \n.,")) {
            const bool isWord = std::ranges::all_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
            if (std::string token = space + std::string(word);
                isWord && !word.empty() && made.tokens.size() < firstReserved && known.insert(token).second) {
                made.set(made.tokens.size(), std::move(token), TokenType::Normal);
            }
        }
    }
    for (std::uint64_t id = firstReserved; id < vocabulary; ++id) {
        made.set(id, fmt::format("<|reserved_{}|>", id - firstReserved), TokenType::Control);
    }
    return made;
}

class DemoMaker {
public:
    explicit DemoMaker(DemoModel kind) : kind_(kind) {}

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
        if (rows == vocabulary) {
            std::ranges::for_each(std::span(values).subspan(firstReserved * cols), [](float& value) { value /= 50; });
        } else if (kind_ == DemoModel::FineTuned && name.find("self_attn") != std::string::npos) {
            addUpdate(values, cols, deviation * 0.01F * (4 + static_cast<float>(tensors_.size()) / 9));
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

    /// Of low rank, as a merged LoRA's is. It draws other numbers than the weights do, so that those stay the same.
    void addUpdate(std::span<float> values, std::uint64_t cols, float deviation) {
        std::normal_distribution<float> normal(0, std::sqrt(deviation / 4));
        std::vector<float> down(cols);
        for (std::uint64_t term = 0; term < updateRank; ++term) {
            std::ranges::generate(down, [&] { return normal(updates_); });
            for (std::size_t start = 0; start < values.size(); start += cols) {
                const float up = normal(updates_);
                std::ranges::transform(down, values.subspan(start, cols), &values[start],
                                       [up](float factor, float value) { return value + up * factor; });
            }
        }
    }

    void add(std::string name, Shape shape, std::span<const float> values, DType dtype) {
        tensors_.push_back(castTensor(
            {.name = std::move(name), .shape = std::move(shape), .dtype = DType::F32, .bytes = Bytes::copyOf(values)},
            dtype));
    }

    DemoModel kind_;
    std::mt19937 updates_{11};
    std::mt19937 generator_{7};
    std::normal_distribution<float> normal_;
    std::vector<Tensor> tensors_;
};

} // namespace

void writeDemoModel(const fs::path& folder, DemoModel kind) {
    DemoMaker maker(kind);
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
    for (const auto& [name, content] : toTokenizerFiles(makeVocabulary())) {
        output.files.push_back({name, {content}, true});
    }
    output.files.push_back({"README.md", {Bytes::fromString("A made-up model to try Ingot on.\n")}, true});
    output.files.push_back({"trainer_state.json", {Bytes::fromString(R"({"global_step": 500})")}, true});
    publish(output, {folder, true});
}

} // namespace ingot
