#include "core/io/spool_file.h"

#include "core/io/disk.h"

#include <algorithm>

namespace ingot {

SpoolFile::SpoolFile(const fs::path& original) {
    std::vector<fs::path> folders = temporaryFolders();
    if (const char* chosen = std::getenv("TMPDIR")) {
        folders.insert(folders.begin(), chosen);
    }
    folders.push_back(original.parent_path() / ".");
    for (const fs::path& folder : folders) {
        file_ = File::createScratch(folder);
        if (file_.isOpen()) {
            folder_ = folder;
            shownAs_ = fmt::format("{}: its working copy in {} (TMPDIR moves it)", original.string(), folder.string());
            return;
        }
    }
    fail("{}: there is nowhere to keep a working copy of it; set TMPDIR to a folder on a local disk",
         original.string());
}

void SpoolFile::requireRoomFor(std::uint64_t size) const {
    requireFreeSpace(folder_, size - std::min(size, size_), shownAs_);
}

void SpoolFile::append(std::span<const std::byte> bytes) {
    writeAt(file_, size_, bytes, shownAs_);
    size_ += bytes.size();
}

void SpoolFile::read(std::uint64_t offset, std::span<std::byte> out) const {
    if (!readAt(file_, offset, out, shownAs_)) {
        fail("{}: was cut short", shownAs_.string());
    }
}

} // namespace ingot
