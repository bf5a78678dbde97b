#pragma once

#include "core/model/tensor.h"

namespace ingot {

struct Spectrum {
    /// The largest, in order. Each is at most the true one, and one below a thousandth of the first is mostly rounding.
    std::vector<double> singularValues;
    /// The sum of all their squares over the square of the largest; 0 for a matrix of zeros.
    double stableRank = 0;
};

/// Whether it is a readable matrix, of a size that spectrumOf() takes. Its first dimension counts against all the rest.
bool hasSpectrum(const Tensor& tensor);

/// Of a tensor that hasSpectrum(), less `base` if there is one, which has its shape. Nothing if a value is not finite.
/// Advances the Job by the tensor's element count.
std::optional<Spectrum> spectrumOf(const Tensor& tensor, std::size_t count, const Tensor* base = nullptr);

} // namespace ingot
