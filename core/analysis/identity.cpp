#include "core/analysis/identity.h"

#include "core/analysis/token_rows.h"
#include "core/family/image_models.h"
#include "core/family/roles.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/folder.h"
#include "core/model/typed_value.h"
#include "core/passes/take_weights.h"
#include "core/targets/comfyui.h"
#include "core/targets/registry.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

struct Figure {
    std::uint64_t Identity::* field;
    std::string_view configKeys; ///< The first that is there counts.
    std::string_view ggufKey;    ///< After the architecture's name.
};

constexpr auto figures = std::to_array<Figure>({
    {&Identity::layers, "num_hidden_layers n_layer n_layers num_layers encoder_layers", "block_count"},
    {&Identity::width, "hidden_size n_embd d_model dim", "embedding_length"},
    {&Identity::heads, "num_attention_heads n_head n_heads num_heads encoder_attention_heads", "attention.head_count"},
    {&Identity::keyValueHeads, "num_key_value_heads num_kv_heads", "attention.head_count_kv"},
    {&Identity::experts, "num_local_experts num_experts n_routed_experts", "expert_count"},
    {&Identity::context, "max_position_embeddings n_positions max_target_positions max_seq_len", "context_length"},
    {&Identity::vocabulary, "vocab_size", "vocab_size"},
});

/// Past this a figure is nonsense, and a product of four could overflow.
constexpr std::int64_t largestFigure = std::int64_t{1} << 31;

std::uint64_t figureIn(const Json& config, std::string_view keys) {
    for (const std::string_view key : split(keys, " ")) {
        if (const std::int64_t value = integerOf(config, std::string(key).c_str());
            value > 0 && value < largestFigure) {
            return static_cast<std::uint64_t>(value);
        }
    }
    return 0;
}

std::uint64_t figureIn(const Checkpoint& checkpoint, const std::string& key) {
    const TypedValue* typed = findTyped(checkpoint, key);
    const double value = typed && typed->size() > 0 ? typed->number(0) : 0;
    return value > 0 && value < largestFigure ? static_cast<std::uint64_t>(value) : 0;
}

void setCache(Identity& identity, std::uint64_t headWidth) {
    if (identity.heads > 0) {
        const double values =
            2.0 * static_cast<double>(identity.layers) *
            static_cast<double>(identity.keyValueHeads > 0 ? identity.keyValueHeads : identity.heads) *
            static_cast<double>(headWidth > 0 ? headWidth : identity.width / identity.heads);
        identity.cachePerToken = values < largestFigure ? 2 * static_cast<std::uint64_t>(values) : 0;
    }
}

void readConfig(const Json& config, Identity& identity) {
    identity.family = textOf(config, config.contains("model_type") ? "model_type" : "_class_name");
    const bool hasText = member(config, "text_config").is_object();
    const Json& text = hasText ? member(config, "text_config") : config;
    for (const Figure& figure : figures) {
        identity.*figure.field = figureIn(text, figure.configKeys);
    }
    if (identity.width == 0) {
        identity.width = identity.heads * figureIn(text, "attention_head_dim");
    }
    const std::string classes = dumpJson(member(config, "architectures"));
    const auto names = [&](std::string_view part) { return classes.find(part) != std::string::npos; };
    if (names("CausalLM") || names("GPT2LMHead") || (hasText && names("ConditionalGeneration"))) {
        setCache(identity, figureIn(text, "head_dim"));
    }
}

void readGguf(const Checkpoint& checkpoint, const std::string& architecture, Identity& identity) {
    identity.family = architecture;
    for (const Figure& figure : figures) {
        identity.*figure.field = figureIn(checkpoint, fmt::format("{}.{}", architecture, figure.ggufKey));
    }
    if (const TypedValue* tokens = findTyped(checkpoint, "tokenizer.ggml.tokens")) {
        identity.vocabulary = tokens->size();
    }
    if (architecture.find("bert") == std::string::npos) {
        setCache(identity, figureIn(checkpoint, architecture + ".attention.key_length"));
    }
}

void readAdapter(const Table& facts, Identity& identity) {
    for (const std::vector<std::string>& row : facts.rows) {
        for (const auto& [fact, field] :
             {std::pair{"kind", &Identity::family}, {"base model", &Identity::baseModel}, {"rank", &Identity::rank}}) {
            if (row.front() == fact) {
                identity.*field = row.back();
            }
        }
    }
}

bool isTaken(const Tensor& tensor) {
    return tensor.notes().leftOut.empty();
}

/// A denoiser may have several lists of blocks, of which its config counts only the first.
std::uint64_t countBlocks(std::span<const Tensor> tensors, std::string_view prefix) {
    std::set<std::pair<std::string_view, std::uint32_t>> blocks;
    for (const Tensor& tensor : tensors) {
        if (const std::optional<family::Number> number = family::layerOf(tensor.name)) {
            const std::string_view list = std::string_view(tensor.name).substr(0, number->start);
            if (isTaken(tensor) && list.starts_with(prefix) &&
                (list.ends_with("blocks.") || list.ends_with("layers."))) {
                blocks.emplace(list, number->value);
            }
        }
    }
    return blocks.size();
}

