#include "core/io/input_file.h"

#include "core/io/disk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

namespace ingot {
namespace {

FileStamp stampOf(const struct stat& status) {
    return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
            status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::pair<Descriptor, FileStamp> openRegular(const fs::path& path) {
    // Without O_NONBLOCK, a named pipe would hang here.
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file.isOpen() || ::fstat(file.number(), &status) != 0) {
        failSystem(path, "open it");
    }
    if (!S_ISREG(status.st_mode)) {
        fail("{}: is not a regular file", path.string());
    }
    return {std::move(file), stampOf(status)};
}

/// Past this many, a file is opened anew for each read, so that a thousand shards fit the usual limit of 1,024.
constexpr int mostHeldOpen = 256;
std::atomic<int> liveSources = 0;

class FileSource final : public ByteSource {
public:
    FileSource(fs::path path, Descriptor file, FileStamp stamp) : path_(std::move(path)), stamp_(stamp) {
        if (liveSources++ < mostHeldOpen) {
            held_ = std::move(file);
        }
    }
    ~FileSource() override { --liveSources; }

    [[nodiscard]] std::uint64_t size() const override { return stamp_.size; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        if (held_.isOpen()) {
            readFrom(held_, offset, out);
            return;
        }
        const auto [file, stamp] = openRegular(path_);
        if (stamp != stamp_) {
            failChanged();
        }
        readFrom(file, offset, out);
    }

private:
    void readFrom(const Descriptor& file, std::uint64_t offset, std::span<std::byte> out) const {
        if (!readAt(file, offset, out, path_)) {
            failChanged();
        }
    }

    [[noreturn]] void failChanged() const {
        fail("{}: changed on disk since it was opened; open it again", path_.string());
    }

    fs::path path_;
    FileStamp stamp_;
    Descriptor held_;
};

/// A cache keeps a model at `<model>/snapshots/<revision>/`, as links into `<model>/blobs/`. Those may link on to
/// `blobs/<the hash's first two digits>/<hash>` beside `<model>`, which all of the cache's models share.
bool isCacheBlob(const fs::path& target, const fs::path& folder) {
    const std::string hash = target.filename().string();
    for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
        const fs::path model = above.parent_path();
        if (above.filename() == "snapshots" &&
            (target.parent_path() == model / "blobs" ||
             (hash.size() == 64 && target.parent_path() == model.parent_path() / "blobs" / hash.substr(0, 2)))) {
            return true;
        }
    }
    return false;
}

} // namespace

std::optional<FileStamp> FileStamp::of(const fs::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(stampOf(status)) : std::nullopt;
}

InputFile InputFile::open(const fs::path& path) {
    auto [file, stamp] = openRegular(path);
    return {path, stamp, Bytes(std::make_shared<FileSource>(path, std::move(file), stamp))};
}

bool isWithin(const fs::path& path, const fs::path& folder) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path resolveInside(const fs::path& folder, std::string_view name) {
    const fs::path relative = fs::path(name).lexically_normal();
    if (name.empty() || name.find('\0') != std::string_view::npos) {
        fail("\"{}\" is not a file name", name);
    }
    if (relative.is_absolute() || *relative.begin() == "..") {
        fail("\"{}\" lies outside the model's folder, and is not read", name);
    }
    std::error_code error;
    const fs::path home = fs::weakly_canonical(fs::absolute(folder / "."), error) / "";
    const fs::path target = fs::weakly_canonical(home / relative, error);
    if (error) {
        fail("\"{}\" cannot be reached: {}", name, error.message());
    }
    if (!isWithin(target, home.parent_path()) && !isCacheBlob(target, home)) {
        fail("\"{}\" is a link to a file outside the model's folder, and is not read; copy the file in", name);
    }
    return folder / relative;
}

} // namespace ingot
