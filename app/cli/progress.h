#pragma once

#include "core/io/job.h"

#include <thread>

namespace ingot::cli {

/// Shows a job's progress on standard error for as long as it lives, if that is a terminal.
class Progress {
public:
    explicit Progress(const Job& job);

    /// Wipes the bar for good, before results are printed.
    static void finish();

private:
    std::jthread painter_;
};

} // namespace ingot::cli
