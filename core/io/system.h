// All that Ingot asks of an operating system. Each system has one file that answers: system_linux.cpp and
// system_windows.cpp. The operations of std::filesystem are among the questions, since MinGW's know nothing of links,
// network paths or long paths.
#pragma once

#include "core/io/input_file.h"

#include <cstdio>
#include <system_error>
#include <utility>

namespace ingot {

/// An open file, which any number of threads may read and write at once.
class File {
public:
    File() = default;
    File(File&& other) noexcept : handle_(std::exchange(other.handle_, -1)) {}
    File& operator=(File&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~File();

    // Whatever fails here leaves its cause in lastSystemError().

    /// Others can still rename and remove it.
    static File openToRead(const fs::path& path);
    /// Fails if the name is taken.
    static File create(const fs::path& path);
    /// On a real disk, and gone once it is closed, even by a kill.
    static File createScratch(const fs::path& folder);
    /// Makes isLocked(path) true for as long as it is open.
    static File createLock(const fs::path& path);

    [[nodiscard]] bool isOpen() const { return handle_ != -1; }
    /// Nothing, unless it is a regular file.
    [[nodiscard]] std::optional<FileStamp> stamp() const;
    /// These two return the number of bytes done, which may be fewer than were asked for.
    [[nodiscard]] std::optional<std::size_t> readSome(std::uint64_t offset, std::span<std::byte> out) const;
    [[nodiscard]] std::optional<std::size_t> writeSome(std::uint64_t offset, std::span<const std::byte> bytes) const;
    /// Ends it at this size, and waits until it is on disk.
    [[nodiscard]] bool finish(std::uint64_t size) const;

    /// These two are only hints, for speed.
    void reserve(std::uint64_t size) const;
    void startWriteBack(std::uint64_t offset, std::uint64_t size) const;

private:
    explicit File(std::intptr_t handle) : handle_(handle) {}

    std::intptr_t handle_ = -1;
};

std::error_code lastSystemError();
bool isLocked(const fs::path& path);
/// To be read from start to end, so it may be a pipe. Null if it cannot be opened.
std::FILE* openStream(const fs::path& path);

// Names

enum class Links : std::uint8_t { Followed, NotFollowed };

/// `not_found` for whatever cannot be reached.
fs::file_type fileTypeOf(const fs::path& path, Links links);
std::vector<fs::path> namesIn(const fs::path& folder, std::error_code& error);
fs::path absolutePath(const fs::path& path);
/// Absolute, and without `.` and `..`, by the names alone.
fs::path normalPath(const fs::path& path);
/// The same, but with the links resolved, as far as it exists.
fs::path realPath(const fs::path& path, std::error_code& error);
/// Whether this text, taken as a path, could be nothing but the names of folders and a file.
bool canNameFile(std::string_view text);

/// As good as unlimited, where the file system does not say.
std::uint64_t freeSpace(const fs::path& folder);
fs::path homeFolder();
/// Where the system keeps temporary files, the best place for large ones first.
std::vector<fs::path> temporaryFolders();

// Changes

/// With those above it. It may exist.
std::error_code makeFolders(const fs::path& folder);
/// Keeps it out of other people's sight, as far as the drive can.
void makePrivate(const fs::path& folder);
/// Between regular files, as far as the drive can.
void copyPermissions(const fs::path& from, const fs::path& to);
/// Renames, unless `to` is taken.
[[nodiscard]] std::error_code moveToFreeName(const fs::path& from, const fs::path& to);
/// Renames a file, in place of any that is at `to`, even one that is being read.
[[nodiscard]] std::error_code moveOver(const fs::path& from, const fs::path& to);
/// A file, a link or an empty folder. It need not exist.
std::error_code removeName(const fs::path& path);
/// Waits until the renames in it are on disk.
void syncFolder(const fs::path& folder);

// The process

/// A program's first call. It sets up the allocator and the terminal for Ingot's work.
void prepareProcess();
/// Has Ctrl-C, and any other request to end, call `stop`, which must be safe in a signal handler.
void onInterrupt(void (*stop)());
/// Ends the process as that request would have.
void endAsInterrupted();
bool errorsGoToTerminal();

enum class Shell : std::uint8_t { Posix, PowerShell };
Shell usualShell();

/// The same for all processes whose ids can be compared.
std::string machineName();
std::uint32_t processId();
bool hasProcessEnded(std::uint32_t id);

void atThreadEnd(void (*destroy)(void*), void* object);
/// Keeps oneDNN from starting threads of its own for this thread's calls.
void confineMatrixLibrary();

using LargeBlock = std::unique_ptr<void, void (*)(void*)>;
/// Uninitialized memory. From a few megabytes on it is in huge pages where the system has them, since faulting in small
/// ones takes longer than filling them.
LargeBlock allocateLarge(std::size_t size);
/// Gives the system back the memory that the allocator keeps for threads which have freed it.
void releaseFreeMemory();

} // namespace ingot
