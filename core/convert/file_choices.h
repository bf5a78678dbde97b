#pragma once

#include "core/convert/plan.h"
#include "core/formats/writer.h"

// Which of the files beside a model's weights go into its export.

namespace ingot {

/// The cause that a LeftOutFile has if the plan names it.
inline constexpr std::string_view leftOutAsAsked = "as you asked";

/// Whether the export would not load without this one of its files.
bool isNeeded(const OutputFile& file, const Output& output, const fs::path& sourceFolder);

/// One for each cause.
std::vector<std::string> noticesOfLeftOut(const Output& output);

/// Has the plan copy a file or a folder, or not, by taking back the opposite choice if it has one.
void chooseFile(Plan& plan, const std::string& name, bool isCopied);

/// Leaves out and takes along the files that the plan names, and says in the notices what is left out.
/// Throws Error for a glob with no match, and for a choice that would break the export.
void applyFileChoices(const Plan& plan, const fs::path& sourceFolder, Output& output);

} // namespace ingot
