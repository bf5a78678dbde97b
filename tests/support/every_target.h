#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace ingot::test {

/// Runs the check once with each instruction set that this CPU has.
template <typename Check>
void forEveryTarget(const Check& check) {
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
        SCOPED_TRACE(hwy::TargetName(target));
        hwy::SetSupportedTargetsForTest(target);
        check();
    }
    hwy::SetSupportedTargetsForTest(0);
}

} // namespace ingot::test
