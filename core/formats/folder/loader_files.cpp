#include "core/formats/folder/loader_files.h"

#include "core/formats/folder/file_names.h"
#include "core/formats/model_file.h"
#include "core/io/disk.h"
#include "core/io/json.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

/// What a file is read along with, which says when an earlier one is stale.
enum class Use : std::uint8_t { Quantization, Tokenizer, Model, Other };

struct KnownFile {
    std::string_view name;
    Use use;
};

constexpr auto knownFiles = std::to_array<KnownFile>({
    {"quantize_config.json", Use::Quantization},
    {"quant_config.json", Use::Quantization},
    {"hf_quant_config.json", Use::Quantization},
    {"quantization_config.json", Use::Quantization},
    {"tokenizer.json", Use::Tokenizer},
    {"tokenizer_config.json", Use::Tokenizer},
    {"tokenizer.model", Use::Tokenizer},
    {"special_tokens_map.json", Use::Tokenizer},
    {"added_tokens.json", Use::Tokenizer},
    {"vocab.json", Use::Tokenizer},
    {"vocab.txt", Use::Tokenizer},
    {"merges.txt", Use::Tokenizer},
    {"spiece.model", Use::Tokenizer},
    {"sentencepiece.bpe.model", Use::Tokenizer},
    {"tekken.json", Use::Tokenizer},
    {"normalizer.json", Use::Tokenizer},
    {"chat_template.jinja", Use::Tokenizer},
    {"chat_template.json", Use::Tokenizer},
    {"generation_config.json", Use::Model},
    {"preprocessor_config.json", Use::Model},
    {"video_preprocessor_config.json", Use::Model},
    {"processor_config.json", Use::Model},
    {"modules.json", Use::Model},
    {"sentence_bert_config.json", Use::Model},
    {"config_sentence_transformers.json", Use::Model},
    {"params.json", Use::Model},
    {"config.json", Use::Other},
    {"adapter_config.json", Use::Other},
    {"scheduler_config.json", Use::Other},
    {"model_index.json", Use::Other},
});

std::optional<Use> useOf(const fs::path& name) {
    const auto* known = std::ranges::find(knownFiles, lowerCase(name.filename().string()), &KnownFile::name);
    return known == knownFiles.end() ? std::nullopt : std::optional(known->use);
}

bool isIndex(const fs::path& name) {
    const std::string text = lowerCase(name.filename().string());
    return text.ends_with(".json") && text.find(".index.") != std::string::npos;
}

bool hasConfig(const fs::path& folder) {
    return isTaken(folder / "config.json") || isTaken(folder / "adapter_config.json") ||
           isTaken(folder / "params.json");
}

/// The stale files beside a model's weights, which the export brings to `folder`.
void addStaleBesideModel(const std::set<fs::path>& written, const fs::path& folder, std::set<fs::path>& stale) {
    const bool bringsConfig = written.contains(folder / "config.json");
    const bool bringsTokenizer = std::ranges::any_of(knownFiles, [&](const KnownFile& known) {
        return known.use == Use::Tokenizer && written.contains(folder / known.name);
    });
    // A config or a tokenizer that the export has none of was put there for it.
    for (const auto& [name, use] : knownFiles) {
        if (use == Use::Quantization || (use == Use::Model && bringsConfig) ||
            (use == Use::Tokenizer && bringsTokenizer)) {
            stale.insert(folder / name);
        }
    }
    if (folder.empty()) {
        stale.insert("model_index.json");
    }
}

} // namespace

bool isLoaderFile(const fs::path& name) {
    return useOf(name) || isIndex(name) || name.extension() == ".py";
}

bool isQuantizationConfig(const fs::path& name) {
    return useOf(name) == Use::Quantization;
}

bool isTokenizerFile(const fs::path& name) {
    return useOf(name) == Use::Tokenizer;
}

bool isNamedLikeWeights(const fs::path& name) {
    constexpr auto others = std::to_array<std::string_view>({".h5", ".msgpack", ".ot", ".tflite"});
    return isWeightsFile(name) || std::ranges::count(others, extensionOf(name)) != 0;
}

bool holdsWeights(const fs::path& folder) {
    return std::ranges::any_of(namesIn(folder), isNamedLikeWeights);
}

bool isModelFolder(const fs::path& folder) {
    return isTaken(folder / "model_index.json") || isTaken(folder / "modules.json") ||
           (hasConfig(folder) && holdsWeights(folder));
}

Json readSmallJson(const fs::path& path) {
    try {
        const Bytes bytes = InputFile::open(path).bytes;
        return bytes.size() > std::uint64_t{1} << 20 ? Json() : parseJson(bytes.toString());
    } catch (const Error&) {
        return {};
    }
}

std::set<std::string> declaredParts(const fs::path& folder) {
    std::set<std::string> parts;
    const Json index = readSmallJson(folder / "model_index.json");
    for (const auto& [name, entry] : index.items()) {
        if (entry.is_array()) {
            parts.insert(name);
        }
    }
    for (const Json& module : readSmallJson(folder / "modules.json")) {
        parts.insert(textOf(module, "path"));
    }
    parts.erase("");
    return parts;
}

