#include "core/io/input_file.h"

#include "core/io/disk.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

namespace ingot {
namespace {

std::pair<File, FileStamp> openRegular(const fs::path& path) {
    File file = File::openToRead(path);
    if (!file.isOpen()) {
        failSystem(path, "open it");
    }
    const std::optional<FileStamp> stamp = file.stamp();
    if (!stamp) {
        fail("{}: is not a regular file", path.string());
    }
    return {std::move(file), *stamp};
}

/// Past this many, a file is open only while it is among the latest read, so that a thousand shards fit the usual limit
/// of 1,024.
constexpr int mostHeldOpen = 192;
std::atomic<int> liveSources = 0;

/// The latest files that were opened again.
class Reopened {
public:
    using Shared = std::shared_ptr<const File>;

    Shared find(const ByteSource* source) {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find(files_, source, &Entry::first);
        return found == files_.end() ? nullptr : found->second;
    }
    void add(const ByteSource* source, Shared file) {
        constexpr std::size_t most = 64;
        const std::scoped_lock lock(mutex_);
        files_.emplace_front(source, std::move(file));
        files_.resize(std::min(files_.size(), most));
    }
    void forget(const ByteSource* source) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(files_, [&](const Entry& entry) { return entry.first == source; });
    }

private:
    using Entry = std::pair<const ByteSource*, Shared>;

    std::mutex mutex_;
    std::deque<Entry> files_;
};

/// Never destroyed, since a static object may hold a source.
Reopened& reopened() {
    static auto* const files = new Reopened();
    return *files;
}

class FileSource final : public ByteSource {
public:
    FileSource(fs::path path, File file, FileStamp stamp) : path_(std::move(path)), stamp_(stamp) {
        if (liveSources++ < mostHeldOpen) {
            held_ = std::move(file);
        }
    }
    ~FileSource() override {
        --liveSources;
        reopened().forget(this);
    }

    [[nodiscard]] std::uint64_t size() const override { return stamp_.size; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        if (!readAt(held_.isOpen() ? held_ : *reopen(), offset, out, path_)) {
            failChanged();
        }
    }

private:
    [[nodiscard]] Reopened::Shared reopen() const {
        if (Reopened::Shared known = reopened().find(this)) {
            return known;
        }
        auto [file, stamp] = openRegular(path_);
        if (stamp != stamp_) {
            failChanged();
        }
        auto shared = std::make_shared<const File>(std::move(file));
        reopened().add(this, shared);
        return shared;
    }

    [[noreturn]] void failChanged() const {
        fail("{}: changed on disk since it was opened; open it again", path_.string());
    }

    fs::path path_;
    FileStamp stamp_;
    File held_;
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

InputFile InputFile::open(const fs::path& path) {
    auto [file, stamp] = openRegular(path);
    return {path, stamp, Bytes(std::make_shared<FileSource>(path, std::move(file), stamp))};
}

bool isWithin(const fs::path& path, const fs::path& folder) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path resolveInside(const fs::path& folder, std::string_view name) {
    if (!canNameFile(name)) {
        fail("\"{}\" is not a file name", name);
    }
    const fs::path relative = fs::path(name).lexically_normal();
    if (relative.has_root_path() || *relative.begin() == "..") {
        fail("\"{}\" lies outside the model's folder, and is not read", name);
    }
    std::error_code error;
    const fs::path home = realPath(folder / ".", error) / "";
    const fs::path target = realPath(home / relative, error);
    if (error) {
        fail("\"{}\" cannot be reached: {}", name, error.message());
    }
    if (!isWithin(target, home.parent_path()) && !isCacheBlob(target, home)) {
        fail("\"{}\" is a link to a file outside the model's folder, and is not read; copy the file in", name);
    }
    return folder / relative;
}

} // namespace ingot
