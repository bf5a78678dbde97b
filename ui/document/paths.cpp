#include "ui/document/paths.h"

#include "core/analysis/training_run.h"
#include "core/formats/folder/folder_reader.h"
#include "core/formats/hub_cache.h"
#include "core/formats/registry.h"

#include <QFile>

namespace ingot::ui {

fs::path toPath(const QString& path) {
    return fs::path(QFile::encodeName(path).toStdString()).make_preferred();
}

QString fromPath(const fs::path& path) {
    return QFile::decodeName(path.string().c_str());
}

fs::path modelAt(const fs::path& path) {
    return latestOfRun(wholeModelOf(path));
}

std::string modelName(const fs::path& path) {
    fs::path named = path.lexically_normal();
    named = named.has_filename() ? named : named.parent_path();
    if (const std::optional<std::string> name = cachedModelName(named);
        name && !named.filename().string().starts_with("models--")) {
        return named.parent_path().filename() == "snapshots" ? *name : *name + "/" + named.filename().string();
    }
    const std::string name = named.filename().string();
    return name.starts_with(checkpointPrefix) ? named.parent_path().filename().string() + "/" + name : name;
}

} // namespace ingot::ui
