#include "core/formats/adapter/adapter.h"

#include "core/formats/adapter/peft_config.h"
#include "core/formats/folder/file_names.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/low_rank.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

using enum AdapterPart;

constexpr std::string_view peftPrefix = "base_model.model.";
constexpr std::uint64_t largestConfig = std::uint64_t{4} << 20;

struct Ending {
    std::string_view text;
    AdapterPart part;
};

// clang-format off
constexpr auto endings = std::to_array<Ending>({
    {".lora_A.weight", Down},                 {".lora_B.weight", Up},
    {".lora_A.default.weight", Down},         {".lora_B.default.weight", Up},
    {".lora_embedding_A", Down},              {".lora_embedding_B", Up},
    {".lora_down.weight", Down},              {".lora_up.weight", Up},
    {".lora.down.weight", Down},              {".lora.up.weight", Up},
    {"_lora.down.weight", Down},              {"_lora.up.weight", Up},
    {".lora_linear_layer.down.weight", Down}, {".lora_linear_layer.up.weight", Up},
    {".lora_magnitude_vector", Magnitude},    {".lora_magnitude_vector.weight", Magnitude},
    {".dora_scale", Magnitude},               {".alpha", Alpha},
    {".lora_B.bias", UpBias},                 {".token_adapter.trainable_tokens_delta", Tokens},
    {".diff", WeightDelta},                   {".diff_b", BiasDelta},
});
// clang-format on

const Ending* endingOf(std::string_view name) {
    const auto* found = std::ranges::find_if(endings, [&](const Ending& each) { return name.ends_with(each.text); });
    return found == endings.end() ? nullptr : found;
}

/// LyCORIS's other factorings, which need other formulas.
bool isOtherFactoring(std::string_view name) {
    return std::ranges::any_of(std::array{".lora_mid.", ".hada_", ".lokr_", ".oft_"},
                               [&](const char* mark) { return name.find(mark) != std::string_view::npos; });
}

bool looksLikeAdapter(const Checkpoint& checkpoint) {
    // A whole model may have such layers too, as part of its design.
    if (!checkpoint.folder || checkpoint.folder->components.size() != 1) {
        return false;
    }
    const Component& component = checkpoint.folder->components.front();
    if (component.stem == "adapter_model" || component.config->contains("model_type")) {
        return component.stem == "adapter_model";
    }
    return std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
        const Ending* ending = tensor.name.find("lora") == std::string::npos ? nullptr : endingOf(tensor.name);
        return (ending != nullptr && ending->part == Down) ||
               (tensor.name.starts_with("lora_") && isOtherFactoring(tensor.name));
    });
}

