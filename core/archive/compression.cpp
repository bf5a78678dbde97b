#include "core/archive/compression.h"

#include "core/io/text.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr auto compressions = std::to_array<CompressionInfo>({
    {Compression::None, "", "None", "Runtimes load it as it is."},
    {Compression::Zstd, ".zst", "Zstandard", "Ingot reads it in place, and zstd -d restores it anywhere."},
    {Compression::Ingot, ".ingot", "Ingot archive", "The smallest. Ingot reads it in place, and unpacks it."},
});

fs::path withoutTrailingSlash(const fs::path& path) {
    return path.has_filename() ? path : path.parent_path();
}

} // namespace

std::span<const CompressionInfo> allCompressions() {
    return compressions;
}

const CompressionInfo& info(Compression compression) {
    return compressions[static_cast<std::size_t>(compression)];
}

Compression compressionOf(const fs::path& path) {
    const std::string extension = lowerCase(withoutTrailingSlash(path).extension().string());
    const auto* row = std::ranges::find(compressions, extension, &CompressionInfo::extension);
    return row == compressions.end() ? Compression::None : row->compression;
}

fs::path withCompression(const fs::path& path, Compression compression) {
    const Compression current = compressionOf(path);
    if (current == compression) {
        return path;
    }
    fs::path name = withoutTrailingSlash(path);
    if (current != Compression::None) {
        name.replace_extension();
    }
    return name += info(compression).extension;
}

std::string extensionOf(const fs::path& path) {
    return lowerCase(withoutCompression(path).extension().string());
}

} // namespace ingot
