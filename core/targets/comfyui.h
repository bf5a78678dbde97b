#pragma once

#include "core/family/image_models.h"
#include "core/targets/target.h"

namespace ingot {

/// For ComfyUI's own loaders, which take safetensors.
const Target& comfyUiTarget();
/// For those of its extension ComfyUI-GGUF.
const Target& comfyUiGgufTarget();

/// What the two have in common.
namespace comfyui {

inline constexpr std::string_view partOption = "part";

TargetOption partOptionWith(Metadata (*choices)(const Checkpoint&));
/// Empty if none is named.
std::string_view partIn(const Options& options);
/// Throws Error for a tensor that is exported though its name in ComfyUI is not known.
void requireKnownNames(const Checkpoint& model, std::span<const Decision> decisions);
/// Why it is kept from quantizing as one of the first or last layers; empty if it is none. The model may be unknown.
std::string whyAnEnd(const family::TensorName& name, const family::ImageModel* model);
/// Adds the target's advice on each scheme that is used to the notices.
void noteAdvice(const Target& target, std::span<const Decision> decisions, Checkpoint& result);

} // namespace comfyui
} // namespace ingot
