#pragma once

#include "core/formats/onnx/model.h"
#include "core/formats/writer.h"

namespace ingot::onnx {

/// The most that a protobuf parser takes.
inline constexpr std::uint64_t protobufLimit = (std::uint64_t{1} << 31) - 1;

/// Moves large tensors out of the model and into a data file of this name. Those that the source kept inline
/// stay there, unless `evenInline` is set.
OutputFile moveDataOut(Model& model, const std::string& name, bool evenInline);

/// A name for the data of an export to `destination` that no file beside it has, so that a crash cannot leave the
/// old graph with new data. All such names are of one length, so that an export's size does not depend on them.
std::string freeDataName(const fs::path& destination);

/// The data files of earlier exports to `destination` that no other model in its folder reads.
std::vector<fs::path> supersededData(const fs::path& destination);

} // namespace ingot::onnx
