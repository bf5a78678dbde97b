#include "core/passes/to_gguf.h"

#include "core/formats/gguf/container.h"
#include "core/formats/hub_cache.h"
#include "core/io/error.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "core/model/folder.h"
#include "core/model/name_index.h"
#include "core/model/typed_value.h"
#include "core/passes/gguf_changes.h"
#include "core/passes/gguf_parameters.h"
#include "core/passes/views.h"
#include "core/quant/cast.h"
#include "core/quant/quantize_blocks.h"
#include "core/tokenizer/vocabulary.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

class GgufAdapter {
public:
    explicit GgufAdapter(const Checkpoint& source)
        : source_(source), config_(*source.folder->components.front().config), family_(config_.family()),
          model_(std::make_shared<Checkpoint>(source)) {}

    std::shared_ptr<Checkpoint> adapt() && {
        for (const Tensor& tensor : source_.tensors) {
            adaptTensor(tensor);
        }
        const NameIndex names(model_->tensors);
        for (const std::size_t i : names.hidden()) {
            const std::string& name = model_->tensors[i].name;
            if (model_->tensors[i].notes().leftOut.empty() &&
                model_->tensors[*names.find(name)].notes().leftOut.empty()) {
                fail("two of its tensors would both be {}", name);
            }
        }
        requireLayers();
        tieOutput();
        addRopeTensors();

        const fs::path path = normalPath(source_.isFolder ? source_.path / "" : source_.path).parent_path();
        model_->metadata = {{std::string(gguf::architectureKey), std::string(family_.architecture)},
                            {"general.type", "model"},
                            {"general.name", cachedModelName(path).value_or(path.filename().string())}};
        setNumber(*model_, "general.quantization_version", 2);
        declareParameters(config_, *model_);
        addNotices();
        return std::move(model_);
    }

    [[nodiscard]] const DecoderConfig& config() const { return config_; }

private:
    void adaptTensor(const Tensor& tensor) {
        const std::optional<MappedName> mapped = toGgufName(family_, tensor.name);
        const std::string_view unused = whyNotForGguf(tensor.name);
        if (!tensor.notes().leftOut.empty() || !tensor.notes().damage.empty()) {
            return;
        }
        if (!unused.empty()) {
            model_->tensors[tensor.id].editNotes().leftOut = unused;
            return;
        }
        if (!mapped || !tensor.isReadable() || !info(tensor.valueType()).isFloat() || tensor.notes().foreignLayout) {
            model_->tensors[tensor.id].editNotes().pinned =
                fmt::format("{}a {} model", unknownToFamily, family_.architecture);
            return;
        }
        std::vector<Tensor> parts = applyChange(mapped->row->change, tensor, config_);
        parts.front().name = mapped->expert ? gguf::expertName(mapped->name, *mapped->expert) : mapped->name;
        if (parts.size() > 1) {
            parts.back().name = mapped->second;
        }
        for (Tensor& part : parts) {
            part = finish(std::move(part), tensor);
            kinds_.insert(std::string(gguf::stackedName(part.name)));
        }
        model_->tensors[tensor.id] = std::move(parts.front());
        if (parts.size() > 1) {
            appendTensor(model_->tensors, std::move(parts.back()), tensor.id);
        }
    }

