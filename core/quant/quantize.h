#pragma once

#include "core/quant/observer.h"
#include "core/quant/scheme.h"
#include "core/quant/shared_magnitude.h"

namespace ingot {

struct QuantizeOptions {
    Scheme scheme;
    Fit fit = Fit::MinMax;
    /// Lets a symmetric integer scale be negative, so that the extreme value takes the longer side of the range.
    bool signedScales = false;
    /// For a two-level scheme, if the tensor-wide scale is shared with other weights.
    std::shared_ptr<SharedMagnitude> sharedMagnitude;
    RangeObserverPtr observer;
    /// How much an error in each column counts; for stacked matrices, in each one's columns. Null if all count alike.
    std::shared_ptr<const std::vector<float>> importance;
};

/// Fills in the bytes of `layout`, an Encoding that so far has only its shape and its grids' types, packing
/// and biases. They are made on demand from `source`, band by band.
///
/// Scales are rounded to their grid's type before the codes are chosen. An integer code's value, and a zero
/// point's, is signed; the grid's bias says how it is stored (u4 with a bias of -8 stores -8 as 0).
/// `layout.zeros` must be set for an asymmetric scheme, and `layout.divisor` for a two-level one.
Encoding quantize(const Tensor& source, Encoding layout, const QuantizeOptions& options);

/// A matrix that is stored as its transpose.
struct Transposed {
    Encoding logical; ///< Of the same codes and scales, in the order that is quick to decode.
    Encoding stored;
};

/// The layout that a matrix is quantized in, if `stored` is that of its transpose.
Encoding logicalLayoutOf(const Encoding& stored);

/// quantize() for a layout of the source's transpose, whose rows are whole groups of at most 256 codes.
Transposed quantizeTransposed(const Tensor& source, Encoding stored, const QuantizeOptions& options);

/// Why this complete layout cannot be quantized in bounded memory; empty if it can.
std::string whyTooWide(const Encoding& layout);

} // namespace ingot
