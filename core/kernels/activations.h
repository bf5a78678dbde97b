#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// The loops of running a model, between its matrix products. Their last digits may differ from CPU to CPU.
namespace ingot::kernels {

float dot(std::span<const float> a, const float* b);
void scale(float factor, std::span<float> x);
/// y += factor * x
void addScaled(float factor, const float* x, std::span<float> y);
/// sums += x * x
void addSquares(const float* x, std::span<float> sums);
/// out = factor * gains * x
void scaleEach(float factor, const float* gains, const float* x, std::span<float> out);

/// x becomes cap * tanh(x / cap).
void softCap(std::span<float> x, float cap);
/// x becomes exp(x - shift). Returns the sum.
float exponentiate(std::span<float> x, float shift);
float largest(std::span<const float> x);

enum class Activation : std::uint8_t {
    Silu,
    Gelu,
    ClampedSilu, ///< gpt-oss's, which limits both inputs to 7 and adds one to `up`.
};

/// out = activation(gate) * up. `out` may be either input.
void applyGate(Activation activation, const float* gate, const float* up, std::span<float> out);
/// For Silu and Gelu: given the gradient of that product, replaces the gate and `up` by their own gradients.
void gateGradients(Activation activation, std::span<const float> gradient, float* gate, float* up);

/// out = factor * x, rounded to an integer, plus `zero`, in two's complement.
void roundToBytes(float factor, std::span<const float> x, std::uint8_t zero, std::uint8_t* out);
/// out = factor * gains * sums + kept * out. Where `kept` is 0, `out` is not read.
void scaleSums(float factor, const float* gains, const std::int32_t* sums, float kept, std::span<float> out);

/// For each target, the index of the nearest of scale * level + offset, and that value. The levels ascend. If they do
/// so by ones, `bounds` may be empty. Else it has their midpoints, padded with infinity to one less than a power of
/// two.
void roundToLevels(std::span<const float> targets, const float* scales, const float* offsets,
                   std::span<const float> levels, std::span<const float> bounds, std::int32_t* indexes, float* values);

} // namespace ingot::kernels
