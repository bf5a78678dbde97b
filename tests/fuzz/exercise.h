#pragma once

#include "core/convert/plan.h"
#include "core/io/input_file.h"

namespace ingot::fuzz {

/// Saves the input under this name in a folder of the process's own, and returns its path.
fs::path save(const fs::path& name, std::string_view content);
fs::path save(const fs::path& name, const std::uint8_t* data, std::size_t size);

/// Opens a model, decodes its tensors, and makes the bytes of its exports under each plan.
/// An Error is a right answer to bad input; anything else that is thrown ends the process.
void exercise(const fs::path& path, std::span<const Plan> plans);
/// The same, with a copy, a cast and two quantizations.
void exercise(const fs::path& path);

} // namespace ingot::fuzz
