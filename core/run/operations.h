#pragma once

#include "core/run/decoder_layer.h"

namespace ingot {

/// Each row of x through a Linear layer.
Matrix project(const Linear& linear, const Matrix& x);
/// Normalizes each row, or each run of it that is as long as the gains. A missing norm changes nothing.
void normalize(const Norm& norm, const Matrix& x);
Matrix normalized(const Norm& norm, const Matrix& x);
/// sum += term
void add(const Matrix& term, const Matrix& sum);
/// out = activation(gate) * out
void applyGate(kernels::Activation activation, const Matrix& gate, const Matrix& out);
/// x = activation(x)
void activate(kernels::Activation activation, const Matrix& x);
float sigmoid(float x);

} // namespace ingot