    [[nodiscard]] Tensor finish(Tensor tensor, const Tensor& original) const {
        if (!tensor.notes().pinned.empty()) {
            tensor.editNotes().pinned.clear();
        }
        if (isOffsetNorm(family_, tensor.name)) {
            tensor = mapValues(tensor, [](float gain) { return gain + 1; });
            tensor.editNotes().adjustment = "1 is added to each value, as llama.cpp expects";
        }
        // llama.cpp cannot be told how Gemma scales its queries, so the difference goes into their last weights.
        const double scalar = config_.number("query_pre_attn_scalar", config_.impliedQueryScalar());
        const bool hasHeadNorms = toHubName(family_, "blk.0.attn_q_norm.weight").has_value();
        if (family_.widthScaledAtLayers != 0 && scalar != config_.impliedQueryScalar() &&
            tensor.name.find(hasHeadNorms ? ".attn_q_norm." : ".attn_q.") != std::string::npos) {
            tensor = scaleAxes(tensor,
                               std::vector(tensor.count() / rowWidth(tensor.shape),
                                           static_cast<float>(std::sqrt(config_.impliedQueryScalar() / scalar))),
                               {}, DType::F32);
            tensor.editNotes().adjustment = "scaled by query_pre_attn_scalar, which GGUF has no key for";
        }
        if (staysF32(tensor.name, tensor.shape)) {
            return tensor.quantized || tensor.dtype != DType::F32 ? castTensor(tensor, DType::F32) : tensor;
        }
        // These values lie on the grid of ggml's type, so they are only repacked.
        const blocks::Codec* same =
            original.quantized && original.quantized->scheme == "mxfp4" ? blocks::findCodec("mxfp4") : nullptr;
        return same != nullptr && tensor.shape.back() % same->blockSize == 0 ? quantizeToBlocks(tensor, *same) : tensor;
    }

    /// A file that lacks a tensor would not load, and one with a config of another size would talk nonsense.
    void requireLayers() const {
        const Tensor* embedding = model_->find("token_embd.weight");
        if (embedding == nullptr ||
            embedding->shape != Shape{config_.size("vocab_size"), config_.size("hidden_size")}) {
            fail("it has no embedding of the {} x {} that its config.json gives", config_.size("vocab_size"),
                 config_.size("hidden_size"));
        }
        for (const std::string name : {"output_norm.weight", "blk.0.attn_norm.weight", "blk.0.ffn_down.weight"}) {
            const bool hasExperts = name.starts_with("blk.0.ffn") && kinds_.contains("blk.0.ffn_down_exps.weight");
            if (const auto own = toHubName(family_, name); own && !kinds_.contains(name) && !hasExperts) {
                fail("it lacks {}", own->name);
            }
        }
        const bool areAlike = config_.size("linear_num_value_heads") == 0 && !config_["global_head_dim"].is_number();
        for (const std::string& name : kinds_) {
            const std::vector<std::string_view> words = split(name, ".");
            if (words.front() != "blk") {
                continue;
            }
            if (std::stoul(std::string(words[1])) >= config_.layers()) {
                fail("it has a layer {}, and its config.json gives {} layers", words[1], config_.layers());
            }
            const std::string_view kind = std::string_view(name).substr(words[0].size() + words[1].size() + 2);
            for (std::uint32_t layer = 0; layer < config_.layers() && (areAlike || kind == "attn_norm.weight");
                 ++layer) {
                if (const std::string wanted = fmt::format("blk.{}.{}", layer, kind); !kinds_.contains(wanted)) {
                    fail("it lacks {}", toHubName(family_, wanted)->name);
                }
            }
        }
    }

    void tieOutput() {
        const auto output = std::ranges::find(model_->tensors, "output.weight", &Tensor::name);
        const bool isTied = config_["tie_word_embeddings"] == true;
        if (output != model_->tensors.end() && family_.isAlwaysTied) {
            if (!isTied) {
                fail("it has an output head of its own, and llama.cpp always ties a {} model's", family_.architecture);
            }
            output->editNotes().leftOut = "tied to the embedding";
        } else if (output == model_->tensors.end() && !isTied && !family_.isEncoder) {
            fail("it has no lm_head.weight, and its config.json does not tie that to the embedding");
        } else if (output == model_->tensors.end() && family_.needsOutput) {
            Tensor copy = *model_->find("token_embd.weight");
            copy.name = "output.weight";
            appendTensor(model_->tensors, copy, copy.id);
        }
    }

