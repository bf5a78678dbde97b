// Narrow text is UTF-8 throughout, since resources/windows/ingot.manifest makes that the programs' code page.
#include "core/io/system.h"

#include "core/io/text.h"

#include <fmt/core.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <bit>
#include <condition_variable>
#include <future>
#include <limits>
#include <random>
#include <ranges>

namespace ingot {
namespace {

constexpr DWORD sharedFully = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::wstring_view longPrefix = LR"(\\?\)";
constexpr std::wstring_view longNetworkPrefix = LR"(\\?\UNC\)";

using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;

Handle owned(HANDLE handle) {
    return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, ::CloseHandle};
}

std::error_code errorUnless(BOOL succeeded) {
    return succeeded == FALSE ? lastSystemError() : std::error_code();
}

/// The answer of a call that fills a buffer, or says how large that must be. Empty if it fails.
template <typename Call>
std::wstring answerOf(const Call& call) {
    std::wstring text(MAX_PATH, L'\0');
    for (;;) {
        const std::size_t room = text.size();
        text.resize(call(text.data(), static_cast<DWORD>(room)));
        if (text.size() < room) {
            return text;
        }
    }
}

/// In this form, a path may be longer than 260 characters.
std::wstring longForm(const fs::path& path) {
    std::wstring full = normalPath(path).native();
    if (full.empty() || full.starts_with(longPrefix) || full.starts_with(LR"(\\.\)")) {
        return full;
    }
    return full.starts_with(LR"(\\)") ? full.replace(0, 2, longNetworkPrefix) : full.insert(0, longPrefix);
}

fs::path usualForm(std::wstring path) {
    if (path.starts_with(longNetworkPrefix)) {
        return path.replace(0, longNetworkPrefix.size(), LR"(\\)");
    }
    return path.starts_with(longPrefix) && path.find(':') == longPrefix.size() + 1 ? path.erase(0, longPrefix.size())
                                                                                   : path;
}

Handle openHandle(const fs::path& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags) {
    return owned(::CreateFileW(longForm(path).c_str(), access, sharing, nullptr, creation, flags, nullptr));
}

/// A file or a folder, to be asked about.
Handle openToAsk(const fs::path& path, DWORD flags = 0) {
    return openHandle(path, FILE_READ_ATTRIBUTES, sharedFully, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
}

std::uint64_t joined(DWORD high, DWORD low) {
    return (std::uint64_t{high} << 32) | low;
}

std::pair<fs::file_type, FileStamp> describe(HANDLE handle) {
    constexpr std::uint64_t ticksTo1970 = 116'444'736'000'000'000;
    BY_HANDLE_FILE_INFORMATION about{};
    if (::GetFileType(handle) != FILE_TYPE_DISK || ::GetFileInformationByHandle(handle, &about) == FALSE) {
        return {fs::file_type::unknown, {}};
    }
    const std::uint64_t ticks = joined(about.ftLastWriteTime.dwHighDateTime, about.ftLastWriteTime.dwLowDateTime);
    return {(about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? fs::file_type::directory
                                                                     : fs::file_type::regular,
            {about.dwVolumeSerialNumber, joined(about.nFileIndexHigh, about.nFileIndexLow),
             joined(about.nFileSizeHigh, about.nFileSizeLow), static_cast<std::int64_t>((ticks - ticksTo1970) * 100)}};
}

/// A symbolic link or a junction. OneDrive's files are reparse points too, but stand for no other name.
bool isLink(const fs::path& path) {
    FILE_ATTRIBUTE_TAG_INFO about{};
    return ::GetFileInformationByHandleEx(openToAsk(path, FILE_FLAG_OPEN_REPARSE_POINT).get(), FileAttributeTagInfo,
                                          &about, sizeof(about)) != FALSE &&
           IsReparseTagNameSurrogate(about.ReparseTag) != 0;
}

/// What a File stands for. The transfers through one handle take turns, so each thread that is at it gets its own.
class OpenFile {
public:
    static std::intptr_t open(const fs::path& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags) {
        Handle first = openHandle(path, access, sharing, creation, flags);
        return first ? std::bit_cast<std::intptr_t>(new OpenFile(std::move(first), access)) : -1;
    }
    static OpenFile& of(std::intptr_t handle) { return *std::bit_cast<OpenFile*>(handle); }

    [[nodiscard]] HANDLE first() const { return first_; }

    template <typename Call, typename Byte>
    std::optional<std::size_t> transfer(Call call, std::uint64_t offset, std::span<Byte> bytes) {
        const auto size = static_cast<DWORD>(std::min<std::size_t>(bytes.size(), 16 << 20));
        DWORD count = 0;
        const bool isDone = withHandle([&](HANDLE own) {
            return ::SetFilePointerEx(own, {.QuadPart = static_cast<LONGLONG>(offset)}, nullptr, FILE_BEGIN) != FALSE &&
                   call(own, bytes.data(), size, &count, nullptr) != FALSE;
        });
        return isDone ? std::optional<std::size_t>(count) : std::nullopt;
    }

    /// On a thread of its own, since Windows has no call that only starts a flush.
    void startFlush() {
        const std::scoped_lock lock(flushMutex_);
        if (!flush_.valid() || flush_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
            flush_ = std::async(std::launch::async, [this, earlier = flush_.valid() ? flush_.get() : 0] {
                return earlier != 0 || withHandle(::FlushFileBuffers) ? earlier : ::GetLastError();
            });
        }
    }

    /// An earlier flush's failure counts, since a later one may not report it again.
    bool flush() {
        const std::scoped_lock lock(flushMutex_);
        const DWORD earlier = flush_.valid() ? flush_.get() : 0;
        ::SetLastError(earlier);
        return earlier == 0 && ::FlushFileBuffers(first_) != FALSE;
    }

private:
    OpenFile(Handle first, DWORD access) : first_(first.get()), access_(access) { idle_.push_back(std::move(first)); }

    template <typename Use>
    bool withHandle(const Use& use) {
        std::unique_lock lock(mutex_);
        Handle own = owned(idle_.empty() ? ::ReOpenFile(first_, access_, sharedFully, 0) : nullptr);
        if (!own) {
            // A file that has been removed cannot be opened again.
            returned_.wait(lock, [this] { return !idle_.empty(); });
            own = std::move(idle_.back());
            idle_.pop_back();
        }
        lock.unlock();
        const bool succeeded = use(own.get());
        const DWORD cause = ::GetLastError();
        lock.lock();
        idle_.push_back(std::move(own));
        returned_.notify_one();
        lock.unlock();
        ::SetLastError(cause);
        return succeeded;
    }

    HANDLE first_;
    DWORD access_;
    std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<Handle> idle_;
    std::mutex flushMutex_;
    std::future<DWORD> flush_; ///< Last, so that it has ended before the handles close.
};

/// Windows drops a name's last dots and spaces, and takes these for devices, in any folder and with any extension.
bool isOrdinaryName(std::string_view name) {
    constexpr auto devices = std::to_array<std::string_view>({"con", "prn", "aux", "nul", "conin$", "conout$"});
    std::string stem = lowerCase(name.substr(0, name.find('.')));
    stem.erase(stem.find_last_not_of(' ') + 1);
    const std::string number = stem.starts_with("com") || stem.starts_with("lpt") ? stem.substr(3) : "";
    const bool isPort = (number.size() == 1 && isNumber(number)) || number == "¹" || number == "²" || number == "³";
    return name == "." || name == ".." ||
           (!isPort && std::ranges::count(devices, stem) == 0 && !name.ends_with('.') && !name.ends_with(' '));
}

std::error_code rename(const fs::path& from, const fs::path& to, DWORD flags) {
    // A virus scanner or the indexer may hold a new file for a moment.
    for (DWORD pause = 1;; pause *= 2) {
        const BOOL moved = ::MoveFileExW(longForm(from).c_str(), longForm(to).c_str(), MOVEFILE_WRITE_THROUGH | flags);
        if (moved != FALSE || ::GetLastError() != ERROR_SHARING_VIOLATION || pause > 512) {
            return errorUnless(moved);
        }
        ::Sleep(pause);
    }
}

bool setSize(HANDLE file, std::uint64_t size) {
    FILE_END_OF_FILE_INFO end{{.QuadPart = static_cast<LONGLONG>(size)}};
    return ::SetFileInformationByHandle(file, FileEndOfFileInfo, &end, sizeof(end)) != FALSE;
}

void (*stopWork)() = nullptr;

BOOL WINAPI handleInterrupt(DWORD event) {
    stopWork();
    // When its console closes, the process ends as soon as this returns.
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) {
        ::Sleep(INFINITE);
    }
    return TRUE;
}

using Destructors = std::vector<std::pair<void (*)(void*), void*>>;

void WINAPI runDestructors(void* list) {
    const std::unique_ptr<Destructors> destructors(static_cast<Destructors*>(list));
    for (const auto& [destroy, object] : *destructors | std::views::reverse) {
        destroy(object);
    }
}

/// A new thread rounds a long double to the precision of a double, which cannot hold a 64-bit integer.
void NTAPI prepareThread(void* /*module*/, DWORD reason, void* /*reserved*/) {
    if (reason == DLL_THREAD_ATTACH) {
        asm volatile("fninit");
    }
}
[[gnu::used, gnu::section(".CRT$XLY")]] const PIMAGE_TLS_CALLBACK atThreadStart = prepareThread;

} // namespace

File::~File() {
    if (isOpen()) {
        delete &OpenFile::of(handle_);
    }
}

File File::openToRead(const fs::path& path) {
    return File(OpenFile::open(path, GENERIC_READ, sharedFully, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS));
}

File File::create(const fs::path& path) {
    return File(OpenFile::open(path, GENERIC_WRITE, sharedFully, CREATE_NEW, 0));
}

File File::createScratch(const fs::path& folder) {
    return File(OpenFile::open(folder / fmt::format(".ingot-scratch-{:08x}", std::random_device()()),
                               GENERIC_READ | GENERIC_WRITE, sharedFully, CREATE_NEW,
                               FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_HIDDEN));
}

File File::createLock(const fs::path& path) {
    return File(OpenFile::open(path, GENERIC_WRITE, FILE_SHARE_READ, OPEN_ALWAYS, 0));
}

std::optional<FileStamp> File::stamp() const {
    const auto [type, stamp] = describe(OpenFile::of(handle_).first());
    return type == fs::file_type::regular ? std::optional(stamp) : std::nullopt;
}

std::optional<std::size_t> File::readSome(std::uint64_t offset, std::span<std::byte> out) const {
    return OpenFile::of(handle_).transfer(::ReadFile, offset, out);
}

std::optional<std::size_t> File::writeSome(std::uint64_t offset, std::span<const std::byte> bytes) const {
    return OpenFile::of(handle_).transfer(::WriteFile, offset, bytes);
}

bool File::finish(std::uint64_t size) const {
    return setSize(OpenFile::of(handle_).first(), size) && OpenFile::of(handle_).flush();
}

void File::reserve(std::uint64_t size) const {
    setSize(OpenFile::of(handle_).first(), size);
}

void File::startWriteBack(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {
    OpenFile::of(handle_).startFlush();
}

std::optional<FileStamp> FileStamp::of(const fs::path& path) {
    const Handle handle = openToAsk(path);
    return handle ? std::optional(describe(handle.get()).second) : std::nullopt;
}

std::error_code lastSystemError() {
    const std::error_code error(static_cast<int>(::GetLastError()), std::system_category());
    // The commonest causes read as they do on other systems.
    for (const std::errc cause : {std::errc::no_such_file_or_directory, std::errc::no_space_on_device}) {
        if (error == cause) {
            return std::make_error_code(cause);
        }
    }
    return error;
}

bool isLocked(const fs::path& path) {
    return !openHandle(path, GENERIC_WRITE, sharedFully, OPEN_EXISTING, 0) &&
           ::GetLastError() == ERROR_SHARING_VIOLATION;
}

std::FILE* openStream(const fs::path& path) {
    return ::_wfopen(longForm(path).c_str(), L"rb");
}

fs::file_type fileTypeOf(const fs::path& path, Links links) {
    const DWORD attributes = ::GetFileAttributesW(longForm(path).c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES) {
        return fs::file_type::not_found;
    }
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 && isLink(path)) {
        if (links == Links::NotFollowed) {
            return fs::file_type::symlink;
        }
        const Handle target = openToAsk(path);
        return target ? describe(target.get()).first : fs::file_type::not_found;
    }
    return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? fs::file_type::directory : fs::file_type::regular;
}

std::vector<fs::path> namesIn(const fs::path& folder, std::error_code& error) {
    std::vector<fs::path> names;
    WIN32_FIND_DATAW entry{};
    HANDLE search = ::FindFirstFileW(longForm(folder / "*").c_str(), &entry);
    if (search == INVALID_HANDLE_VALUE) {
        // The root of an empty drive has not even the two dots.
        error = errorUnless(static_cast<BOOL>(::GetLastError() == ERROR_FILE_NOT_FOUND));
        return names;
    }
    const std::unique_ptr<void, decltype(&::FindClose)> closer(search, ::FindClose);
    do {
        if (const std::wstring_view name = entry.cFileName; name != L"." && name != L"..") {
            names.emplace_back(name);
        }
    } while (::FindNextFileW(search, &entry) != FALSE);
    error = errorUnless(static_cast<BOOL>(::GetLastError() == ERROR_NO_MORE_FILES));
    return names;
}

fs::path absolutePath(const fs::path& path) {
    return normalPath(path);
}

fs::path normalPath(const fs::path& path) {
    return usualForm(
        answerOf([&](wchar_t* out, DWORD room) { return ::GetFullPathNameW(path.c_str(), room, out, nullptr); }));
}

fs::path realPath(const fs::path& path, std::error_code& error) {
    fs::path whole = normalPath(path);
    error = whole.empty() ? std::make_error_code(std::errc::invalid_argument) : std::error_code();
    for (fs::path known = whole; !known.empty(); known = known.has_relative_path() ? known.parent_path() : "") {
        if (const Handle handle = openToAsk(known)) {
            const fs::path real = usualForm(answerOf(
                [&](wchar_t* out, DWORD room) { return ::GetFinalPathNameByHandleW(handle.get(), out, room, 0); }));
            // Some RAM disks and cloud drives cannot say.
            if (!real.empty()) {
                return known == whole ? real : real / whole.lexically_relative(known);
            }
        }
    }
    return whole;
}

bool canNameFile(std::string_view text) {
    const auto isForbidden = [](unsigned char c) {
        return c < ' ' || std::string_view(R"(:*?"<>|)").find(static_cast<char>(c)) != std::string_view::npos;
    };
    return std::ranges::none_of(text, isForbidden) && std::ranges::all_of(split(text, R"(/\)"), isOrdinaryName) &&
           ::MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), static_cast<int>(text.size()), nullptr,
                                 0) > 0;
}

