#include "core/formats/hub_cache.h"

#include "core/io/disk.h"
#include "core/io/text.h"

namespace ingot {

std::optional<std::string> cachedModelName(const fs::path& path) {
    for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
        if (const std::string name = folder.filename().string(); name.starts_with("models--")) {
            return name.substr(name.rfind("--") + 2);
        }
    }
    return std::nullopt;
}

std::optional<fs::path> currentSnapshot(const fs::path& folder) {
    if (!isRegularFile(folder / "refs/main") || !isDirectory(folder / "snapshots")) {
        return std::nullopt;
    }
    const Bytes reference = InputFile::open(folder / "refs/main").bytes;
    const std::string text = reference.slice(0, std::min<std::uint64_t>(reference.size(), 64)).toString();
    return resolveInside(folder / "snapshots", split(text, " \r\n/").front());
}

} // namespace ingot
