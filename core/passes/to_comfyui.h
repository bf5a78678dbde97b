#pragma once

#include "core/family/image_models.h"

namespace ingot {

/// The name of the part that is the whole of an all-in-one checkpoint.
inline constexpr std::string_view allParts = "all";

/// The parts that toComfyUi() can take, each with its title, and the default first. Empty if there is no choice.
Metadata partChoices(const Checkpoint& source);
/// The same for toComfyUiGguf().
Metadata ggufPartChoices(const Checkpoint& source);

/// One model of a pipeline or an all-in-one checkpoint, or a lone one, as one file under ComfyUI's names. With no part
/// named, a pipeline gives its denoiser and a checkpoint stays whole. Returns the source if nothing changes.
/// Throws Error.
CheckpointPtr toComfyUi(const CheckpointPtr& source, std::string_view part);

/// The same with the names, plain types and metadata that ComfyUI-GGUF expects. The default part is the denoiser.
CheckpointPtr toComfyUiGguf(const CheckpointPtr& source, std::string_view part);

/// Whether ComfyUI-GGUF uses a tensor without decoding it, or it is too small to be worth rounding.
bool staysPlainInGguf(const Tensor& tensor, const family::ImageModel& model);

} // namespace ingot
