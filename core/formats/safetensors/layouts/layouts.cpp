#include "core/formats/safetensors/layouts/layouts.h"

#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/folder.h"

#include <map>
#include <set>

namespace ingot::safetensors {
namespace {

struct Layout {
    std::string_view marker; ///< How the name of one of a weight's parts ends.
    std::optional<Tensor> (*read)(Layer&);
};

/// The first reader that knows a layer takes it.
constexpr auto layouts = std::to_array<Layout>({
    {"weight_scale", readComfyUi},
    {"weight_s_rel", readComfyUi},
    {"weight_scale", readCompressedTensors},
    {"weight_scale", readModelOptNvfp4},
    {"weight_scale", readScaledFp8},
    {"scale_weight", readOldComfyUi},
    {"weight_scale_inv", readBlockFp8},
    {"qweight", readAwq},
    {"qweight", readGptq},
    {"weight.quant_map", readBitsAndBytes},
    {"blocks", readGptOss},
});

constexpr const char* configKey = "quantization_config";
constexpr const char* olderConfigKey = "compression_config";

std::string_view leafOf(std::string_view name) {
    return name.substr(name.rfind('.') + 1);
}

/// The start of a tensor's name that it shares with its layer's other tensors.
std::string_view layerOf(std::string_view name) {
    const std::size_t nested = name.rfind(".weight.");
    return name.substr(0, nested == std::string_view::npos ? name.rfind('.') + 1 : nested + 1);
}

/// Whether it could be a quantized weight's codes, rather than a table of positions or a mask.
bool isCodes(const Tensor& tensor) {
    const DTypeInfo& type = info(tensor.dtype);
    const bool isLookup = tensor.name.ends_with("_ids") || tensor.name.ends_with("index") ||
                          tensor.name.ends_with("mask") || tensor.name.ends_with("bias");
    return !tensor.quantized && !isLookup && (type.isQuantized() || (type.isInteger() && type.bits <= 32)) &&
           tensor.shape.size() > 1;
}

/// Whether a name marks a part of a quantized weight for certain.
bool isPartName(std::string_view leaf) {
    constexpr auto names = std::to_array<std::string_view>(
        {"scale_weight", "qweight", "qzeros", "weight_packed", "absmax", "quant_map", "SCB", "comfy_quant", "W_q",
         "weight_zero_point", "weight_global_scale", "weight_s_rel"});
    return leaf.starts_with("weight_scale") || std::ranges::count(names, leaf) != 0;
}

/// Whether it marks one if its layer also has codes.
bool isScaleName(std::string_view leaf) {
    const bool isLearned =
        leaf.starts_with("logit_scale") || leaf.starts_with("layer_scale") || leaf.ends_with("scale_shift_table");
    return (!isLearned && leaf.find("scale") != std::string_view::npos) || leaf.ends_with("zero_point") ||
           leaf == "zeros";
}

bool isCacheScaleName(std::string_view leaf) {
    constexpr auto names = std::to_array<std::string_view>(
        {"k_scale", "v_scale", "q_scale", "kv_scale", "prob_scale", "k_zero_point", "v_zero_point", "q_zero_point"});
    return std::ranges::count(names, leaf) != 0;
}

/// Scales of activations and of the attention cache, which belong to no weight.
bool isLoneScaleName(std::string_view leaf) {
    constexpr auto names =
        std::to_array<std::string_view>({"input_scale", "scale_input", "activation_scale", "scaled_fp8"});
    return leaf.ends_with("zero_point") || isCacheScaleName(leaf) || std::ranges::count(names, leaf) != 0;
}

Json declaredConfig(const Json& config, const Metadata& metadata) {
    for (const Json* declared : {&member(config, configKey), &member(member(config, "text_config"), configKey),
                                 &member(config, olderConfigKey)}) {
        if (declared->is_object()) {
            return *declared;
        }
    }
    const std::string* text = findValue(metadata, configKey);
    try {
        return text ? parseJson(*text) : Json();
    } catch (const Error&) {
        return {};
    }
}

DType modelFloatType(const Json& config, const Metadata& metadata, std::span<const Tensor> tensors) {
    const std::string* inMetadata = findValue(metadata, "dtype");
    for (const std::string& name :
         {textOf(config, "dtype"), textOf(config, "torch_dtype"), inMetadata ? *inMetadata : ""}) {
        if (const auto type = parseDType(name); type && info(*type).isFloat() && info(*type).bits >= 16) {
            return *type;
        }
    }
    std::vector<Tensor> plain;
    std::ranges::copy_if(tensors, std::back_inserter(plain), [](const Tensor& tensor) {
        return leafOf(tensor.name) == "weight" || leafOf(tensor.name) == "bias";
    });
    return mainFloatType(plain);
}

using Causes = std::map<std::string, std::string, std::less<>>;

/// Replaces parts by weights. Returns, by layer, why a reader gave up on one.
Causes joinParts(std::vector<Tensor>& tensors, const Json& config, const Metadata& metadata) {
    const NameIndex names(tensors);
    const Context context{tensors,
                          names,
                          declaredConfig(config, metadata),
                          comfyLayersOf(metadata),
                          modelFloatType(config, metadata, tensors),
                          family::Family(config)};
    Causes causes;
    std::vector<bool> isPart(tensors.size());
    std::vector<std::pair<std::size_t, Tensor>> weights;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        for (const Layout& layout : layouts) {
            if (isPart[i] || !tensors[i].name.ends_with(layout.marker)) {
                continue;
            }
            const std::string prefix = tensors[i].name.substr(0, tensors[i].name.size() - layout.marker.size());
            Layer layer(context, prefix);
            try {
                std::optional<Tensor> weight = layout.read(layer);
                if (weight && std::ranges::none_of(layer.taken(), [&](std::size_t part) { return isPart[part]; })) {
                    std::ranges::for_each(layer.taken(), [&](std::size_t part) { isPart[part] = true; });
                    weights.emplace_back(layer.taken().front(), std::move(*weight));
                }
            } catch (const Error& error) {
                causes[std::string(layerOf(tensors[i].name))] = error.what();
                break;
            }
        }
    }
    for (auto& [index, weight] : weights) {
        tensors[index] = std::move(weight);
        isPart[index] = false;
    }
    removeMarked(tensors, isPart);
    return causes;
}

/// Pins what is left of quantization: the layers that no reader took, and scales that belong to no weight.
void pinLeftovers(std::vector<Tensor>& tensors, Causes causes, bool isDeclared, std::vector<Finding>& findings) {
    std::set<std::string_view> withCodes;
    for (const Tensor& tensor : tensors) {
        if (isCodes(tensor)) {
            withCodes.insert(layerOf(tensor.name));
        }
    }
    for (const Tensor& tensor : tensors) {
        const std::string_view leaf = leafOf(tensor.name);
        const bool besideCodes = withCodes.contains(layerOf(tensor.name));
        const bool isPart = isPartName(leaf) || (besideCodes && isScaleName(leaf) && !isLoneScaleName(leaf));
        const bool isDeclaredPart = (isCodes(tensor) && info(tensor.dtype).isInteger()) || leaf == "scales";
        if (!tensor.quantized && (isPart || (isDeclared && isDeclaredPart))) {
            causes.try_emplace(std::string(layerOf(tensor.name)), "Ingot does not know its layout");
        }
    }
    std::vector<std::string_view> foreign;
    std::string_view firstCause;
    for (Tensor& tensor : tensors) {
        const auto cause = causes.find(layerOf(tensor.name));
        if (cause != causes.end() && !tensor.quantized && leafOf(tensor.name) != "bias") {
            Notes& notes = tensor.editNotes();
            notes.pinned = "part of a quantized weight that cannot be read: " + cause->second;
            notes.foreignLayout = true;
            firstCause = foreign.empty() ? cause->second : firstCause;
            foreign.push_back(tensor.name);
        } else if (isLoneScaleName(leafOf(tensor.name))) {
            tensor.editNotes().pinned = "a scale, a zero point or a marker";
        }
    }
    if (!foreign.empty()) {
        findings.push_back({Severity::Warning,
                            fmt::format("Some quantized weights cannot be read ({}). They are shown raw, and can be "
                                        "copied but not converted: {}",
                                        firstCause, listOf(foreign)),
                            std::string(foreign.front())});
    }
}

/// The configs of a model's parts may each have a copy.
void removeConfigKeys(Json& config) {
    if (config.is_object()) {
        config.erase(configKey);
        config.erase(olderConfigKey);
        std::ranges::for_each(config, removeConfigKeys);
    }
}

/// Removes the scales of the attention cache and of plain layers' inputs. Some models learn vectors of such names.
void removeLoneScales(Export& part, const Json& previous) {
    const bool declaresCache = member(previous, "kv_cache_scheme").is_object();
    std::erase_if(part.tensors, [&](const Tensor& tensor) {
        const std::string_view leaf = leafOf(tensor.name);
        return isLoneScaleName(leaf) && (tensor.count() == 1 || (declaresCache && isCacheScaleName(leaf)));
    });
}

void removeDeclarations(Export& part) {
    removeConfigKeys(part.config);
    setValue(part.metadata, configKey, std::nullopt);
    setValue(part.metadata, comfyMetadataKey, std::nullopt);
    std::erase_if(part.tensors, [](const Tensor& tensor) { return leafOf(tensor.name) == "scaled_fp8"; });
}

} // namespace

