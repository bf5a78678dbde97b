// Writes the quantization_config that says which layers are quantized, and how.
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/parallel_sort.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <deque>
#include <map>
#include <ranges>
#include <set>

namespace ingot::safetensors {
namespace {

using Layers = std::vector<std::string_view>;

std::string patternFor(std::string_view word) {
    std::string pattern;
    for (const char c : word) {
        pattern.append(std::ispunct(static_cast<unsigned char>(c)) != 0 && c != '_' ? 1 : 0, '\\').append(1, c);
    }
    // transformers takes any pattern that spells "experts" for that of the routed ones.
    return word.ends_with("_experts") ? pattern.replace(pattern.size() - 1, 1, "[s]") : pattern;
}

/// Regular expressions for the ends of a layer's name, from its block's number on: shortest first, and those for
/// any block before those for its own.
std::vector<std::string> endingsOf(std::string_view layer) {
    const std::vector<std::string_view> words = split(layer, ".");
    const auto block = std::ranges::find_if(words, isNumber);
    std::vector<std::string> endings;
    if (!family::isInBlock(layer)) {
        return endings;
    }
    for (const bool anyBlock : {true, false}) {
        std::string ending;
        for (const std::string_view& word : words | std::views::reverse) {
            ending.insert(0,
                          (anyBlock && isNumber(word) ? R"(\d+)" : patternFor(word)) + (ending.empty() ? "" : R"(\.)"));
            if (&word <= std::to_address(block)) {
                endings.push_back(ending);
            }
        }
    }
    return endings;
}

/// The layers' names, and patterns that find them and no other layer whatever prefix a loader gives them: a BERT's
/// layers are under "bert." in one class and not in another.
Json namesAndPatterns(const std::map<std::string_view, Layers>& layersByGroup, std::string_view group) {
    Layers own = layersByGroup.at(group);
    parallelSort(own, naturalLess, std::identity());
    // Only a layer of the same last name can share an ending, and a model may have a hundred thousand others.
    const auto lastName = [](std::string_view layer) {
        const std::string_view last = layer.substr(layer.rfind('.') + 1);
        return isNumber(last) ? "" : last;
    };
    std::set<std::string_view> lastNames;
    std::ranges::transform(own, std::inserter(lastNames, lastNames.end()), lastName);
    std::set<std::string> taken;
    for (const auto& [other, layers] : layersByGroup) {
        for (const std::string_view layer : layers) {
            if (other != group && lastNames.contains(lastName(layer))) {
                std::ranges::move(endingsOf(layer), std::inserter(taken, taken.end()));
            }
        }
    }
    Json names = own;
    std::set<std::string> patterns;
    for (const std::string_view layer : own) {
        const std::vector<std::string> endings = endingsOf(layer);
        const auto free =
            std::ranges::find_if(endings, [&](const std::string& ending) { return !taken.contains(ending); });
        if (free != endings.end() && patterns.insert(*free).second) {
            names.push_back(fmt::format(R"(re:(.*\.)?{}$)", *free));
        }
    }
    return names;
}

/// vLLM takes "Linear" to mean a layer's experts too, and asks the config about the first of them.
void ignoreStackedExperts(std::span<const Tensor> tensors, Json& ignore) {
    std::set<std::string_view> parents;
    for (const Tensor& tensor : tensors) {
        if (tensor.shape.size() > 1 && !tensor.quantized && family::roleOf(tensor) == family::Role::StackedExperts) {
            const std::string_view name = tensor.name;
            parents.insert(name.substr(0, std::min(name.find(".experts."), name.rfind('.', name.rfind('.') - 1))));
        }
    }
    for (const std::string_view parent : parents) {
        for (const char* projection : {"gate_proj", "up_proj", "down_proj"}) {
            ignore.push_back(fmt::format("{}.experts.0.{}", parent, projection));
        }
    }
    if (!parents.empty()) {
        ignore.push_back(R"(re:.*\.experts\.\d+\.)");
    }
}

/// transformers runs experts, and whatever else it rebuilds, through the unpacker of the first group whose pattern
/// mentions experts, or else of the first group. Only fp8's lets plain weights pass, so they need an fp8 group that
/// matches no layer.
bool needsPlainExpertsGroup(const std::map<std::string_view, Layers>& layersByGroup, const family::Family& family) {
    bool isNeeded = family.has(family::Trait::Rebuilt);
    for (const auto& [declaration, layers] : layersByGroup) {
        if (std::ranges::any_of(layers, [](std::string_view layer) { return family::expertOf(layer).has_value(); })) {
            isNeeded = declaration.empty();
        }
    }
    return isNeeded;
}

/// Whether a weight's codes, scales and zero points say all about it.
bool standsAlone(const Tensor& tensor) {
    return std::ranges::all_of(tensor.parts(), [&](const Tensor& stored) {
        return stored.name.starts_with(tensor.name) && !stored.name.ends_with("g_idx");
    });
}

/// Only a weight that was read has a declaration of its own. The others share their scheme's.
std::string_view groupOf(const Quantized& weight, std::map<std::string_view, std::string>& ofSchemes) {
    if (weight.declaration.empty() && !ofSchemes.contains(weight.scheme)) {
        ofSchemes[weight.scheme] = dumpJson(compressedTensorsGroup(Scheme::parse(weight.scheme)));
    }
    return weight.declaration.empty() ? ofSchemes[weight.scheme] : weight.declaration;
}

} // namespace

void declareCompressedTensors(Export& part, const Json& previous) {
    const family::Family family(part.config);
    // Plain layers are the group with no declaration.
    std::map<std::string_view, Layers> layersByGroup{{"", {}}};
    std::deque<std::string> vllmNames;
    std::map<std::string_view, std::string> ofSchemes;
    bool quantizesOnlyBlocks = true;
    for (const Tensor& tensor : part.tensors) {
        if (tensor.shape.size() != 2) {
            continue;
        }
        const bool isWeight = tensor.name.ends_with(".weight");
        const std::string_view layer(tensor.name.data(), isWeight ? tensor.name.rfind('.') : tensor.name.size());
        const std::string_view group = tensor.quantized ? groupOf(*tensor.quantized, ofSchemes) : "";
        if (isWeight) {
            layersByGroup[group].push_back(layer);
            quantizesOnlyBlocks = quantizesOnlyBlocks && (!tensor.quantized || family::isInBlock(layer));
        }
        if (std::string other = family.vllmNameOf(layer); !other.empty()) {
            layersByGroup[group].emplace_back(vllmNames.emplace_back(std::move(other)));
        }
    }
    const bool hasOneScheme = layersByGroup.size() == 2;

    // A model also has layers that its file lacks: a tied head, or a new one for another task.
    Json ignore = namesAndPatterns(layersByGroup, "");
    if (std::ranges::count(part.tensors, "lm_head.weight", &Tensor::name) == 0) {
        ignore.push_back("lm_head");
    }
    if (quantizesOnlyBlocks) {
        ignore.push_back(R"(re:(?!(.*\.)?\d+\.).)"); // vLLM gives some layers in blocks no name at all.
    }
    ignoreStackedExperts(part.tensors, ignore);
    Json config{{"quant_method", compressedTensorsLayout}, {"quantization_status", "compressed"}, {"ignore", ignore}};
    for (const auto& [declaration, layers] : layersByGroup | std::views::drop(1)) {
        Json group = parseJson(declaration);
        group["targets"] = hasOneScheme ? Json{"Linear"} : namesAndPatterns(layersByGroup, declaration);
        config["format"] = !config.contains("format") || config["format"] == group["format"] ? group["format"]
                                                                                             : Json("mixed-precision");
        Json& groups = config["config_groups"];
        const std::string name = fmt::format("group_{}", groups.size());
        groups[name] = std::move(group);
    }
    if (config["format"] != "float-quantized" && needsPlainExpertsGroup(layersByGroup, family)) {
        Json& group = config["config_groups"]["plain_experts"] = compressedTensorsGroup(Scheme::parse("fp8"));
        group["targets"] = Json{"re:(?!)experts"};
    }
    if (keepsCacheScales(previous)) {
        config["kv_cache_scheme"] = previous["kv_cache_scheme"];
    } else if (hasOneScheme && std::ranges::all_of(part.tensors, standsAlone)) {
        // Otherwise transformers unpacks on the first call of the whole model, which much of its own code bypasses.
        // Unpacking on load takes one scheme for all layers. vLLM pays this key no heed.
        config["dequantize"] = true;
    }
    if (!part.config.is_object()) {
        part.config = Json::object();
    }
    part.config["quantization_config"] = std::move(config);
}

bool keepsCacheScales(const Json& previous) {
    return textOf(previous, "quant_method") == compressedTensorsLayout &&
           member(previous, "kv_cache_scheme").is_object();
}

} // namespace ingot::safetensors
