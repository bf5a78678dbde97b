#include "core/io/spool_file.h"

#include "core/io/disk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

bool isOnDisk(const fs::path& folder) {
    struct statfs status{};
    return ::statfs(folder.c_str(), &status) == 0 && std::cmp_not_equal(status.f_type, TMPFS_MAGIC) &&
           std::cmp_not_equal(status.f_type, RAMFS_MAGIC);
}

} // namespace

SpoolFile::SpoolFile(const fs::path& original) {
    const char* chosen = std::getenv("TMPDIR");
    for (const fs::path& folder :
         std::initializer_list<fs::path>{chosen ? chosen : "", "/var/tmp", "/tmp", original.parent_path() / "."}) {
        if (isOnDisk(folder)) {
            file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
        }
        if (file_.isOpen()) {
            folder_ = folder;
            shownAs_ = fmt::format("{}: its unpacked copy in {} (TMPDIR moves it)", original.string(), folder.string());
            return;
        }
    }
    fail("{}: there is nowhere to unpack it; set TMPDIR to a folder on a local disk", original.string());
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
