#pragma once

#include <QString>

namespace ingot::ui {

/// Text from a file, with its line breaks and tabs.
QString linesOf(std::string_view text);
/// "20 s", "3 min", "1.5 h"
std::string formatDuration(double seconds);

} // namespace ingot::ui
