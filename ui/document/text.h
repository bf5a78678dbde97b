#pragma once

#include "core/io/text.h"

#include <QString>
#include <fmt/core.h>

namespace ingot {
struct Difference;
}

namespace ingot::ui {

/// One line of text, whatever a file put in it.
QString textOf(std::string_view text);

template <typename... Args>
    requires(sizeof...(Args) > 0)
QString textOf(fmt::format_string<Args...> format, Args&&... args) {
    return textOf(fmt::format(format, std::forward<Args>(args)...));
}

/// Text from a file, with its line breaks and tabs.
QString linesOf(std::string_view text);
/// A message of the core's, with a full stop.
QString sentence(std::string_view message);
/// Wraps text for a tooltip, where Qt would otherwise take a tensor's name for markup.
QString plainTip(const QString& text);
/// For a button or a menu, where an ampersand would underline the next letter.
QString withoutMnemonics(QString text);

/// To a few significant digits; a dash for NaN, which stands for no figure.
std::string formatNumber(double value, int digits = 4);
/// "19.2 dB", or "exact".
std::string formatDecibels(double sqnr);
/// An SQNR as the size of the error beside that of the values: "0.85%". To one digit it is "0.9%", or "12%".
std::string formatLoss(double sqnr, int digits = 2);
/// In both ways: "0.85% (41.4 dB)", after a ≈ if it is an estimate.
std::string formatError(double sqnr, bool isEstimate = false);
/// The same for a difference, unless there is a NaN or an Inf to speak of: "3 NaN or Inf".
std::string formatError(const Difference& difference);
/// A ratio to three digits: "0.0125%".
std::string formatPercent(double ratio);
std::string formatCosine(double cosine);
/// "1,024"
std::string formatWhole(std::uint64_t count);
/// "15.0 GiB → 5.3 GiB"
std::string formatChange(std::uint64_t bytesBefore, std::uint64_t bytesAfter);
/// "12.5%"
std::string formatShare(std::uint64_t part, std::uint64_t whole);
/// "20 s", "3 min", "1.5 h"
std::string formatDuration(double seconds);

} // namespace ingot::ui
