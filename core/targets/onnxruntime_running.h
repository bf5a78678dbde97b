#pragma once

#include "core/model/checkpoint.h"

/// What a converted model costs in onnxruntime on a CPU.
namespace ingot::onnx {

/// The memory that its weights take once loaded, with the largest that is expanded during a call.
std::uint64_t loadedSizeOf(const Checkpoint& result);

/// Where the conversion may make it slower, saves no memory, or needs a recent runtime.
std::vector<std::string> runningNoticesOf(const Checkpoint& result);

/// The first onnxruntime with MatMulNBits in 8 bits. Every other form loads in 1.17.
inline constexpr std::string_view firstWithByteGroups = "1.22";

} // namespace ingot::onnx
