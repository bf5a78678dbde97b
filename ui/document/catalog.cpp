#include "ui/document/catalog.h"

#include "core/io/text.h"

namespace ingot::ui {

Catalog::Catalog(CheckpointPtr opened)
    : checkpoint(std::move(opened)), tree(checkpoint->tensors), totals(totalsByType(*checkpoint)),
      parameters(checkpoint->parameters()) {
    for (const InputFile& file : checkpoint->files) {
        fileSize += file.bytes.size();
    }
    for (const Tensor& tensor : checkpoint->tensors) {
        counts.push_back(tensor.count());
        types.push_back(tensor.typeLabel());
        lowerCaseNames.push_back(lowerCase(tensor.name));
    }
}

std::string modelName(const fs::path& path) {
    fs::path named = path.lexically_normal();
    named = named.has_filename() ? named : named.parent_path();
    for (fs::path folder = named; folder.has_relative_path(); folder = folder.parent_path()) {
        const std::string repository = folder.parent_path().parent_path().filename();
        if (folder.parent_path().filename() == "snapshots" && repository.starts_with("models--")) {
            const std::string name = repository.substr(repository.rfind("--") + 2);
            return folder == named ? name : name + "/" + named.filename().string();
        }
    }
    return named.filename();
}

} // namespace ingot::ui
