#include "core/passes/merge/layer_finder.h"

#include "core/io/json.h"
#include "core/model/folder.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot {

LayerFinder::LayerFinder(const Checkpoint& model)
    : model_(model), modelType_(textOf(*model.folder->components.front().config, "model_type")) {
    constexpr std::size_t endingSize = std::string_view(".weight").size();
    for (std::size_t index = 0; index < model.tensors.size(); ++index) {
        const std::string_view name = model.tensors[index].name;
        if (!model.tensors[index].notes().leftOut.empty()) {
            continue;
        }
        byName_.emplace(name, index);
        if (name.ends_with(".weight") || name.ends_with(".in_proj_weight")) {
            const auto [entry, isNew] =
                byImageLayer_.emplace(family::imageLayerInModel(name.substr(0, name.size() - endingSize)), index);
            entry->second = isNew ? entry->second : std::nullopt;
        }
    }
    // The first level ends with the step down.
    for (int count = 4; count > 0; --count) {
        const bool endsHere = at(0, fmt::format("input_blocks_{}_0_op", count + 1)) ||
                              (at(0, fmt::format("down_blocks_0_resnets_{}_conv1", count - 1)) &&
                               !at(0, fmt::format("down_blocks_0_resnets_{}_conv1", count)));
        resnetsPerLevel_ = endsHere ? count : resnetsPerLevel_;
    }
}

std::optional<std::size_t> LayerFinder::findTensor(std::string_view name) const {
    for (const std::string& stored : family::storedNamesOf(name, modelType_)) {
        if (const auto found = byName_.find(stored); found != byName_.end()) {
            return found->second;
        }
    }
    return std::nullopt;
}

RowRange LayerFinder::whole(std::size_t tensor) const {
    const Shape& shape = model_.tensors[tensor].shape;
    return {.tensor = tensor, .rows = shape.empty() ? 1 : shape[0]};
}

std::optional<std::size_t> LayerFinder::at(int part, const std::string& path) const {
    const auto found = byImageLayer_.find({part, path});
    return found == byImageLayer_.end() ? std::nullopt : found->second;
}

std::vector<RowRange> LayerFinder::findLayer(std::string_view module) const {
    if (const std::optional<std::size_t> tensor = findTensor(fmt::format("{}.weight", module))) {
        return {whole(*tensor)};
    }
    family::ImageLayer layer = family::imageLayerInAdapter(module);
    std::vector<RowRange> ranges = findImageLayer(layer);
    // kohya's scripts count Flux's T5 as the third encoder, and diffusers as the second.
    if (ranges.empty() && layer.part == 3) {
        layer.part = 2;
        ranges = findImageLayer(layer);
    }
    return ranges;
}

std::vector<RowRange> LayerFinder::findImageLayer(const family::ImageLayer& layer) const {
    if (const auto tensor = at(layer.part, layer.path)) {
        return {whole(*tensor)};
    }
    for (const std::string& path :
         resnetsPerLevel_ > 0 ? family::otherUnetPaths(layer.path, resnetsPerLevel_) : std::vector<std::string>()) {
        if (const auto tensor = at(layer.part, path)) {
            return {whole(*tensor)};
        }
    }
    for (const family::SplitLayer& split : family::splitLayersWith(layer.path)) {
        std::vector<RowRange> ranges = findSplit(layer, split);
        if (split.swapsHalves && !ranges.empty()) {
            const std::uint64_t half = ranges[0].rows / 2;
            return {{ranges[0].tensor, 0, half, half}, {ranges[0].tensor, half, 0, half}};
        }
        if (!ranges.empty()) {
            return ranges;
        }
    }
    return {};
}

std::vector<RowRange> LayerFinder::findSplit(const family::ImageLayer& layer, const family::SplitLayer& split) const {
    std::vector<RowRange> ranges;
    if (layer.path == split.original) {
        for (std::uint64_t row = 0; const std::string& part : split.parts) {
            const auto tensor = at(layer.part, part);
            if (!tensor) {
                return {};
            }
            ranges.push_back(whole(*tensor));
            ranges.back().adapterRow = row;
            row += ranges.back().rows;
        }
        return ranges;
    }
    const auto tensor = at(layer.part, split.original);
    if (!tensor || split.parts.size() == 1) {
        return tensor ? std::vector{whole(*tensor)} : ranges;
    }
    const Shape& shape = model_.tensors[*tensor].shape;
    if (shape.size() != 2 || shape[0] / 3 < shape[1]) {
        return {};
    }
    const auto place = static_cast<std::uint64_t>(std::ranges::find(split.parts, layer.path) - split.parts.begin());
    return {{.tensor = *tensor, .row = place * shape[1], .rows = place < 3 ? shape[1] : shape[0] - 3 * shape[1]}};
}

} // namespace ingot
