#include "ui/document/prose.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <cmath>

namespace ingot::ui {

QString linesOf(std::string_view text) {
    std::string shown;
    for (std::size_t end = text.find_first_of("\n\t"); end != std::string_view::npos;
         end = text.find_first_of("\n\t")) {
        shown += printable(text.substr(0, end)) + text[end];
        text.remove_prefix(end + 1);
    }
    return QString::fromStdString(shown + printable(text));
}

std::string formatDuration(double seconds) {
    if (seconds < 90) {
        return fmt::format("{:.0f} s", std::ceil(seconds));
    }
    return seconds < 5400 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

} // namespace ingot::ui