class AdapterReader {
public:
    explicit AdapterReader(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

    Adapter read() && {
        attempt([&] { readConfig(); });
        sortTensors();
        for (AdapterLayer& layer : adapter_.layers) {
            Job::current().throwIfCancelled();
            attempt([&] { complete(layer); });
        }
        nameOrigin();
        return std::move(adapter_);
    }

private:
    /// The first fault is kept, and the rest is still shown.
    template <typename Action>
    void attempt(const Action& action) {
        try {
            action();
        } catch (const Error& error) {
            adapter_.fault = adapter_.fault.empty() ? error.what() : adapter_.fault;
        }
    }

    template <typename Action>
    auto aboutConfig(const Action& action) {
        try {
            return action();
        } catch (const Error& error) {
            fail("{}: {}", adapter_.configFile ? "adapter_config.json" : "the config in its metadata", error.what());
        }
    }

    [[nodiscard]] bool hasPeftNames() const {
        return std::ranges::any_of(checkpoint_.tensors,
                                   [](const Tensor& tensor) { return tensor.name.starts_with(peftPrefix); });
    }

    void readConfig() {
        const fs::path path = folderOf(checkpoint_.files.front().path) / "adapter_config.json";
        const bool isPeft = hasPeftNames() || checkpoint_.folder->components.front().stem == "adapter_model";
        if (!isPeft || !FileStamp::of(path)) {
            return;
        }
        adapter_.configFile = InputFile::open(path);
        aboutConfig([&] {
            if (adapter_.configFile->bytes.size() > largestConfig) {
                fail("it is larger than the limit of {}", formatBytes(largestConfig));
            }
            const PeftConfig& config = configs_.try_emplace("", adapter_.configFile->bytes.toString()).first->second;
            adapter_.baseModel = textOf(config.json(), "base_model_name_or_path");
            adapter_.task = textOf(config.json(), "task_type");
            adapter_.isFanInFanOut = config.isSet("fan_in_fan_out");
            adapter_.keepsTies = config.isSet("ensure_weight_tying");
            config.requireMergeable();
        });
    }

    void sortTensors() {
        std::map<std::string_view, std::size_t> numbers;
        std::vector<std::string_view> foreign;
        for (const Tensor& tensor : checkpoint_.tensors) {
            if (!tensor.notes().leftOut.empty()) {
                continue;
            }
            attempt([&] { requireReadable(tensor); });
            const Ending* ending = endingOf(tensor.name);
            if (isOtherFactoring(tensor.name)) {
                foreign.push_back(tensor.name);
            } else if (!ending) {
                addSaved(tensor);
            } else {
                const auto name = std::string_view(tensor.name).substr(0, tensor.name.size() - ending->text.size());
                if (numbers.try_emplace(name, adapter_.layers.size()).second) {
                    adapter_.layers.push_back({std::string(name)});
                }
                AdapterLayer& layer = adapter_.layers[numbers[name]];
                layer.isEmbedding = layer.isEmbedding || ending->text.starts_with(".lora_embedding");
                if (!layer.parts.emplace(ending->part, tensor).second) {
                    attempt([&] { fail("it has {} under two names; keep one", tensor.name); });
                }
            }
        }
        if (!foreign.empty() && adapter_.fault.empty()) {
            adapter_.fault = fmt::format("it is a LyCORIS adapter of another kind than LoRA, which Ingot does not "
                                         "merge: it has {}",
                                         listOf(foreign, 2));
        }
    }

    void addSaved(const Tensor& tensor) {
        std::string name(withoutPeftPrefix(tensor.name));
        for (const std::string_view wrapper :
             {".base_layer.", ".token_adapter.", ".original_module.", ".modules_to_save."}) {
            if (const std::size_t at = name.find(wrapper); at != std::string::npos) {
                name.erase(at, wrapper.size() - 1);
            }
        }
        const auto config = configs_.find("");
        const bool isBypassed = tensor.name.find(".original_module.") != std::string::npos;
        const bool isOwn = !isBypassed && config != configs_.end() && config->second.saves(name);
        adapter_.saved.push_back({tensor, std::move(name), isOwn, isBypassed});
    }

    /// The settings for a layer, and its name as they have it. diffusers keeps them for each part of a pipeline.
    std::pair<const PeftConfig*, std::string_view> configOf(std::string_view layer) {
        if (const auto own = configs_.find(""); own != configs_.end()) {
            return {&own->second, withoutPeftPrefix(layer)};
        }
        const std::string* text = findValue(checkpoint_.metadata, "lora_adapter_metadata");
        if (!text) {
            return {nullptr, layer};
        }
        for (const std::string& prefix : {std::string(layer.substr(0, layer.find('.') + 1)), std::string()}) {
            if (text->find(fmt::format("\"{}lora_alpha\"", prefix)) != std::string::npos) {
                const auto [entry, isNew] =
                    aboutConfig([&] { return configs_.try_emplace("." + prefix, *text, prefix); });
                if (isNew) {
                    aboutConfig([&, &config = entry->second] { config.requireMergeable(); });
                }
                return {&entry->second, layer.substr(prefix.size())};
            }
        }
        return {nullptr, layer};
    }

    static std::uint64_t rankOf(const AdapterLayer& layer) {
        const Tensor* down = layer.part(Down);
        const Tensor* up = layer.part(Up);
        if (!down || !up) {
            fail("{} lacks {}; get the file again", layer.name, down ? "its matrix B" : "its matrix A");
        }
        requireReadable(*down);
        requireReadable(*up);
        if (down->shape.size() < 2 || up->shape.size() < 2 || down->count() == 0 || up->count() == 0 ||
            up->shape[1] != down->shape[0] || up->count() != up->shape[0] * up->shape[1]) {
            fail("{} has an A of {} and a B of {}, which cannot be multiplied; get the file again", layer.name,
                 formatShape(down->shape), formatShape(up->shape));
        }
        if ((layer.isEmbedding ? up : down)->count() > LowRank::largestFactor) {
            fail("{} has a matrix of more than {}, which is the limit", layer.name,
                 countOf(LowRank::largestFactor, "value"));
        }
        return down->shape[0];
    }

    void complete(AdapterLayer& layer) {
        const auto [config, module] = configOf(layer.name);
        if (layer.part(Tokens) != nullptr && config != nullptr) {
            layer.tokens = aboutConfig([&, config = config, module = module] { return config->tokensOf(module); });
        }
        if (std::ranges::all_of(layer.parts, [](const auto& part) { return part.first >= WeightDelta; })) {
            return;
        }
        layer.rank = rankOf(layer);
        const auto rank = static_cast<double>(layer.rank);
        if (const Tensor* alpha = layer.part(Alpha)) {
            if (alpha->count() != 1) {
                fail("{} is not one number; get the file again", alpha->name);
            }
            readValues(*alpha, 0, {&layer.alpha, 1});
        } else if (config) {
            layer.alpha = aboutConfig([&, config = config, module = module] { return config->alphaOf(module); });
        } else if (layer.name.starts_with(peftPrefix) && layer.name.find("_blocks.") == std::string::npos) {
            // Some trainers of image models save PEFT's names alone, and those adapters are used at a scale of 1.
            fail("its adapter_config.json is missing, which says how strong it is; put that beside it");
        } else {
            layer.alpha = rank;
        }
        layer.scale = layer.alpha / (config != nullptr && config->isSet("use_rslora") ? std::sqrt(rank) : rank);
        if (!std::isfinite(static_cast<float>(layer.scale))) {
            fail("{} has an alpha of {}; get the file again", layer.name, layer.alpha);
        }
    }

    void nameOrigin() {
        const auto has = [&](std::string_view piece) {
            return std::ranges::any_of(checkpoint_.tensors,
                                       [&](const Tensor& tensor) { return tensor.name.starts_with(piece); });
        };
        adapter_.convention = has("lora_") ? "kohya" : "diffusers";
        if (adapter_.configFile || hasPeftNames()) {
            adapter_.convention = "PEFT";
        } else if (has("diffusion_model.")) {
            adapter_.convention = "ComfyUI";
        }
        for (const char* key : {"ss_base_model_version", "ss_sd_model_name", "modelspec.architecture"}) {
            if (const std::string* name = findValue(checkpoint_.metadata, key); name && adapter_.baseModel.empty()) {
                adapter_.baseModel = *name;
            }
        }
    }

    const Checkpoint& checkpoint_;
    Adapter adapter_;
    std::map<std::string, PeftConfig> configs_; ///< The file's under "", and the metadata's under a dot and a prefix.
};

} // namespace

std::string_view withoutPeftPrefix(std::string_view name) {
    return name.substr(name.starts_with(peftPrefix) ? peftPrefix.size() : 0);
}

std::optional<Adapter> readAdapter(const Checkpoint& checkpoint) {
    return looksLikeAdapter(checkpoint) ? std::optional(AdapterReader(checkpoint).read()) : std::nullopt;
}

} // namespace ingot
