#pragma once

#include "core/io/once.h"
#include "core/model/tensor.h"

#include <vector>

namespace ingot {

/// The importance of a tensor's columns, as a fixed sample of its rows suggests it. The sample is read on first use.
class GuessedImportance {
public:
    /// Every call must pass the same tensor.
    [[nodiscard]] const float* of(const Tensor& tensor) const;

private:
    mutable Once once_;
    mutable std::vector<float> columns_;
};

} // namespace ingot