std::uint64_t freeSpace(const fs::path& folder) {
    ULARGE_INTEGER free{};
    return ::GetDiskFreeSpaceExW(longForm(folder / "").c_str(), &free, nullptr, nullptr) == FALSE
               ? std::numeric_limits<std::uint64_t>::max()
               : free.QuadPart;
}

fs::path homeFolder() {
    const wchar_t* home = ::_wgetenv(L"USERPROFILE");
    return home ? home : L".";
}

std::vector<fs::path> temporaryFolders() {
    return {answerOf([](wchar_t* out, DWORD room) { return ::GetTempPathW(room, out); })};
}

std::error_code makeFolders(const fs::path& folder) {
    const auto isThere = [&] { return fileTypeOf(folder, Links::Followed) == fs::file_type::directory; };
    if (isThere()) {
        return {};
    }
    // Whatever fails above it will fail here too.
    if (folder.has_relative_path() && folder.has_parent_path()) {
        std::ignore = makeFolders(folder.parent_path());
    }
    const std::error_code error = errorUnless(::CreateDirectoryW(longForm(folder).c_str(), nullptr));
    return error && !isThere() ? error : std::error_code();
}

void makePrivate(const fs::path& folder) {
    // A file takes its access list along when it moves, so a stricter one here would stick to the export.
    ::SetFileAttributesW(longForm(folder).c_str(), FILE_ATTRIBUTE_HIDDEN);
}

