#include "ui/widgets/theme.h"

#include "core/model/checkpoint.h"
#include "ui/widgets/flat_style.h"

#include <QApplication>
#include <QPainter>
#include <QSettings>
#include <QToolTip>

#include <cmath>

namespace ingot::ui {
namespace {

const Theme light{
    .window = 0xf3f4f6,
    .base = 0xffffff,
    .button = 0xffffff,
    .line = 0xd8dce3,
    .text = 0x1c2128,
    .muted = 0x626c7c,
    .accent = 0x1f66c9,
    .selection = 0xd5e5fb,
    .warning = 0xa86200,
    .danger = 0xc42b2b,
    .nan = 0xff1fd0,
    .diverging = {0x0b3a7a, 0x5b9fdc, 0xf7f7f5, 0xeea04a, 0x7d3200},
    .series = {0x3b82d6, 0xe8932c, 0x1fa187, 0xc56ba5, 0x7a68c9, 0xc9502c, 0x62b8de, 0xa39a1e, 0x7d8796, 0x8a5a3c},
};

const Theme dark{
    .window = 0x21242b,
    .base = 0x181a1f,
    .button = 0x2c3039,
    .line = 0x393e49,
    .text = 0xe3e6eb,
    .muted = 0x99a2b2,
    .accent = 0x66a5f7,
    .selection = 0x27436b,
    .warning = 0xeeb04f,
    .danger = 0xf47c74,
    .nan = 0xff1fd0,
    .diverging = {0xbfe2ff, 0x2f78c4, 0x1d1f24, 0xc46f1b, 0xffe2a8},
    .series = {0x5b9df0, 0xf0a548, 0x3dbfa2, 0xd987bb, 0x9d8ee6, 0xe8754f, 0x8ad2f0, 0xc4bb42, 0x98a2b3, 0xb5835f},
};

const Theme* active = &light;
bool systemIsDark = false;

QPalette paletteOf(const Theme& colors) {
    QPalette palette(colors.button, colors.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText,
                            QPalette::ToolTipText}) {
        palette.setColor(role, colors.text);
        palette.setColor(QPalette::Disabled, role, blend(colors.muted, colors.window, 0.35));
    }
    palette.setColor(QPalette::Base, colors.base);
    palette.setColor(QPalette::AlternateBase, colors.window);
    palette.setColor(QPalette::ToolTipBase, colors.button);
    palette.setColor(QPalette::PlaceholderText, colors.muted);
    palette.setColor(QPalette::Highlight, colors.selection);
    palette.setColor(QPalette::Link, colors.accent);
    palette.setColor(QPalette::BrightText, colors.danger);
    palette.setColor(QPalette::Mid, colors.line);
    return palette;
}

void applyChoice() {
    const ThemeChoice choice = themeChoice();
    active = choice == ThemeChoice::Dark || (choice == ThemeChoice::System && systemIsDark) ? &dark : &light;
    QApplication::setPalette(paletteOf(*active));
    QToolTip::setPalette(paletteOf(*active));
}

} // namespace

QColor Theme::heat(double value) const {
    const double position = (std::clamp(value, -1.0, 1.0) + 1) * 2;
    const auto stop = std::min<std::size_t>(static_cast<std::size_t>(position), 3);
    return blend(diverging[stop], diverging[stop + 1], position - static_cast<double>(stop));
}

QColor Theme::colorOf(Severity severity) const {
    return std::array{accent, warning, danger}[static_cast<std::size_t>(severity)];
}

const Theme& theme() {
    return *active;
}

ThemeChoice themeChoice() {
    return static_cast<ThemeChoice>(QSettings().value("theme").toInt());
}

void installTheme() {
    systemIsDark = QApplication::palette().window().color().lightness() < 128;
    QApplication::setStyle(new FlatStyle);
    applyChoice();
}

void chooseTheme(ThemeChoice choice) {
    QSettings().setValue("theme", static_cast<int>(choice));
    applyChoice();
}

QIcon badgeOf(Severity severity) {
    constexpr int side = 64;
    QPixmap pixmap(side, side);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().colorOf(severity));
    painter.drawEllipse(pixmap.rect().adjusted(4, 4, -4, -4));
    QFont font = scaledFont(1, QFont::Bold);
    font.setPixelSize(side * 2 / 3);
    painter.setFont(font);
    painter.setPen(theme().base);
    painter.drawText(pixmap.rect(), Qt::AlignCenter, QString("i!×").at(static_cast<int>(severity)));
    return pixmap;
}

QColor blend(const QColor& from, const QColor& to, double amount) {
    const auto mix = [&](int a, int b) { return qRound(a + (b - a) * amount); };
    return {mix(from.red(), to.red()), mix(from.green(), to.green()), mix(from.blue(), to.blue())};
}

QColor translucent(QColor color, float opacity) {
    color.setAlphaF(opacity);
    return color;
}

QColor inkOn(const QColor& background) {
    return qGray(background.rgb()) > 125 ? QColor(0x14171c) : QColor(Qt::white);
}

QFont scaledFont(double scale, QFont::Weight weight) {
    QFont font = QApplication::font();
    font.setPointSizeF(font.pointSizeF() * scale);
    font.setWeight(weight);
    return font;
}

QFont titleFont() {
    return scaledFont(1, QFont::DemiBold);
}

QFont smallFont() {
    return scaledFont(0.9);
}

} // namespace ingot::ui
