#pragma once

#include "core/io/system.h"

#include <chrono>

namespace ingot {

/// A hidden folder that goes when this object does. Other processes, on this machine or on another that shares the
/// drive, can tell whether its maker still lives.
class HeldFolder {
public:
    enum class Purpose : std::uint8_t { Staging, Turn };

    /// Makes `parent` too. Throws Error about `shownAs`.
    HeldFolder(const fs::path& parent, Purpose purpose, const fs::path& shownAs);
    ~HeldFolder();
    HeldFolder(const HeldFolder&) = delete;
    HeldFolder& operator=(const HeldFolder&) = delete;

    [[nodiscard]] const fs::path& path() const { return path_; }
    /// Removes the held folders in `parent` whose makers are gone.
    void removeAbandoned(const fs::path& parent) const;
    /// Whether no other for the same purpose is in use beside it.
    [[nodiscard]] bool isAlone() const;

private:
    Purpose purpose_;
    fs::path path_;
    std::chrono::nanoseconds made_{}; ///< By the drive's own clock, which need not be ours.
    File lock_;
};

/// Waits until no other Ingot is putting files into `folder`, and keeps them out for as long as the result lives.
/// Throws Error about `shownAs`, or Cancelled.
std::unique_ptr<HeldFolder> takeTurn(const fs::path& folder, const fs::path& shownAs);

} // namespace ingot
