#pragma once

#include "core/formats/onnx/model.h"

namespace ingot::onnx {

/// Input past these is refused at once.
inline constexpr int nestingLimit = 100;
inline constexpr std::uint64_t nodeLimit = 5'000'000;
inline constexpr std::uint64_t skeletonLimit = std::uint64_t{1} << 30;

struct Skimmed {
    Model model;
    std::uint64_t missingBytes = 0;  ///< At least this many were cut off the file's end.
    std::uint64_t trailingBytes = 0; ///< These follow the model, and are no part of it.
};

/// Parses a model but for the data of its tensors, which it steps over. Throws Error, without the file's name.
Skimmed skim(const Bytes& file);

/// Whether a file that starts with these bytes looks like a model.
bool looksLikeModel(std::string_view head);

} // namespace ingot::onnx
