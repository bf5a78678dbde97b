#pragma once

#include "core/formats/reader.h"
#include "core/formats/writer.h"

namespace ingot {

namespace onnx {
/// The option under which the graph computes in the type that its weights get.
inline constexpr std::string_view computeOption = "compute";
} // namespace onnx

const Reader& onnxReader();
const Writer& onnxWriter();

} // namespace ingot
