#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// The glob that matches this name and no other.
std::string globEscape(std::string_view name);
/// The glob for the same tensor in every layer: its numbered components become wildcards.
std::string globAcrossLayers(std::string_view name);

/// For each tensor, whether it matches one of `only` (or that is empty) and none of `except`.
/// Throws Error for a glob that matches nothing.
std::vector<bool> select(const Checkpoint& checkpoint, std::span<const std::string> only,
                         std::span<const std::string> except = {});

/// A short list of globs that selects exactly these tensors, for Rule::only; empty if they are all of them.
std::vector<std::string> globsFor(const Checkpoint& checkpoint, std::span<const std::size_t> indexes);

} // namespace ingot
