#include "core/io/system.h"

#include <cxxabi.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <new>

// Declared here, since omp.h belongs to one compiler and the linter is another.
extern "C" void omp_set_num_threads(int count);

namespace ingot {
namespace {

int descriptorOf(std::intptr_t handle) {
    return static_cast<int>(handle);
}

FileStamp stampOf(const struct stat& status) {
    return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
            status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::optional<std::size_t> countOrFailure(ssize_t count) {
    return count < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(count));
}

/// NFS and CIFS pass on to their server only the lock of a regular file that is open for writing.
constexpr int lockFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;

void (*stopWork)() = nullptr;
volatile std::sig_atomic_t stoppedBy = 0;

} // namespace

File::~File() {
    if (isOpen()) {
        ::close(descriptorOf(handle_));
    }
}

File File::openToRead(const fs::path& path) {
    // Without O_NONBLOCK, a named pipe would hang here.
    return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

File File::create(const fs::path& path) {
    return File(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

File File::createScratch(const fs::path& folder) {
    struct statfs status{};
    const bool isOnDisk = ::statfs(folder.c_str(), &status) == 0 && std::cmp_not_equal(status.f_type, TMPFS_MAGIC) &&
                          std::cmp_not_equal(status.f_type, RAMFS_MAGIC);
    return isOnDisk ? File(::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) : File();
}

File File::createLock(const fs::path& path) {
    const int lock = ::open(path.c_str(), lockFlags | O_CREAT, 0600);
    ::flock(lock, LOCK_EX | LOCK_NB);
    return File(lock);
}

std::optional<FileStamp> File::stamp() const {
    struct stat status{};
    const bool isRegular = ::fstat(descriptorOf(handle_), &status) == 0 && S_ISREG(status.st_mode);
    return isRegular ? std::optional(stampOf(status)) : std::nullopt;
}

std::optional<std::size_t> File::readSome(std::uint64_t offset, std::span<std::byte> out) const {
    return countOrFailure(::pread(descriptorOf(handle_), out.data(), out.size(), static_cast<off_t>(offset)));
}

std::optional<std::size_t> File::writeSome(std::uint64_t offset, std::span<const std::byte> bytes) const {
    return countOrFailure(::pwrite(descriptorOf(handle_), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
}

bool File::finish(std::uint64_t size) const {
    return ::ftruncate(descriptorOf(handle_), static_cast<off_t>(size)) == 0 && ::fsync(descriptorOf(handle_)) == 0;
}

void File::reserve(std::uint64_t size) const {
    (void)::fallocate(descriptorOf(handle_), 0, 0, static_cast<off_t>(size));
}

void File::startWriteBack(std::uint64_t offset, std::uint64_t size) const {
    ::sync_file_range(descriptorOf(handle_), static_cast<off_t>(offset), static_cast<off_t>(size),
                      SYNC_FILE_RANGE_WRITE);
}

std::optional<FileStamp> FileStamp::of(const fs::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(stampOf(status)) : std::nullopt;
}

std::error_code lastSystemError() {
    return {errno, std::generic_category()};
}

bool isLocked(const fs::path& path) {
    const int lock = ::open(path.c_str(), lockFlags);
    if (lock < 0) {
        return false;
    }
    const bool isHeld = ::flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    ::close(lock);
    return isHeld;
}

std::FILE* openStream(const fs::path& path) {
    return std::fopen(path.c_str(), "rbe");
}

fs::file_type fileTypeOf(const fs::path& path, Links links) {
    std::error_code error;
    const fs::file_status status = links == Links::Followed ? fs::status(path, error) : fs::symlink_status(path, error);
    return error ? fs::file_type::not_found : status.type();
}

std::vector<fs::path> namesIn(const fs::path& folder, std::error_code& error) {
    std::vector<fs::path> names;
    for (fs::directory_iterator entry(folder, error); entry != fs::end(entry); entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    return names;
}

fs::path absolutePath(const fs::path& path) {
    return fs::absolute(path);
}

fs::path normalPath(const fs::path& path) {
    return fs::absolute(path).lexically_normal();
}

fs::path realPath(const fs::path& path, std::error_code& error) {
    const fs::path absolute = fs::absolute(path, error);
    return error ? path : fs::weakly_canonical(absolute, error);
}

bool canNameFile(std::string_view text) {
    return !text.empty() && text.find('\0') == std::string_view::npos;
}

std::uint64_t freeSpace(const fs::path& folder) {
    std::error_code unknown;
    const fs::space_info space = fs::space(folder, unknown);
    return unknown || space.capacity == 0 ? std::numeric_limits<std::uint64_t>::max() : space.available;
}

fs::path homeFolder() {
    const char* home = std::getenv("HOME");
    return home ? home : ".";
}

std::vector<fs::path> temporaryFolders() {
    return {"/var/tmp", "/tmp"};
}

std::error_code makeFolders(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    return error;
}

void makePrivate(const fs::path& folder) {
    std::error_code ignored;
    fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, ignored);
}

void copyPermissions(const fs::path& from, const fs::path& to) {
    std::error_code ignored;
    if (const fs::file_status status = fs::symlink_status(from, ignored); fs::is_regular_file(status)) {
        fs::permissions(to, status.permissions(), ignored);
    }
}

std::error_code moveToFreeName(const fs::path& from, const fs::path& to) {
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) {
        return {};
    }
    // NFS and FUSE do not take the flag, but the kernel has just found the name free.
    return errno == EINVAL ? moveOver(from, to) : lastSystemError();
}

std::error_code moveOver(const fs::path& from, const fs::path& to) {
    return std::rename(from.c_str(), to.c_str()) == 0 ? std::error_code() : lastSystemError();
}

std::error_code removeName(const fs::path& path) {
    std::error_code error;
    fs::remove(path, error);
    return error;
}

void syncFolder(const fs::path& folder) {
    if (const int opened = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); opened >= 0) {
        ::fsync(opened);
        ::close(opened);
    }
}

void prepareProcess() {
    // By default the allocator gives a band's vectors back to the system after each band, and faulting them in again
    // takes longer than the arithmetic. Its fast bins leave the small blocks that workers free for whichever thread
    // next frees a large one to merge, which stalls the window.
    ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
    ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
    ::mallopt(M_TOP_PAD, 4 << 20);
    ::mallopt(M_MXFAST, 0);
    // A write past the limit on file size should fail like any other.
    std::signal(SIGXFSZ, SIG_IGN);
}

void onInterrupt(void (*stop)()) {
    stopWork = stop;
    const auto handle = [](int signal) {
        stoppedBy = signal;
        stopWork();
    };
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // One that is ignored, as under nohup, stays so.
        if (std::signal(signal, handle) == SIG_IGN) {
            std::signal(signal, SIG_IGN);
        }
    }
}

void endAsInterrupted() {
    std::signal(stoppedBy, SIG_DFL);
    std::raise(stoppedBy);
}

bool errorsGoToTerminal() {
    return ::isatty(STDERR_FILENO) != 0;
}

Shell usualShell() {
    return Shell::Posix;
}

std::string machineName() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::uint32_t processId() {
    return static_cast<std::uint32_t>(::getpid());
}

bool hasProcessEnded(std::uint32_t id) {
    const auto process = static_cast<pid_t>(id);
    return process > 0 && ::kill(process, 0) != 0 && errno == ESRCH;
}

void atThreadEnd(void (*destroy)(void*), void* object) {
    // The last is any address in this program, which must stay loaded until then.
    abi::__cxa_thread_atexit(destroy, object, static_cast<void*>(&stopWork));
}

void confineMatrixLibrary() {
    omp_set_num_threads(1);
}

LargeBlock allocateLarge(std::size_t size) {
    static constexpr std::size_t hugePage = std::size_t{2} << 20;
    if (size < 4 * hugePage) {
        return {::operator new(size), ::operator delete };
    }
    LargeBlock block(::operator new(size, std::align_val_t{hugePage}),
                     [](void* memory) { ::operator delete(memory, std::align_val_t{hugePage}); });
    ::madvise(block.get(), size / hugePage * hugePage, MADV_HUGEPAGE);
    return block;
}

void releaseFreeMemory() {
    ::malloc_trim(0);
}

} // namespace ingot
