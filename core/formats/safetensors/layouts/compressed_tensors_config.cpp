// Writes the quantization_config that says which layers are quantized, and how.
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/parallel_sort.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <map>
#include <ranges>
#include <set>

namespace ingot::safetensors {
namespace {

using Layers = std::vector<std::string_view>;

/// Regular expressions for the ends of a layer's name, from its block's number on: shortest first, and those for
/// any block before those for its own.
std::vector<std::string> endingsOf(std::string_view layer) {
    const std::vector<std::string_view> words = split(layer, ".");
    const auto block = std::ranges::find_if(words, isNumber);
    std::vector<std::string> endings;
    if (!isInBlock(layer)) {
        return endings;
    }
    for (const bool anyBlock : {true, false}) {
        std::string ending;
        for (const std::string_view& word : words | std::views::reverse) {
            std::string escaped;
            for (const char c : word) {
                escaped.append(std::ispunct(static_cast<unsigned char>(c)) != 0 && c != '_' ? 1 : 0, '\\').append(1, c);
            }
            ending.insert(0, (anyBlock && isNumber(word) ? R"(\d+)" : escaped) + (ending.empty() ? "" : R"(\.)"));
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

} // namespace

bool isInBlock(std::string_view layer) {
    const std::vector<std::string_view> words = split(layer, "./");
    return std::any_of(words.begin(), words.end() - 1, isNumber);
}

void declareCompressedTensors(Export& part, const Json& previous) {
    // Plain layers are the group with no declaration.
    std::map<std::string_view, Layers> layersByGroup{{"", {}}};
    bool quantizesOnlyBlocks = true;
    for (const Tensor& tensor : part.tensors) {
        if (tensor.name.ends_with(".weight") && tensor.shape.size() == 2) {
            const std::string_view layer(tensor.name.data(), tensor.name.rfind('.'));
            layersByGroup[tensor.quantized ? std::string_view(tensor.quantized->declaration) : ""].push_back(layer);
            quantizesOnlyBlocks = quantizesOnlyBlocks && (!tensor.quantized || isInBlock(layer));
        }
    }

    // A model also has layers that its file lacks: a tied head, or a new one for another task.
    Json ignore = namesAndPatterns(layersByGroup, "");
    if (std::ranges::count(part.tensors, "lm_head.weight", &Tensor::name) == 0) {
        ignore.push_back("lm_head");
    }
    if (quantizesOnlyBlocks) {
        ignore.push_back(R"(re:(?!(.*\.)?\d+\.))");
    }
    Json config{{"quant_method", compressedTensorsLayout}, {"quantization_status", "compressed"}, {"ignore", ignore}};
    for (const auto& [declaration, layers] : layersByGroup) {
        if (declaration.empty()) {
            continue;
        }
        Json group = parseJson(declaration);
        group["targets"] = layersByGroup.size() == 2 ? Json{"Linear"} : namesAndPatterns(layersByGroup, declaration);
        config["format"] = !config.contains("format") || config["format"] == group["format"] ? group["format"]
                                                                                             : Json("mixed-precision");
        Json& groups = config["config_groups"];
        const std::string name = fmt::format("group_{}", groups.size());
        groups[name] = std::move(group);
    }
    // transformers runs experts through the unpacker of the first group whose pattern mentions them, or else of the
    // first group. Only fp8's lets plain ones pass, so they get an fp8 group that matches no layer.
    if (config["format"] != "float-quantized" && std::ranges::any_of(layersByGroup[""], [](std::string_view layer) {
            return layer.find(".experts.") != std::string::npos;
        })) {
        config["config_groups"]["plain_experts"] = {
            {"format", "float-quantized"},
            {"targets", {"re:(?!)experts"}},
            {"weights", {{"num_bits", 8}, {"type", "float"}, {"strategy", "channel"}}}};
    }
    if (textOf(previous, "quant_method") == compressedTensorsLayout &&
        member(previous, "kv_cache_scheme").is_object()) {
        config["kv_cache_scheme"] = previous["kv_cache_scheme"];
    }
    if (!part.config.is_object()) {
        part.config = Json::object();
    }
    part.config["quantization_config"] = std::move(config);
}

} // namespace ingot::safetensors
