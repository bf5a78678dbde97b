#pragma once

#include "core/family/families.h"
#include "core/model/folder.h"
#include "core/targets/target.h"

/// What the runtimes that load safetensors have in common: they quantize the weights of Linear layers, and a file
/// does not say which those are.
namespace ingot::linear {

/// The family of each of a model's components. The model must outlive it.
class Families {
public:
    explicit Families(const Checkpoint& model);
    [[nodiscard]] const family::Family& of(const Tensor& tensor) const;

private:
    const Checkpoint& model_;
    std::vector<family::Family> families_;
};

/// Why a tensor is not the weight of a Linear layer that is safe to quantize in any runtime; empty if it is.
std::string whyNotLinear(const Tensor& tensor);

/// Whether it is cast to a float of 8 bits or fewer, which has no scale.
bool isCastToFp8(const Decision& decision);

/// The float type for a quantized weight's scales: that of the model as it will be exported.
DType floatTypeFor(const Tensor& tensor, const Decision& decision);

/// Settles weights that were quantized already. One that is as asked is copied. One in another layout that is kept
/// from quantizing becomes plain, since no runtime loads two layouts at once.
void settleQuantizedInput(const Checkpoint& source, std::span<Decision> decisions, std::string_view layout);

/// Tells the user if much of a quantized model is left in f32.
void noteWideLeftovers(std::span<const Decision> decisions, Checkpoint& result);

} // namespace ingot::linear