std::uint32_t splitPartOf(const fs::path& name) {
    const fs::path plain = withoutCompression(name);
    const auto parsed = WeightsName::parse(plain.stem().string() + ".safetensors");
    return lowerCase(plain.extension().string()) == ".gguf" && parsed && parsed->shards > 1 ? parsed->shard : 0;
}

std::optional<fs::path> loneModelFile(const fs::path& folder) {
    if (!listWeights(folder).empty() || isTaken(folder / "model_index.json")) {
        return std::nullopt;
    }
    std::map<std::string, fs::path> models;
    for (const fs::path& within : {fs::path(), fs::path("onnx")}) {
        for (const fs::path& name : models.empty() ? namesIn(folder / within) : std::vector<fs::path>()) {
            const fs::path plain = withoutCompression(name);
            const std::string extension = lowerCase(plain.extension().string());
            // A GGUF's projector for images is no model by itself.
            if (!name.string().starts_with('.') &&
                (extension == ".onnx" ||
                 (extension == ".gguf" && splitPartOf(name) <= 1 && !name.string().starts_with("mmproj")))) {
                fs::path& form = models[(within / plain).string()];
                form = form.empty() ? within / name : std::min(form, within / name);
            }
        }
    }
    if (models.size() > 1) {
        fail("{}: holds several models, such as {} and {}; open one of them", folder.string(),
             models.begin()->second.string(), models.rbegin()->second.string());
    }
    return models.empty() ? std::nullopt : std::optional(folder / models.begin()->second);
}

std::optional<fs::path> shadowedBy(const fs::path& newFile) {
    const fs::path folder = newFile.parent_path();
    // The drive may ignore letter case.
    const fs::path name = lowerCase(newFile.filename().string());
    const std::optional<WeightsName> parsed = WeightsName::parse(name.string());
    if (!parsed || isTaken(newFile)) {
        return std::nullopt;
    }
    const std::vector<WeightsFile> files = listWeights(folder);
    if (!files.empty() && files.front().name.isStandard()) {
        const WeightsFile& loaded = files.front();
        const bool isModel = hasConfig(folder) || loaded.name.isIndex || loaded.name.shard != 0;
        const bool comesFirst = loadsBefore({folder / name, *parsed}, loaded) || name == "consolidated.safetensors";
        return isModel && comesFirst ? std::optional(loaded.path) : std::nullopt;
    }
    // Loaders prefer safetensors to every other format.
    if (parsed->isStandard() && parsed->variant.empty() && hasConfig(folder)) {
        for (const fs::path& other : namesIn(folder)) {
            if (isNamedLikeWeights(other) &&
                WeightsName{std::string(split(other.string(), ".-").front())}.isStandard()) {
                return folder / other;
            }
        }
    }
    return std::nullopt;
}

std::vector<fs::path> staleFiles(const Output& output, const fs::path& destination) {
    std::set<fs::path> written;
    std::set<fs::path> stale;
    std::map<fs::path, std::vector<WeightsName>> weightsByFolder;
    std::set<fs::path> modelFolders;
    for (const OutputFile& file : output.files) {
        written.insert(file.name);
        if (isWeightsFile(file.name)) {
            std::ranges::copy(storedForms(withoutCompression(file.name)), std::inserter(stale, stale.end()));
        }
        if (const std::optional<WeightsName> name = WeightsName::parse(file.name.filename().string())) {
            weightsByFolder[file.name.parent_path()].push_back(*name);
            if (!file.isCompanion) {
                modelFolders.insert(file.name.parent_path());
            }
        }
    }
    for (const auto& [folder, names] : weightsByFolder) {
        const bool bringsConfig = written.contains(folder / "config.json");
        for (const WeightsFile& old : listWeights(destination / folder)) {
            if (std::ranges::any_of(names, [&](const WeightsName& name) { return name.sameWeights(old.name); }) ||
                (bringsConfig && old.name.stem == "consolidated")) {
                stale.insert(folder / old.path.filename());
            }
        }
    }
    for (const fs::path& folder : modelFolders) {
        addStaleBesideModel(written, folder, stale);
    }
    std::erase_if(stale, [&](const fs::path& name) {
        return written.contains(name) || !isTaken(destination / name) ||
               isDirectory(destination / name, Links::NotFollowed);
    });
    return {stale.begin(), stale.end()};
}

int arrivalRank(const fs::path& name) {
    if (name == "model_index.json") {
        return 5;
    }
    if (const fs::path file = name.filename(); file == "config.json" || file == "adapter_config.json") {
        return name.has_parent_path() ? 3 : 4;
    }
    if (isIndex(name)) {
        return 2;
    }
    return isNamedLikeWeights(name) ? 1 : 0;
}

} // namespace ingot
