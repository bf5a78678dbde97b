#pragma once

#include "core/convert/plan.h"
#include "core/io/input_file.h"

namespace ingot {

/// The shell command that carries out the plan. One that flags cannot say is piped in as a recipe.
std::string toCommand(const Plan& plan, const fs::path& source, const fs::path& destination);

} // namespace ingot
