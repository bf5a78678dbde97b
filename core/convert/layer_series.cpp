#include "core/convert/layer_series.h"

#include "core/convert/selection.h"
#include "core/family/roles.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

std::string shortName(std::string_view glob, std::size_t numberAt) {
    const std::size_t separator = glob.find_first_of("./", numberAt);
    std::string_view name = separator == std::string_view::npos ? glob : glob.substr(separator + 1);
    if (name.ends_with(".weight")) {
        name.remove_suffix(std::string_view(".weight").size());
    }
    return std::string(name);
}

std::map<std::string, LayerSeries> groupByNumber(std::span<const Tensor> tensors) {
    std::map<std::string, LayerSeries> byGlob;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        Job::current().throwIfCancelled();
        if (const std::optional<family::Number> layer = family::layerOf(tensors[i].name)) {
            const std::string glob = globAcrossLayers(tensors[i].name);
            LayerSeries& series = byGlob[glob];
            if (series.members.empty()) {
                series = {glob, shortName(glob, layer->start)};
            }
            series.bytes += tensors[i].storedSize();
            series.members.push_back({layer->value, i});
        }
    }
    return byGlob;
}

/// The start of a name up to the second word that ends in a digit, or the first if there is only one: "layer2.1" in a
/// ResNet, "down_blocks.0.resnets.1" in a UNet. The name's last two words never count.
std::string_view blockOf(std::string_view name) {
    const std::vector<std::string_view> words = split(name, "./");
    std::size_t end = 0;
    for (std::size_t word = 0, found = 0; word + 2 < words.size() && found < 2; ++word) {
        if (!words[word].empty() && isNumber(words[word].substr(words[word].size() - 1))) {
            end = static_cast<std::size_t>(words[word].data() - name.data()) + words[word].size();
            ++found;
        }
    }
    return name.substr(0, end);
}

/// Whether its blocks are numbered anew in each stage, as those of convolutional networks are.
bool hasStages(std::span<const Tensor> tensors) {
    constexpr std::ptrdiff_t fewestConvolutions = 8;
    return std::ranges::count_if(tensors, [](const Tensor& tensor) {
               return tensor.shape.size() == 4 && !blockOf(tensor.name).empty();
           }) >= fewestConvolutions;
}

/// Counts the blocks through all stages, in the order of their names.
std::map<std::string, LayerSeries> groupByBlock(std::span<const Tensor> tensors) {
    std::map<std::string, LayerSeries> byGlob;
    std::string_view last;
    std::uint32_t blocks = 0;
    for (const Tensor* tensor : inNaturalOrder(tensors)) {
        if (const std::string_view block = blockOf(tensor->name); !block.empty()) {
            blocks += std::exchange(last, block) != block ? 1 : 0;
            const std::string glob = "*" + tensor->name.substr(block.size());
            LayerSeries& series = byGlob.try_emplace(glob, LayerSeries{glob, shortName(glob, 0)}).first->second;
            // A batch norm's running statistics come last, since their range would flatten the weights' lines.
            series.bytes += glob.find(".running_") == std::string::npos ? tensor->storedSize() : 0;
            series.members.push_back({blocks - 1, static_cast<std::size_t>(tensor - tensors.data())});
        }
    }
    return byGlob;
}

} // namespace

std::vector<LayerSeries> seriesByLayer(std::span<const Tensor> tensors) {
    std::map<std::string, LayerSeries> byGlob = hasStages(tensors) ? groupByBlock(tensors) : groupByNumber(tensors);
    std::vector<LayerSeries> all;
    std::map<std::string, int> uses;
    for (auto& [glob, series] : byGlob) {
        std::ranges::stable_sort(series.members, {}, &LayerSeries::Member::layer);
        if (series.members.front().layer != series.members.back().layer) {
            ++uses[series.name];
            all.push_back(std::move(series));
        }
    }
    for (LayerSeries& series : all) {
        if (uses[series.name] > 1) {
            series.name = series.glob;
        }
    }
    std::ranges::stable_sort(all, std::greater(), &LayerSeries::bytes);
    return all;
}

} // namespace ingot
