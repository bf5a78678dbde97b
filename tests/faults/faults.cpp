// Preloaded into a program, this raises the signal INGOT_FAULT_SIGNAL just before its INGOT_FAULT_AT-th change to the
// file system, or with no signal makes that change fail. Tests step through every such point.
// With INGOT_FAULT_HOST, the program runs as on a machine of that name whose drive is shared: no other sees its
// locks, and permissions cannot be set.
#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

int setting(const char* name) {
    const char* text = std::getenv(name);
    return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
}

std::atomic<int> changes = 0;

template <typename Result = int, typename... Args>
Result real(const char* name, Args... args) {
    return reinterpret_cast<Result (*)(Args...)>(::dlsym(RTLD_NEXT, name))(args...);
}

int failWith(int error) {
    errno = error;
    return -1;
}

template <typename Result = int, typename... Args>
Result change(const char* name, Args... args) {
    if (++changes == setting("INGOT_FAULT_AT")) {
        if (setting("INGOT_FAULT_SIGNAL") == 0) {
            return failWith(EIO);
        }
        std::raise(setting("INGOT_FAULT_SIGNAL"));
    }
    return real<Result>(name, args...);
}

const char* host() {
    return std::getenv("INGOT_FAULT_HOST");
}

} // namespace

// The labels give these the C library's names without clashing with its declarations.
ssize_t onWrite(int file, const void* data, std::size_t size, off_t offset) __asm__("pwrite");
int onSync(int file) __asm__("fsync");
int onRename(const char* from, const char* to) __asm__("rename");
int onMove(int fromFolder, const char* from, int toFolder, const char* to, unsigned flags) __asm__("renameat2");
int onRemove(const char* path) __asm__("remove");
int onUnlink(int folder, const char* path, int flags) __asm__("unlinkat");
int onHostName(char* name, std::size_t size) __asm__("gethostname");
int onLock(int file, int operation) __asm__("flock");
int onPermissions(int folder, const char* path, mode_t mode, int flags) __asm__("fchmodat");

ssize_t onWrite(int file, const void* data, std::size_t size, off_t offset) {
    return change<ssize_t>("pwrite", file, data, size, offset);
}
int onSync(int file) {
    return change("fsync", file);
}
int onRename(const char* from, const char* to) {
    return change("rename", from, to);
}
int onMove(int fromFolder, const char* from, int toFolder, const char* to, unsigned flags) {
    return change("renameat2", fromFolder, from, toFolder, to, flags);
}
int onRemove(const char* path) {
    return change("remove", path);
}
int onUnlink(int folder, const char* path, int flags) {
    return change("unlinkat", folder, path, flags);
}
int onHostName(char* name, std::size_t size) {
    return host() ? static_cast<int>(std::snprintf(name, size, "%s", host()) < 0) : real("gethostname", name, size);
}
int onLock(int file, int operation) {
    return host() ? 0 : real("flock", file, operation);
}
int onPermissions(int folder, const char* path, mode_t mode, int flags) {
    return host() ? failWith(EPERM) : real("fchmodat", folder, path, mode, flags);
}
