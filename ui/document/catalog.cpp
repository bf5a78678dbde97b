#include "ui/document/catalog.h"

#include "core/io/text.h"

namespace ingot::ui {

Catalog::Catalog(CheckpointPtr opened)
    : checkpoint(std::move(opened)), tree(checkpoint->tensors), totals(totalsByType(*checkpoint)),
      parameters(checkpoint->parameters()) {
    for (const Tensor& tensor : checkpoint->tensors) {
        counts.push_back(tensor.count());
        types.push_back(tensor.typeLabel());
        lowerCaseNames.push_back(lowerCase(tensor.name));
    }
}

std::string modelName(const fs::path& path) {
    const fs::path named = path.has_filename() ? path : path.parent_path();
    const std::string repository = named.parent_path().parent_path().filename();
    if (named.parent_path().filename() == "snapshots" && repository.starts_with("models--")) {
        return repository.substr(repository.rfind("--") + 2);
    }
    return named.filename();
}

} // namespace ingot::ui
