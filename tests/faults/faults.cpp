// Preloaded into a program, this raises the signal INGOT_FAULT_SIGNAL just before its INGOT_FAULT_AT-th change to the
// file system. Tests step through every such point.
#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace {

int setting(const char* name) {
    const char* text = std::getenv(name);
    return text ? std::atoi(text) : 0;
}

std::atomic<int> changes = 0;

template <typename Result = int, typename... Args>
Result change(const char* name, Args... args) {
    if (++changes == setting("INGOT_FAULT_AT")) {
        std::raise(setting("INGOT_FAULT_SIGNAL"));
    }
    return reinterpret_cast<Result (*)(Args...)>(::dlsym(RTLD_NEXT, name))(args...);
}

} // namespace

// The labels give these the C library's names without clashing with its declarations.
ssize_t onWrite(int file, const void* data, std::size_t size, off_t offset) __asm__("pwrite");
int onSync(int file) __asm__("fsync");
int onRename(const char* from, const char* to) __asm__("rename");
int onSwap(int fromFolder, const char* from, int toFolder, const char* to, unsigned flags) __asm__("renameat2");
int onLink(const char* from, const char* to) __asm__("link");
int onRemove(const char* path) __asm__("remove");
int onUnlink(int folder, const char* path, int flags) __asm__("unlinkat");

ssize_t onWrite(int file, const void* data, std::size_t size, off_t offset) {
    return change<ssize_t>("pwrite", file, data, size, offset);
}
int onSync(int file) {
    return change("fsync", file);
}
int onRename(const char* from, const char* to) {
    return change("rename", from, to);
}
int onSwap(int fromFolder, const char* from, int toFolder, const char* to, unsigned flags) {
    return change("renameat2", fromFolder, from, toFolder, to, flags);
}
int onLink(const char* from, const char* to) {
    return change("link", from, to);
}
int onRemove(const char* path) {
    return change("remove", path);
}
int onUnlink(int folder, const char* path, int flags) {
    return change("unlinkat", folder, path, flags);
}
