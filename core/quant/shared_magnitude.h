#pragma once

#include "core/io/once.h"
#include "core/model/tensor.h"

namespace ingot {

/// The largest magnitude in some weights that share a tensor-wide scale, read when it is first needed.
class SharedMagnitude {
public:
    explicit SharedMagnitude(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {}
    float get();

private:
    std::vector<Tensor> tensors_;
    Once once_;
    float magnitude_ = 0;
};

} // namespace ingot
