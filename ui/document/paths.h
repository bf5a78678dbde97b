#pragma once

#include "core/io/input_file.h"

#include <QString>

namespace ingot::ui {

/// With the system's own separators.
fs::path toPath(const QString& path);
QString fromPath(const fs::path& path);

/// What the user means by a path: the whole model of a shard, or the latest checkpoint of a training run.
fs::path modelAt(const fs::path& path);
/// What to call the model at a path: its file or folder, with its training run or its Hugging Face repository.
std::string modelName(const fs::path& path);

} // namespace ingot::ui
