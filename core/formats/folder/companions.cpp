#include "core/formats/folder/companions.h"

#include "core/formats/folder/file_names.h"
#include "core/formats/model_file.h"
#include "core/io/disk.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

using Names = std::initializer_list<std::string_view>;

bool isOneOf(std::string_view name, Names names) {
    return std::ranges::count(names, name) != 0;
}

const Names quantizationConfigs{"quantize_config.json", "quant_config.json", "hf_quant_config.json",
                                "quantization_config.json"};

/// Whether a file, by its path within a component, holds the same weights in another format.
bool isOtherFormat(const fs::path& path) {
    const std::string name = path.filename().string();
    const std::string_view stem = split(name, ".-").front();
    const std::string extension = path.extension().string();
    if (path.has_parent_path()) {
        const std::string folder = path.begin()->string();
        return isOneOf(folder, {"onnx", "openvino", "coreml"}) || (folder == "original" && extension == ".pth");
    }
    const bool isWeights =
        isOneOf(extension,
                {".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".ot", ".onnx", ".onnx_data", ".pb", ".xml"}) ||
        (name.find(".index.") != std::string::npos && name.find(".safetensors") == std::string::npos);
    return isOneOf(extension, {".gguf", ".tflite"}) ||
           (isWeights && (WeightsName{std::string(stem)}.isStandard() ||
                          isOneOf(stem, {"tf_model", "flax_model", "rust_model", "openvino_model",
                                         "diffusion_flax_model", "consolidated"})));
}

enum class Role : std::uint8_t { Companion, Rewritten, OtherCopy };

Role roleOf(const std::string& relative, const ModelFolder& model, const std::set<std::string>& requantized) {
    const auto component =
        std::ranges::find_if(model.components, [&](const Component& c) { return relative.starts_with(c.prefix); });
    if (component == model.components.end()) {
        return Role::Companion;
    }
    const fs::path within = relative.substr(component->prefix.size());
    const auto weights = within.has_parent_path() ? std::nullopt : WeightsName::parse(within.string());
    if (weights && weights->sameWeights(WeightsName::of(*component))) {
        return Role::Rewritten;
    }
    // The new config would have a loader take a variant for quantized too.
    const bool isOutdated = requantized.contains(component->prefix) && ((weights && weights->stem == component->stem) ||
                                                                        isOneOf(within.string(), quantizationConfigs));
    return isOutdated || isOtherFormat(within) ? Role::OtherCopy : Role::Companion;
}

} // namespace

void addCompanions(const Checkpoint& checkpoint, const std::set<std::string>& requantized, const fs::path& destination,
                   Output& output) {
    const ModelFolder& model = *checkpoint.folder;
    std::set<std::string> accountedFor;
    for (const OutputFile& file : output.files) {
        accountedFor.insert(file.name.string());
    }
    for (const Component& component : model.components) {
        for (const auto& [number, shard] : component.shards) {
            accountedFor.insert(component.prefix + shard.first);
        }
    }
    // An earlier export inside the source may be replaced, but not a folder that is part of the model.
    std::error_code ignored;
    if (!destination.empty() && fs::is_directory(destination, ignored) && !fs::is_empty(destination, ignored) &&
        isWithin(fs::canonical(destination), fs::canonical(checkpoint.path)) &&
        listWeights(destination / model.components.front().prefix).empty()) {
        fail("{}: is part of the source, and is never replaced; choose another name", destination.string());
    }
    const Listing listing = listFolder(checkpoint.path, destination);
    std::vector<std::string_view> copies;
    std::vector<std::string_view> unreadable;
    for (const std::string& relative : listing.files) {
        // A packed folder's other weights come out unpacked, like the model's own.
        const bool isWeights = isWeightsFile(relative);
        const std::string name = isWeights ? withoutCompression(relative).string() : relative;
        const Role role = accountedFor.insert(name).second ? roleOf(name, model, requantized) : Role::Rewritten;
        if (role == Role::OtherCopy) {
            copies.push_back(relative);
        } else if (role == Role::Companion) {
            try {
                const fs::path path = checkpoint.path / relative;
                output.files.push_back(
                    {name, {(isWeights ? openWeightsFile(path) : InputFile::open(path)).bytes}, true});
            } catch (const Error&) {
                unreadable.push_back(relative);
            }
        }
    }
    if (!copies.empty()) {
        output.notices.push_back(
            fmt::format("Left out, as other copies of the weights or notes on them: {}.", listOf(copies)));
    }
    if (!unreadable.empty()) {
        output.notices.push_back(
            fmt::format("Left out, as they are not files that can be read: {}.", listOf(unreadable)));
    }
}

void supersedeStale(const Component& component, const fs::path& destination, Output& output) {
    for (const WeightsFile& file : listWeights(destination / component.prefix)) {
        if (file.name.sameWeights(WeightsName::of(component))) {
            output.superseded.push_back(component.prefix / file.path.filename());
        }
    }
    if (component.prefix.empty()) {
        // It would make loaders take the folder for an earlier pipeline.
        output.superseded.emplace_back("model_index.json");
    }
    for (const std::string_view name : quantizationConfigs) {
        output.superseded.push_back(fs::path(component.prefix) / name);
    }
}

} // namespace ingot