void copyPermissions(const fs::path& from, const fs::path& to) {
    // No security descriptor is larger.
    std::vector<std::byte> list(std::size_t{1} << 17);
    DWORD size = 0;
    if (fileTypeOf(from, Links::NotFollowed) == fs::file_type::regular &&
        ::GetFileSecurityW(longForm(from).c_str(), DACL_SECURITY_INFORMATION, list.data(),
                           static_cast<DWORD>(list.size()), &size) != FALSE) {
        ::SetFileSecurityW(longForm(to).c_str(), DACL_SECURITY_INFORMATION, list.data());
    }
}

std::error_code moveToFreeName(const fs::path& from, const fs::path& to) {
    return rename(from, to, 0);
}

std::error_code moveOver(const fs::path& from, const fs::path& to) {
    std::error_code error = rename(from, to, MOVEFILE_REPLACE_EXISTING);
    // A file that is being read cannot be replaced, but it can step aside. A kill now leaves it there, in sight.
    const fs::path aside = fs::path(to) += fmt::format(".{:08x}.old", std::random_device()());
    if (error && fileTypeOf(to, Links::NotFollowed) == fs::file_type::regular && !rename(to, aside, 0)) {
        error = rename(from, to, 0);
        std::ignore = error ? rename(aside, to, 0) : removeName(aside);
    }
    return error;
}

