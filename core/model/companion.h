#pragma once

#include "core/io/json.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// Reads the files that lie beside a model's weights, and remembers which it read.
class Companions {
public:
    explicit Companions(const Checkpoint& model);

    /// Nothing if there is no such file. These throw Error.
    std::optional<std::string> text(const std::string& name);
    /// Null if there is no such file.
    Json json(const std::string& name);

    [[nodiscard]] const fs::path& folder() const { return folder_; }
    [[nodiscard]] const std::vector<InputFile>& files() const { return files_; }

private:
    const Checkpoint& model_;
    fs::path folder_;
    std::vector<InputFile> files_;
};

} // namespace ingot
