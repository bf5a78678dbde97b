#pragma once

#include "core/convert/plan.h"
#include "core/io/input_file.h"

namespace ingot {

/// A plan as versioned JSON.
std::string toRecipe(const Plan& plan);
/// Throws Error.
Plan fromRecipe(std::string_view json);

Plan loadRecipe(const fs::path& path);
/// It passes the same gate as an export.
void saveRecipe(const Plan& plan, const fs::path& path, bool replace, std::span<const InputFile> sources);

} // namespace ingot