std::error_code removeName(const fs::path& path) {
    const std::wstring name = longForm(path);
    const DWORD attributes = ::GetFileAttributesW(name.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES) {
        return {};
    }
    if ((attributes & FILE_ATTRIBUTE_READONLY) != 0) {
        ::SetFileAttributesW(name.c_str(), FILE_ATTRIBUTE_NORMAL);
    }
    return errorUnless((attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? ::RemoveDirectoryW(name.c_str())
                                                                    : ::DeleteFileW(name.c_str()));
}

void syncFolder(const fs::path& /*folder*/) {
    // Each rename was written through.
}

void prepareProcess() {
    static const UINT codePage = ::GetConsoleOutputCP();
    ::SetConsoleOutputCP(CP_UTF8);
    // The console outlives us.
    std::atexit([] { ::SetConsoleOutputCP(codePage); });
    if (DWORD mode = 0; ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode) != FALSE) {
        ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
}

void onInterrupt(void (*stop)()) {
    stopWork = stop;
    ::SetConsoleCtrlHandler(handleInterrupt, TRUE);
}

void endAsInterrupted() {
    std::exit(static_cast<int>(STATUS_CONTROL_C_EXIT));
}

bool errorsGoToTerminal() {
    DWORD mode = 0;
    return ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode) != FALSE;
}

