#pragma once

#include "core/targets/target.h"

/// What the runtimes that load safetensors have in common: they quantize the weights of Linear layers, and a file
/// does not say which those are.
namespace ingot::linear {

/// A tensor's layer, in lower case and without `.weight`: its last name, and all of its names.
struct LayerName {
    explicit LayerName(const Tensor& tensor);

    std::string path;
    std::string leaf;

    [[nodiscard]] bool isInBlock() const;
    [[nodiscard]] bool leafIs(std::initializer_list<std::string_view> names) const;
    [[nodiscard]] bool leafHas(std::initializer_list<std::string_view> pieces) const;
    [[nodiscard]] bool pathHas(std::initializer_list<std::string_view> pieces) const;
};

/// Why a tensor is not the weight of a Linear layer that is safe to quantize in any runtime; empty if it is.
std::string whyNotLinear(const Tensor& tensor);

/// The float type for a quantized weight's scales: that of the model as it will be exported.
DType floatTypeFor(const Tensor& tensor, const Decision& decision);

/// Settles weights that were quantized already. One that is as asked is copied. One in another layout that is kept
/// from quantizing becomes plain, since no runtime loads two layouts at once.
void settleQuantizedInput(const Checkpoint& source, std::span<Decision> decisions, std::string_view layout);

} // namespace ingot::linear
