#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>

#include <array>

namespace ingot {
enum class Severity : std::uint8_t;
}

namespace ingot::ui {

/// Every colour in the window. Hues that stand side by side also differ for the common kinds of colour blindness.
struct Theme {
    QColor window;
    QColor base;
    QColor button;
    QColor line;
    QColor text;
    QColor muted;
    QColor accent;
    QColor selection;
    QColor warning;
    QColor danger;
    QColor nan;
    std::array<QColor, 5> diverging; ///< From the most negative value, through zero, to the most positive.
    std::array<QColor, 10> series;

    [[nodiscard]] QColor seriesColor(std::size_t index) const { return series[index % series.size()]; }
    /// For a value from -1 to 1.
    [[nodiscard]] QColor heat(double value) const;
    [[nodiscard]] QColor colorOf(Severity severity) const;
};

enum class ThemeChoice : std::uint8_t { System, Light, Dark };

const Theme& theme();
ThemeChoice themeChoice();
/// Sets the application's style and the remembered theme. Call once, before making widgets.
void installTheme();
void chooseTheme(ThemeChoice choice);

QIcon badgeOf(Severity severity);

QColor blend(const QColor& from, const QColor& to, double amount);
QColor translucent(QColor color, float opacity);
/// Black or white, whichever reads better.
QColor inkOn(const QColor& background);
/// The application's font, scaled.
QFont scaledFont(double scale, QFont::Weight weight = QFont::Normal);
QFont titleFont();
QFont smallFont();

} // namespace ingot::ui