Shell usualShell() {
    return Shell::PowerShell;
}

std::string machineName() {
    std::array<char, 256> name{};
    auto room = static_cast<DWORD>(name.size());
    ::GetComputerNameExA(ComputerNameDnsHostname, name.data(), &room);
    // A Linux under WSL has the same name, and other process ids.
    return fmt::format("Windows {}", name.data());
}

std::uint32_t processId() {
    return ::GetCurrentProcessId();
}

bool hasProcessEnded(std::uint32_t id) {
    const Handle process = owned(::OpenProcess(SYNCHRONIZE, FALSE, id));
    return process ? ::WaitForSingleObject(process.get(), 0) == WAIT_OBJECT_0
                   : ::GetLastError() == ERROR_INVALID_PARAMETER;
}

void atThreadEnd(void (*destroy)(void*), void* object) {
    static const DWORD slot = ::FlsAlloc(runDestructors);
    if (::FlsGetValue(slot) == nullptr) {
        ::FlsSetValue(slot, new Destructors());
    }
    static_cast<Destructors*>(::FlsGetValue(slot))->emplace_back(destroy, object);
}

void confineMatrixLibrary() {
    // It is built without threads here.
}

LargeBlock allocateLarge(std::size_t size) {
    // Huge pages need a privilege that few users have.
    return {::operator new(size), ::operator delete };
}

void releaseFreeMemory() {
    ::HeapCompact(::GetProcessHeap(), 0);
}

} // namespace ingot
