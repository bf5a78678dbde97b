#include "core/io/held_folder.h"

#include "core/io/disk.h"
#include "core/io/job.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <random>
#include <thread>

namespace ingot {
namespace {

using namespace std::chrono_literals;

struct Terms {
    std::string_view prefix;
    std::chrono::seconds patience; ///< How long it may lie untouched, where its maker cannot be asked.
};

constexpr auto termsByPurpose = std::to_array<Terms>({{".ingot-partial-", 1h}, {".ingot-turn-", 20s}});

const Terms& termsOf(HeldFolder::Purpose purpose) {
    return termsByPurpose[static_cast<std::size_t>(purpose)];
}

/// How the names of this machine's folders start. The process's id follows.
std::string localPrefix(const Terms& terms) {
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    return fmt::format("{}{:08x}-", terms.prefix,
                       static_cast<std::uint32_t>(std::hash<std::string_view>()(host.data())));
}

/// NFS and CIFS pass on to their server only the lock of a regular file that is open for writing.
Descriptor openLock(const fs::path& folder, int flags = 0) {
    return Descriptor(::open((folder / "lock").c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600));
}

bool isLocked(const fs::path& folder) {
    const Descriptor lock = openLock(folder);
    return lock.isOpen() && ::flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool hasMakerEnded(std::string_view name, const Terms& terms) {
    const std::string prefix = localPrefix(terms);
    pid_t process = 0;
    if (name.starts_with(prefix)) {
        std::from_chars(name.data() + prefix.size(), name.data() + name.size(), process);
    }
    return process > 0 && ::kill(process, 0) != 0 && errno == ESRCH;
}

fs::file_time_type lastTouched(const fs::path& folder) {
    std::error_code ignored;
    fs::file_time_type last = fs::last_write_time(folder, ignored);
    for (const fs::path& name : namesIn(folder)) {
        last = std::max(last, fs::last_write_time(folder / name, ignored));
    }
    return last;
}

/// A free lock proves nothing by itself, since many network drives keep each machine's locks apart.
bool isAbandoned(const fs::path& folder, const Terms& terms, fs::file_time_type now) {
    return (hasMakerEnded(folder.filename().string(), terms) || lastTouched(folder) < now - terms.patience) &&
           !isLocked(folder);
}

} // namespace

HeldFolder::HeldFolder(const fs::path& parent, Purpose purpose, const fs::path& shownAs)
    : purpose_(purpose),
      path_(parent / fmt::format("{}{}-{:08x}", localPrefix(termsOf(purpose)), ::getpid(), std::random_device()())) {
    std::error_code error;
    fs::create_directories(path_, error);
    if (error) {
        fail("{}: cannot write there: {}", shownAs.string(), error.message());
    }
    // What is staged may replace a private file. FAT and CIFS have no permissions to set.
    fs::permissions(path_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, error);
    lock_ = openLock(path_, O_CREAT);
    ::flock(lock_.number(), LOCK_EX | LOCK_NB);
    made_ = fs::last_write_time(path_, error);
    made_ = error ? fs::file_time_type::clock::now() : made_;
}

HeldFolder::~HeldFolder() {
    // On NFS, FUSE and Windows, a file that is open keeps its folder.
    lock_ = Descriptor();
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

void HeldFolder::removeAbandoned(const fs::path& parent) const {
    for (const fs::path& name : namesIn(parent)) {
        for (const Terms& terms : termsByPurpose) {
            if (std::error_code ignored;
                name.string().starts_with(terms.prefix) && isAbandoned(parent / name, terms, made_)) {
                fs::remove_all(parent / name, ignored);
            }
        }
    }
}

bool HeldFolder::isAlone() const {
    const Terms& terms = termsOf(purpose_);
    return std::ranges::none_of(namesIn(path_.parent_path()), [&](const fs::path& name) {
        return name.string().starts_with(terms.prefix) && name != path_.filename() &&
               !isAbandoned(path_.parent_path() / name, terms, made_);
    });
}

std::unique_ptr<HeldFolder> takeTurn(const fs::path& folder, const fs::path& shownAs) {
    // Each makes its folder before it looks for another's, so two may both step back, but never both go on.
    for (const auto end = std::chrono::steady_clock::now() + 30s; std::chrono::steady_clock::now() < end;) {
        if (auto turn = std::make_unique<HeldFolder>(folder, HeldFolder::Purpose::Turn, shownAs); turn->isAlone()) {
            return turn;
        }
        Job::current().throwIfCancelled();
        std::this_thread::sleep_for(std::chrono::milliseconds(1 + (std::random_device()() % 40)));
    }
    fail("{}: another Ingot is putting files there, so nothing was written; try again when it has ended",
         shownAs.string());
}

} // namespace ingot
