#pragma once

#include "core/io/input_file.h"

namespace ingot::archive {

inline constexpr std::string_view zipSignature = "PK\x03\x04";
inline constexpr std::size_t mostZipMembers = 500'000;

struct ZipMember {
    std::string name;
    /// A range of the file or, if the member is deflated, bytes that are unpacked to disk when they are first read.
    Bytes content;
};

/// The files in a zip archive, in its order. Throws Error, which does not name the file.
std::vector<ZipMember> listZip(const InputFile& file);

/// The name of the first member, from the start of an archive. It may be cut short.
std::string_view firstZipName(std::string_view head);

} // namespace ingot::archive
