#include "ui/models/layer_series.h"

#include "core/convert/selection.h"
#include "core/family/roles.h"
#include "core/io/job.h"

#include <algorithm>
#include <map>

namespace ingot::ui {
namespace {

std::string shortName(std::string_view glob, std::size_t numberAt) {
    const std::size_t separator = glob.find_first_of("./", numberAt);
    std::string_view name = separator == std::string_view::npos ? glob : glob.substr(separator + 1);
    if (name.ends_with(".weight")) {
        name.remove_suffix(std::string_view(".weight").size());
    }
    return std::string(name);
}

} // namespace

std::vector<LayerSeries> seriesByLayer(std::span<const Tensor> tensors) {
    std::map<std::string, LayerSeries> byGlob;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        Job::current().throwIfCancelled();
        if (const auto numbered = family::layerOf(tensors[i].name)) {
            const std::string glob = globAcrossLayers(tensors[i].name);
            LayerSeries& series = byGlob[glob];
            if (series.members.empty()) {
                series = {glob, shortName(glob, numbered->start)};
            }
            series.bytes += tensors[i].storedSize();
            series.members.push_back({numbered->value, i});
        }
    }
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

} // namespace ingot::ui
