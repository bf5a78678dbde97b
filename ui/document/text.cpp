#include "ui/document/text.h"

#include "core/analysis/compare.h"

#include <fmt/format.h>

#include <cmath>

namespace ingot::ui {

QString textOf(std::string_view text) {
    // Laying out megabytes of text would stall the window.
    constexpr std::size_t longest = 2000;
    return QString::fromStdString(printable(text.substr(0, longest))) + (text.size() > longest ? "…" : "");
}

QString linesOf(std::string_view text) {
    std::string shown;
    for (std::size_t end = text.find_first_of("\n\t"); end != std::string_view::npos;
         end = text.find_first_of("\n\t")) {
        shown += printable(text.substr(0, end)) + text[end];
        text.remove_prefix(end + 1);
    }
    return QString::fromStdString(shown + printable(text));
}

QString sentence(std::string_view message) {
    const QString text = textOf(message);
    return text.isEmpty() || text.endsWith('.') ? text : text + '.';
}

QString plainTip(const QString& text) {
    const QString spacing = text.size() > 120 ? "pre-wrap" : "pre";
    return text.isEmpty() ? text : "<p style='white-space:" + spacing + "'>" + text.toHtmlEscaped() + "</p>";
}

QString withoutMnemonics(QString text) {
    return text.replace('&', "&&");
}

std::string formatNumber(double value, int digits) {
    return std::isnan(value) ? "–" : fmt::format("{:.{}g}", value, digits);
}

std::string formatDecibels(double sqnr) {
    if (std::isnan(sqnr)) {
        return "–";
    }
    return std::isinf(sqnr) && sqnr > 0 ? "exact" : fmt::format("{:.1f} dB", sqnr);
}

std::string formatLoss(double sqnr, int digits) {
    const double percent = 100 * std::pow(10, -sqnr / 20);
    if (percent > 0 && percent < 0.001) {
        return "<0.001%";
    }
    return percent < 9.5 ? fmt::format("{:.{}g}%", percent, digits) : fmt::format("{:.0f}%", percent);
}

std::string formatError(double sqnr, bool isEstimate) {
    const std::string decibels = formatDecibels(sqnr);
    return (isEstimate ? "≈ " : "") + (std::isfinite(sqnr) ? formatLoss(sqnr) + " (" + decibels + ")" : decibels);
}

std::string formatError(const Difference& difference) {
    return difference.mismatched > 0 ? formatCount(difference.mismatched) + " NaN or Inf"
                                     : formatError(difference.sqnrDb());
}

std::string formatPercent(double ratio) {
    if (!std::isfinite(ratio)) {
        return "–";
    }
    return ratio < 1 ? fmt::format("{:.3g}%", 100 * ratio) : fmt::format("{:.0f}%", 100 * ratio);
}

std::string formatCosine(double cosine) {
    return std::isnan(cosine) ? "–" : fmt::format("{:.6f}", cosine);
}

std::string formatWhole(std::uint64_t count) {
    return fmt::format("{}", fmt::group_digits(count));
}

std::string formatShare(std::uint64_t part, std::uint64_t whole) {
    const double percent = whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
    if (part == 0 || percent >= 100) {
        return fmt::format("{:.0f}%", percent);
    }
    if (percent > 99.9) {
        return ">99.9%";
    }
    return percent < 0.1 ? "<0.1%" : fmt::format("{:.1f}%", percent);
}

std::string formatChange(std::uint64_t bytesBefore, std::uint64_t bytesAfter) {
    return formatBytes(bytesBefore) + " → " + formatBytes(bytesAfter);
}

std::string formatDuration(double seconds) {
    if (seconds < 90) {
        return fmt::format("{:.0f} s", std::ceil(seconds));
    }
    return seconds < 5400 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

} // namespace ingot::ui
