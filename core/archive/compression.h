#pragma once

#include "core/io/input_file.h"

namespace ingot {

enum class Compression : std::uint8_t { None, Zstd, Ingot };

struct CompressionInfo {
    Compression compression;
    std::string_view extension; ///< With its dot; empty for None.
    std::string_view title;
    std::string_view summary;
};

/// None first.
std::span<const CompressionInfo> allCompressions();
const CompressionInfo& info(Compression compression);

/// What the name of a file or a folder says.
Compression compressionOf(const fs::path& path);
/// The name with this compression's extension in place of any other's.
fs::path withCompression(const fs::path& path, Compression compression);
inline fs::path withoutCompression(const fs::path& path) {
    return withCompression(path, Compression::None);
}
/// In lower case and with its dot; of a compressed file, the one before the compression's.
std::string extensionOf(const fs::path& path);

} // namespace ingot
