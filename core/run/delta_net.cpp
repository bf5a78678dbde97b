#include "core/run/delta_net.h"

#include "core/io/job.h"
#include "core/run/attention.h"
#include "core/run/operations.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Each channel over its last few tokens.
Matrix convolve(std::span<const float> taps, const Matrix& x) {
    const std::size_t length = taps.size() / x.cols;
    Matrix result(x.rows, x.cols);
    forEachRow(x.rows, [&](std::size_t token) {
        std::ranges::fill(result.row(token), 0.0F);
        for (std::size_t back = 0; back < std::min(length, token % windowSize + 1); ++back) {
            for (std::size_t channel = 0; channel < x.cols; ++channel) {
                result.row(token)[channel] += taps[(channel + 1) * length - 1 - back] * x.row(token - back)[channel];
            }
        }
    });
    return result;
}

float softplus(float x) {
    return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x)));
}

float inverseLength(std::span<const float> x) {
    return 1 / std::sqrt(kernels::dot(x, x.data()) + 1e-6F);
}

} // namespace

Matrix runDeltaNet(const DeltaNet& net, const Matrix& input) {
    const Matrix mixed = convolve(net.convolution, project(net.mixed, input));
    activate(kernels::Activation::Silu, mixed);
    const Matrix decays = project(net.decay, input);
    const Matrix strengths = project(net.strength, input);
    const std::size_t heads = net.decayRates.size();
    const std::size_t size = net.gate.rows / heads;
    const std::size_t keys = net.keyHeads * net.keySize;
    Matrix result = Matrix::zeros(input.rows, net.gate.rows);
    parallelFor(divideUp(input.rows, windowSize) * heads, [&](std::size_t task) {
        const std::size_t start = task / heads * windowSize;
        const std::size_t head = task % heads;
        const std::size_t keyCol =
            (net.areHeadsTiled ? head % net.keyHeads : head / (heads / net.keyHeads)) * net.keySize;
        // The state maps a key to the value that was last stored under it.
        const Matrix state = Matrix::zeros(net.keySize, size);
        std::vector<float> surprise(size);
        for (std::size_t token = start; token < std::min(input.rows, start + windowSize); ++token) {
            const std::span query = mixed.row(token).subspan(keyCol, net.keySize);
            const std::span key = mixed.row(token).subspan(keys + keyCol, net.keySize);
            const float keyScale = inverseLength(key);
            const float queryScale = inverseLength(query) / std::sqrt(static_cast<float>(net.keySize));
            kernels::scale(std::exp(net.decayRates[head] * softplus(decays.row(token)[head] + net.decayBias[head])),
                           state.all());
            std::ranges::copy(mixed.row(token).subspan(2 * keys + head * size, size), surprise.begin());
            for (std::size_t i = 0; i < net.keySize; ++i) {
                kernels::addScaled(-keyScale * key[i], state.row(i).data(), surprise);
            }
            kernels::scale(keyScale * sigmoid(strengths.row(token)[head]), surprise);
            for (std::size_t i = 0; i < net.keySize; ++i) {
                kernels::addScaled(key[i], surprise.data(), state.row(i));
                kernels::addScaled(queryScale * query[i], state.row(i).data(),
                                   result.row(token).subspan(head * size, size));
            }
        }
    });
    normalize(net.norm, result);
    applyGate(kernels::Activation::Silu, project(net.gate, input), result);
    return result;
}

} // namespace ingot