    void addRopeTensors() {
        const auto add = [&](const char* name, const std::vector<float>& divisors) {
            if (!divisors.empty()) {
                appendTensor(model_->tensors,
                             {.name = name,
                              .shape = {divisors.size()},
                              .dtype = DType::F32,
                              .bytes = Bytes::copyOf<float>(divisors)},
                             std::nullopt);
            }
        };
        const std::string type = config_.ropeType();
        if (std::ranges::count(family_.ropesAsTensors, type) == 0 && !config_.ropeDivisors().empty()) {
            fail("llama.cpp has no rope of type {} for a {} model", type, family_.architecture);
        }
        if (type == "longrope") {
            add("rope_factors_long.weight", config_.ropeDivisors("long_factor"));
            add("rope_factors_short.weight", config_.ropeDivisors());
        } else {
            add("rope_freqs.weight", config_.ropeDivisors());
        }
    }

    void addNotices() {
        if (source_.folder->components.front().config->contains("text_config")) {
            model_->notices.emplace_back("The GGUF holds the text model only, so it takes no images or sound.");
        }
        if (config_.ropeType() == "yarn" && member(config_["rope_scaling"], "truncate") == false) {
            model_->notices.emplace_back("llama.cpp always rounds where YaRN's blend begins and ends, and this model "
                                         "does not, so any GGUF of it answers a little differently.");
        }
        const std::uint32_t window = config_.size("sliding_window");
        if (family_.fullAttentionEvery == 0 && config_["use_sliding_window"] != false && window > 0 &&
            window + 1 < config_.size("max_position_embeddings")) {
            model_->notices.push_back(fmt::format(
                "llama.cpp has no sliding window for this family, so it answers differently past {} tokens.", window));
        }
    }

    const Checkpoint& source_;
    DecoderConfig config_;
    const DecoderFamily& family_;
    std::shared_ptr<Checkpoint> model_;
    std::set<std::string> kinds_; ///< The GGUF names that there are.
};

/// How sentence-transformers makes one vector of a text.
void declarePooling(Companions& files, Checkpoint& gguf) {
    for (const Json& module : files.json("modules.json")) {
        if (textOf(module, "type").ends_with("Pooling")) {
            const std::string name = textOf(module, "path") + "/config.json";
            resolveInside(files.folder(), name);
            const Json pooling = files.json(name);
            constexpr auto modes = std::to_array<std::array<const char*, 2>>({{"mean", "pooling_mode_mean_tokens"},
                                                                              {"cls", "pooling_mode_cls_token"},
                                                                              {"lasttoken", "pooling_mode_lasttoken"}});
            const auto* mode = std::ranges::find_if(modes, [&](const auto& names) {
                return member(pooling, "pooling_mode") == names[0] || member(pooling, names[1]) == Json(true);
            });
            if (mode == modes.end()) {
                fail("{}: names no pooling that llama.cpp has, which are the mean, the first token and the last",
                     (files.folder() / name).string());
            }
            setNumber(gguf, gguf::architectureOf(gguf) + ".pooling_type",
                      static_cast<std::uint32_t>(mode - modes.begin()) + 1);
        } else if (textOf(module, "type").ends_with("Dense")) {
            fail("{}: has a Dense module after the model, which llama.cpp would not run", files.folder().string());
        }
    }
}

} // namespace

CheckpointPtr toGguf(const Checkpoint& source) {
    std::shared_ptr<Checkpoint> model;
    Json config;
    bool ranksMerges = false;
    Companions files(source);
    if (source.folder->components.front().config->empty()) {
        // If it is there but broken, this says how.
        files.json("config.json");
    }
    try {
        GgufAdapter adapter(source);
        config = adapter.config().json();
        ranksMerges = adapter.config().family().ranksMerges;
        model = std::move(adapter).adapt();
    } catch (const Error& error) {
        fail("{}: cannot become a GGUF for llama.cpp: {}", source.path.string(), error.what());
    }
    Vocabulary vocabulary = readVocabulary(files, config, model->find("token_embd.weight")->shape.front());
    if (ranksMerges && vocabulary.model == TokenModel::SentencePiece && !vocabulary.merges.empty()) {
        vocabulary.model = TokenModel::RankedPieces;
    }
    declareVocabulary(vocabulary, *model);
    declarePooling(files, *model);
    model->files.insert(model->files.end(), files.files().begin(), files.files().end());
    return model;
}

} // namespace ingot
