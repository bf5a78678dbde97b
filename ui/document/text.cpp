#include "ui/document/text.h"

#include "core/analysis/compare.h"

#include <QFile>
#include <fmt/format.h>

#include <cmath>

namespace ingot::ui {

QString textOf(std::string_view text) {
    // Laying out megabytes of text would stall the window.
    constexpr std::size_t longest = 2000;
    return QString::fromStdString(printable(text.substr(0, longest))) + (text.size() > longest ? "…" : "");
}

QString sentence(std::string_view message) {
    const QString text = textOf(message);
    return text.isEmpty() || text.endsWith('.') ? text : text + '.';
}

QString plainTip(const QString& text) {
    const QString spacing = text.size() > 120 ? "pre-wrap" : "pre";
    return text.isEmpty() ? text : "<p style='white-space:" + spacing + "'>" + text.toHtmlEscaped() + "</p>";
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

std::string formatEstimate(double sqnr) {
    return "≈ " + (std::isfinite(sqnr) ? fmt::format("{:.0f} dB", sqnr) : formatDecibels(sqnr));
}

std::string formatError(const Difference& difference) {
    return difference.mismatched > 0 ? formatCount(difference.mismatched) + " NaN or Inf"
                                     : formatDecibels(difference.sqnrDb());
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

std::filesystem::path toPath(const QString& path) {
    return QFile::encodeName(path).toStdString();
}

QString fromPath(const std::filesystem::path& path) {
    return QFile::decodeName(path.c_str());
}

} // namespace ingot::ui
