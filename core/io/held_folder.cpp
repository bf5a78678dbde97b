#include "core/io/held_folder.h"

#include "core/io/disk.h"
#include "core/io/job.h"

#include <algorithm>
#include <array>
#include <charconv>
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
    return fmt::format("{}{:08x}-", terms.prefix, static_cast<std::uint32_t>(std::hash<std::string>()(machineName())));
}

bool hasMakerEnded(std::string_view name, const Terms& terms) {
    const std::string prefix = localPrefix(terms);
    std::uint32_t process = 0;
    if (name.starts_with(prefix)) {
        std::from_chars(name.data() + prefix.size(), name.data() + name.size(), process);
    }
    return process > 0 && hasProcessEnded(process);
}

std::chrono::nanoseconds lastTouched(const fs::path& folder) {
    const auto timeOf = [](const fs::path& path) { return FileStamp::of(path).value_or(FileStamp()).modifiedNs; };
    std::int64_t last = timeOf(folder);
    for (const fs::path& name : namesIn(folder)) {
        last = std::max(last, timeOf(folder / name));
    }
    return std::chrono::nanoseconds(last);
}

/// A free lock proves nothing by itself, since many network drives keep each machine's locks apart.
bool isAbandoned(const fs::path& folder, const Terms& terms, std::chrono::nanoseconds now) {
    return (hasMakerEnded(folder.filename().string(), terms) || lastTouched(folder) < now - terms.patience) &&
           !isLocked(folder / "lock");
}

} // namespace

HeldFolder::HeldFolder(const fs::path& parent, Purpose purpose, const fs::path& shownAs)
    : purpose_(purpose),
      path_(parent / fmt::format("{}{}-{:08x}", localPrefix(termsOf(purpose)), processId(), std::random_device()())) {
    if (const std::error_code error = makeFolders(path_)) {
        fail("{}: cannot write there: {}", shownAs.string(), error.message());
    }
    // What is staged may replace a private file.
    makePrivate(path_);
    lock_ = File::createLock(path_ / "lock");
    made_ = lastTouched(path_);
}

HeldFolder::~HeldFolder() {
    // On NFS, FUSE and Windows, a file that is open keeps its folder.
    lock_ = File();
    removeAll(path_);
}

void HeldFolder::removeAbandoned(const fs::path& parent) const {
    for (const fs::path& name : namesIn(parent)) {
        for (const Terms& terms : termsByPurpose) {
            if (name.string().starts_with(terms.prefix) && isAbandoned(parent / name, terms, made_)) {
                removeAll(parent / name);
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