void readImageParts(const Checkpoint& checkpoint, Identity& identity) {
    const std::vector<family::ImagePart> parts = family::imagePartsOf(checkpoint);
    if (parts.size() > 1) {
        std::ranges::transform(parts, std::back_inserter(identity.parts), &family::ImagePart::name);
    }
    identity.isDenoiser = !parts.empty() && parts.front().is(family::Stage::Denoiser);
    if (identity.isDenoiser) {
        const family::ImageModel& model = *parts.front().model;
        identity.family = model.title;
        identity.layers = model.isMostlyConvolutions ? 0 : countBlocks(checkpoint.tensors, parts.front().prefix);
    }
}

/// A language model with no config still shows these in its tensors.
void readTensors(std::span<const Tensor> tensors, Identity& identity) {
    const auto table =
        std::ranges::find_if(tensors, [](const Tensor& tensor) { return isTaken(tensor) && hasTokenRows(tensor); });
    if (table == tensors.end()) {
        return;
    }
    identity.vocabulary = table->shape[0];
    identity.width = table->shape[1];
    for (const Tensor& tensor : tensors) {
        if (isTaken(tensor) && family::isInBlock(tensor.name)) {
            identity.layers = std::max(identity.layers, std::uint64_t{family::layerOf(tensor.name)->value} + 1);
        }
    }
}

void readStorage(const Checkpoint& model, Identity& identity) {
    const std::vector<TypeTotal> totals = totalsByType(model);
    for (const TypeTotal& total : totals) {
        identity.parameters += total.parameters;
        identity.bytes += total.bytes;
    }
    if (identity.parameters > 0) {
        const TypeTotal& main = *std::ranges::max_element(totals, {}, &TypeTotal::parameters);
        identity.hasOneType = main.parameters == identity.parameters;
        identity.mainType = main.label;
        identity.bitsPerWeight = 8 * static_cast<double>(identity.bytes) / static_cast<double>(identity.parameters);
    }
}

/// A training checkpoint's weights, without its optimizer's state.
CheckpointPtr modelIn(const CheckpointPtr& checkpoint) try {
    return weightChoices(*checkpoint).empty() ? checkpoint : takeWeights(checkpoint, "");
} catch (const Error&) {
    return checkpoint;
}

/// A pipeline is known by that part.
const Component& largestComponentOf(const Checkpoint& model) {
    static const Component none;
    std::map<const Component*, std::uint64_t> sizes;
    for (const Tensor& tensor : model.tensors) {
        sizes[&model.componentOf(tensor)] += tensor.count();
    }
    return sizes.empty() ? none
                         : *std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; })->first;
}

std::string runtimeOf(const Checkpoint& model, const Json& config, const Identity& identity) {
    const Target& target = findTarget("", model);
    const auto loads = [&](const Tensor& tensor) { return !tensor.quantized || target.loads(*tensor.quantized); };
    if (target.writer().name != model.format || !std::ranges::all_of(model.tensors, loads)) {
        return {};
    }
    if (!model.folder || &target == &comfyUiTarget()) {
        return std::string(target.title());
    }
    if (!model.isFolder) {
        return {};
    }
    if (config.contains("model_type") && !identity.isDenoiser) {
        // vLLM is for the models that generate text.
        return std::string(identity.cachePerToken > 0 ? target.title() : target.name());
    }
    return config.contains("_class_name") ? "diffusers" : "";
}

/// Nothing if it is missing or too large to be meant for reading.
std::optional<std::string> readSmallFile(const fs::path& path) {
    try {
        const Bytes bytes = InputFile::open(path).bytes;
        return bytes.size() <= std::uint64_t{4} << 20 ? std::optional(bytes.toString()) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

} // namespace

Identity identify(const CheckpointPtr& checkpoint) {
    const CheckpointPtr taken = modelIn(checkpoint);
    const Checkpoint& model = *taken;
    Identity identity;
    const Json& config = *largestComponentOf(model).config;
    if (const auto facts = std::ranges::find(model.tables, "Adapter", &Table::title); facts != model.tables.end()) {
        readAdapter(*facts, identity);
    } else if (const std::string* architecture = findValue(model.metadata, "general.architecture")) {
        readGguf(model, *architecture, identity);
    } else {
        readConfig(config, identity);
    }
    readImageParts(model, identity);
    if (identity.family.empty() && identity.layers == 0) {
        readTensors(model.tensors, identity);
    }
    identity.runtime = runtimeOf(*checkpoint, config, identity);
    readStorage(model, identity);
    return identity;
}

Metadata readNotesBeside(const Checkpoint& checkpoint) {
    Metadata notes;
    if (!checkpoint.isFolder) {
        return notes;
    }
    for (const char* name : {"config.json", "adapter_config.json", "model_index.json", "generation_config.json",
                             "preprocessor_config.json", "tokenizer_config.json", "chat_template.jinja"}) {
        if (std::optional<std::string> text = readSmallFile(checkpoint.path / name)) {
            notes.emplace_back(name, std::move(*text));
        }
    }
    return notes;
}

} // namespace ingot
