#include "ui/document/catalog.h"

#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/model/node_paths.h"
#include "core/passes/take_weights.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot::ui {
namespace {

std::vector<Tensor> underNodePaths(std::span<const Tensor> tensors) {
    const std::vector<std::string> paths = nodePathsOf(tensors);
    std::vector<Tensor> renamed(tensors.begin(), tensors.begin() + std::ssize(paths));
    for (std::size_t i = 0; i < paths.size(); ++i) {
        renamed[i].name = paths[i].empty() ? tensors[i].name : paths[i];
    }
    return renamed;
}

} // namespace

Catalog::Catalog(CheckpointPtr opened)
    : checkpoint(std::move(opened)), renamed(underNodePaths(checkpoint->tensors)), tree(listed()),
      totals(totalsByType(*checkpoint)), identity(identify(checkpoint)),
      weightChoices(ingot::weightChoices(*checkpoint)), usualTarget(&findTarget("", *checkpoint)),
      storedSize(checkpoint->storedSize()) {
    std::ranges::copy_if(allTargets(), std::back_inserter(targets),
                         [this](const Target* target) { return target->takes(*checkpoint); });
    for (const InputFile& file : checkpoint->files) {
        fileSize += file.bytes.size();
    }
    for (const Tensor& tensor : checkpoint->tensors) {
        counts.push_back(tensor.count());
        types.push_back(tensor.typeLabel());
        lowerCaseNames.push_back(lowerCase(tensor.name));
        if (const std::string& shown = nameOf(counts.size() - 1); !renamed.empty() && shown != tensor.name) {
            lowerCaseNames.back() += " " + lowerCase(shown);
        }
    }
}

} // namespace ingot::ui