void recognizeLayouts(std::vector<Tensor>& tensors, const Json& config, const Metadata& metadata,
                      std::vector<Finding>& findings) {
    const bool isDeclared = declaredConfig(config, metadata).is_object();
    const bool looksQuantized = isDeclared || std::ranges::any_of(tensors, [](const Tensor& tensor) {
                                    const std::string_view leaf = leafOf(tensor.name);
                                    return leaf != "weight" && (isPartName(leaf) || isScaleName(leaf));
                                });
    if (looksQuantized) {
        pinLeftovers(tensors, joinParts(tensors, config, metadata), isDeclared, findings);
    }
}

bool declareLayouts(Export& part, std::vector<std::string>& notices) {
    std::map<std::string_view, std::string_view> examples;
    std::size_t count = 0;
    for (const Tensor& tensor : part.tensors) {
        count += tensor.quantized ? 1U : 0U;
        if (tensor.quantized || tensor.notes().foreignLayout) {
            examples.try_emplace(tensor.quantized ? std::string_view(tensor.quantized->layout)
                                                  : "a layout that Ingot does not know",
                                 tensor.name);
        }
    }
    const Json previous = declaredConfig(part.config, part.metadata);
    const bool changed = count != part.keptCount || count != part.readCount;
    const std::string layout(examples.empty() ? "" : examples.begin()->first);
    if (changed && examples.size() > 1) {
        fail("no runtime loads a mix of {} ({}) and {} ({}); convert all of the quantized weights", layout,
             examples.begin()->second, examples.rbegin()->first, examples.rbegin()->second);
    }
    if (changed && (layout.empty() || layout == compressedTensorsLayout || layout == comfyUiLayout)) {
        removeDeclarations(part);
        if (part.readCount > 0 && !(layout == compressedTensorsLayout && keepsCacheScales(previous))) {
            removeLoneScales(part, previous);
        }
        if (!layout.empty()) {
            (layout == comfyUiLayout ? declareComfyUi : declareCompressedTensors)(part, previous);
        }
    } else if (part.hasDequantized) {
        fail("{} would stay in {} while other weights do not, which its runtime would not load; convert all of them",
             examples.begin()->second, layout);
    }
    // Without a config.json to carry it, the declaration rides in the metadata.
    if (const Json declared = declaredConfig(part.config, {}); !part.hasConfigFile && declared.is_object()) {
        setValue(part.metadata, configKey, dumpJson(declared));
        notices.emplace_back(
            "A runtime cannot load this file alone: it needs the model's folder, with the quantization declared in "
            "config.json. Export the folder to get one. Ingot itself reads the file back.");
    }
    return changed;
}

} // namespace ingot::safetensors
