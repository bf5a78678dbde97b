#pragma once

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>

#include <variant>

class QSplitter;

/// Short ways to make the window's everyday widgets. Labels made here never take their text for markup, and controls
/// have accessible names.
namespace ingot::ui {

enum class Tone : std::uint8_t { Normal, Muted, Danger, Heading };

QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Normal);
/// A label that wraps, and whose text can be copied.
QLabel* makeParagraph(const QString& text = {}, Tone tone = Tone::Normal);
/// One line that gives way, with an ellipsis, rather than widen the window.
QLabel* makeLine(Tone tone = Tone::Normal, Qt::TextElideMode cut = Qt::ElideMiddle);
/// A label whose shortcut letter goes to `control`.
QLabel* makeCaption(const QString& text, QWidget* control);
/// Sets a label's text, and hides it if there is none.
void showText(QLabel* label, const QString& text);

QPushButton* makeButton(const QString& text, QObject* owner, std::function<void()> action);
QCheckBox* makeCheckBox(const QString& text, const QString& tip);
QComboBox* makeChoice(const QString& name, const QStringList& items = {});
/// Remembers its position under `name`.
QSplitter* makeSplitter(const QString& name, Qt::Orientation orientation, QWidget* first, QWidget* second,
                        const QList<int>& sizes);

struct Stretch {};
/// A widget that takes the spare room.
struct Grow {
    QWidget* widget;
    int share = 1;
};
using LayoutItem = std::variant<QWidget*, QLayout*, Stretch, Grow>;

QBoxLayout* row(std::initializer_list<LayoutItem> items, QMargins margins = {}, int spacing = 8);
QBoxLayout* column(std::initializer_list<LayoutItem> items, QMargins margins = {}, int spacing = 8);
QWidget* widgetOf(QLayout* layout);
QWidget* makeDivider();
/// Fills a widget's background with a colour of the palette.
void setBackground(QWidget* widget, QPalette::ColorRole role);

} // namespace ingot::ui
