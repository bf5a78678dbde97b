#pragma once

#include "core/run/decoder_layer.h"

namespace ingot {

/// The rows of activations are tokens, in windows of this many that do not see one another. The last may be short.
inline constexpr std::size_t windowSize = 512;

/// Turns each head of each token by its position in its window or, for a gradient, back.
void rotate(const Attention& attention, const Matrix& heads, bool isBackward = false);

struct AttentionInputs {
    Matrix queries;
    Matrix keys;
    Matrix values;
};

Matrix attend(const Attention& attention, const AttentionInputs& inputs);
/// The gradients of attend()'s inputs, given that of its result. It takes a soft cap's slope to be one.
AttentionInputs attendBackward(const Attention& attention, const AttentionInputs& inputs, const Matrix& gradient);

} // namespace ingot
