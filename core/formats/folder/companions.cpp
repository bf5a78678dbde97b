#include "core/formats/folder/companions.h"

#include "core/formats/folder/file_names.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/model_file.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

#include <algorithm>

namespace ingot {
namespace {

using Names = std::initializer_list<std::string_view>;

bool isOneOf(std::string_view name, Names names) {
    return std::ranges::count(names, name) != 0;
}

bool startsWithAny(std::string_view name, Names starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

/// Whether a file, by its path within a component, holds the same weights in another format.
bool isOtherFormat(const fs::path& path) {
    const std::string name = path.filename().string();
    const std::string_view stem = split(name, ".-").front();
    const std::string extension = path.extension().string();
    const bool isWeights =
        isNamedLikeWeights(path) || isOneOf(extension, {".pb", ".xml"}) || name.find(".index.") != std::string::npos;
    if (isOneOf(extension, {".gguf", ".tflite"})) {
        return true;
    }
    if (path.has_parent_path()) {
        const std::string folder = path.begin()->string();
        return isOneOf(folder, {"onnx", "openvino", "coreml"}) || (isOneOf(folder, {"original", "metal"}) && isWeights);
    }
    // vLLM would take Mistral's own file in place of the export's.
    if (stem == "consolidated") {
        return isWeights;
    }
    return isWeights && name.find(".safetensors") == std::string::npos &&
           (WeightsName{std::string(stem)}.isStandard() ||
            isOneOf(stem, {"tf_model", "flax_model", "rust_model", "openvino_model", "diffusion_flax_model"}));
}

std::string kindOf(const Json& config) {
    return textOf(config, "model_type") + textOf(config, "_class_name");
}

enum class Fate : std::uint8_t { OtherCopy, TrainingState, OtherModel, Unreadable, Copied, Rewritten };

constexpr auto causes = std::to_array<std::string_view>({
    "another form of the weights",
    "only for training",
    "a separate model",
    "unreadable",
});

/// Says what becomes of each file in a model's folder.
class Sorter {
public:
    Sorter(const Checkpoint& checkpoint, const std::set<std::string>& requantized, const Listing& listing)
        : checkpoint_(checkpoint), outdated_(requantized), parts_(declaredParts(checkpoint.path)),
          isPipeline_(listing.files.contains("model_index.json")) {
        for (const Tensor& tensor : checkpoint.tensors) {
            if (!tensor.notes().adjustment.empty()) {
                adjusted_.insert(checkpoint.componentOf(tensor).prefix);
            }
        }
        for (const std::string& name : listing.files) {
            hasConsolidated_ |= name.starts_with("consolidated");
            isCheckpoint_ |= !fs::path(name).has_parent_path() && isTrainingState(name, false);
        }
    }

    /// Also gives what to call it if it is left out: its own name, or that of the folder that goes with it.
    std::pair<Fate, std::string> fateOf(const std::string& name) {
        for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
            const auto [known, isNew] = folders_.try_emplace(name.substr(0, end + 1));
            known->second = isNew ? fateOfFolder(name.substr(0, end)) : known->second;
            if (known->second != Fate::Copied) {
                return {known->second, known->first};
            }
        }
        return {fateOfFile(name), name};
    }

    /// Loaders look for weights and their configs only right in a component's folder.
    [[nodiscard]] bool isHarmless(const std::string& name, Fate fate) const {
        if (fate != Fate::OtherCopy) {
            return fate != Fate::Unreadable;
        }
        const Component* component = componentHolding(name);
        return component == nullptr || name.find('/', component->prefix.size()) != std::string::npos ||
               isOneOf(fs::path(name).extension().string(), {".gguf", ".tflite", ".onnx"});
    }

private:
    [[nodiscard]] const Component* componentHolding(const std::string& name) const {
        const std::vector<Component>& all = checkpoint_.folder->components;
        const auto found = std::ranges::find_if(all, [&](const Component& c) { return name.starts_with(c.prefix); });
        return found == all.end() ? nullptr : &*found;
    }

    [[nodiscard]] Fate fateOfFolder(const std::string& name) const {
        const Component* component = componentHolding(name + "/");
        if (parts_.contains(name) || (component != nullptr && component->prefix == name + "/")) {
            return Fate::Copied;
        }
        if (isTrainingState(name, true)) {
            return Fate::TrainingState;
        }
        const fs::path folder = checkpoint_.path / name;
        if (isTaken(folder / "model_index.json")) {
            return Fate::OtherModel;
        }
        // A model may keep a part of another kind in a folder, as speech models do their codecs.
        const std::vector<WeightsFile> weights = listWeights(folder);
        const bool isSameKind = component != nullptr && !weights.empty() && weights.front().name.isStandard() &&
                                kindOf(readSmallJson(folder / "config.json")) == kindOf(*component->config);
        return isSameKind || (isPipeline_ && !component && holdsWeights(folder) && !parts_.empty()) ? Fate::OtherModel
                                                                                                    : Fate::Copied;
    }

    Fate fateOfFile(const std::string& name) {
        if (isTrainingState(name, false) || (isCheckpoint_ && name == "training_args.bin")) {
            return Fate::TrainingState;
        }
        const Component* component = componentHolding(name);
        if (!component) {
            // diffusers reads no weights beside its components.
            return !fs::path(name).has_parent_path() && isNamedLikeWeights(name) ? Fate::OtherCopy : Fate::Copied;
        }
        const fs::path within = name.substr(component->prefix.size());
        const auto weights = within.has_parent_path() ? std::nullopt : WeightsName::parse(within.string());
        if (weights && weights->sameWeights(WeightsName::of(*component))) {
            return Fate::Rewritten;
        }
        const bool isRequantized = outdated_.contains(component->prefix);
        if (weights && !weights->isPickle && weights->stem == component->stem && weights->isStandard()) {
            // The new config would have a loader take a variant for quantized too.
            return isRequantized || adjusted_.contains(component->prefix) ? Fate::OtherCopy : Fate::Copied;
        }
        const bool isOutdated =
            (isRequantized && isQuantizationConfig(within)) ||
            (within == "params.json" && component->stem != "consolidated" && (hasConsolidated_ || isRequantized));
        return isOutdated || isOtherFormat(within) || isEarlierExport(name) ? Fate::OtherCopy : Fate::Copied;
    }

    /// Whether a file outside the model's parts has mostly the model's own tensors.
    bool isEarlierExport(const std::string& name) {
        if (fs::path(name).extension() != ".safetensors" || parts_.contains(fs::path(name).begin()->string())) {
            return false;
        }
        if (!names_) {
            names_.emplace(checkpoint_.tensors);
        }
        for (const fs::path& path : storedForms(checkpoint_.path / name)) {
            try {
                const CheckpointPtr other = openCheckpoint(path);
                const auto isOurs = [&](const Tensor& tensor) { return names_->find(tensor.name).has_value(); };
                return 2 * std::ranges::count_if(other->tensors, isOurs) > std::ssize(other->tensors);
            } catch (const Error&) {
                continue;
            }
        }
        return false;
    }

    const Checkpoint& checkpoint_;
    const std::set<std::string>& outdated_;
    std::set<std::string> adjusted_;
    std::set<std::string> parts_;
    bool isPipeline_;
    bool hasConsolidated_ = false;
    bool isCheckpoint_ = false; ///< Of a training run, and not its finished model.
    std::map<std::string, Fate> folders_;
    std::optional<NameIndex> names_;
};

} // namespace

bool isTrainingState(const fs::path& path, bool isFolder) {
    const std::string name = path.filename().string();
    if (isFolder) {
        return startsWithAny(name, {"checkpoint-", "checkpoint_", "tmp-checkpoint-", "global_step", "optimizer_",
                                    "pytorch_model_fsdp"}) ||
               isOneOf(name, {"checkpoints", "runs", "wandb", "lightning_logs"});
    }
    return isOneOf(name, {"trainer_state.json", "latest", "zero_to_fp32.py"}) || name.starts_with("events.out.") ||
           (isOneOf(path.extension().string(), {".pt", ".pth", ".bin", ".pkl", ".safetensors"}) &&
            startsWithAny(name, {"optimizer", "scheduler", "scaler", "sampler", "rng_state", "random_states",
                                 "custom_checkpoint", "pytorch_model_fsdp"}));
}

void addCompanions(const Checkpoint& checkpoint, const std::set<std::string>& requantized, const fs::path& destination,
                   Output& output) {
    std::set<std::string> accountedFor;
    for (const OutputFile& file : output.files) {
        accountedFor.insert(file.name.string());
    }
    for (const Component& component : checkpoint.folder->components) {
        for (const auto& [number, shard] : component.shards) {
            accountedFor.insert(component.prefix + shard.first);
        }
    }
    // Pickled weights come out under other names.
    for (const InputFile& file : checkpoint.files) {
        if (isWeightsFile(file.path) || WeightsName::parse(file.path.filename().string())) {
            accountedFor.insert(withoutCompression(file.path.lexically_relative(checkpoint.path)).generic_string());
        }
    }
    const Listing listing = listFolder(checkpoint.path, destination);
    Sorter sorter(checkpoint, requantized, listing);
    const auto leaveOut = [&](const std::string& name, const std::string& group, Fate fate) {
        output.leftOut.push_back({name, group, causes[static_cast<std::size_t>(fate)], sorter.isHarmless(name, fate)});
    };
    for (const std::string& relative : listing.files) {
        // A packed folder's other weights come out unpacked, like the model's own.
        const bool isWeights = isWeightsFile(relative);
        const std::string name = isWeights ? withoutCompression(relative).string() : relative;
        if (!accountedFor.insert(name).second) {
            continue;
        }
        if (const auto [fate, shown] = sorter.fateOf(name); fate < Fate::Copied) {
            leaveOut(relative, shown == name ? relative : shown, fate);
        } else if (fate == Fate::Copied) {
            try {
                const fs::path path = checkpoint.path / relative;
                output.files.push_back(
                    {name, {(isWeights ? openWeightsFile(path) : InputFile::open(path)).bytes}, true});
            } catch (const Error&) {
                leaveOut(relative, relative, Fate::Unreadable);
            }
        }
    }
}

} // namespace ingot
