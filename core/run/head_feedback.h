#pragma once

#include "core/run/attention.h"

/// An error in a query matters only as far as the keys vary along it, and the other way round. They vary in few
/// directions, so a head's rows can make up for one another's errors, as a weight's columns do.
namespace ingot {

/// What errors in the outputs of a projection cost. Each head has a square matrix, one below the other. A projection
/// whose outputs also serve something else has none.
struct HeadCurvatures {
    Matrix queries;
    Matrix keys;
};

/// By how random changes to the result of attention lead back to its inputs, in the first few windows.
HeadCurvatures curvaturesOf(const Attention& attention, const AttentionInputs& inputs);

/// Is given some rows' numbers and values, and returns those values rounded.
using RoundRows = std::function<Matrix(std::span<const std::size_t> rows, const Matrix& values)>;

/// Rounds the weights of whole heads, a few rows of each at a time. Safe from any thread.
void roundHeads(const MatrixView& curvatures, const MatrixView& weights, const RoundRows& round);
/// For each row, about the share of its errors' cost that this leaves.
std::vector<float> sharesLeft(const MatrixView& curvatures, const MatrixView& weights);

} // namespace ingot
