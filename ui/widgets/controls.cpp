#include "ui/widgets/controls.h"

#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QPainter>
#include <QSettings>
#include <QSplitter>

namespace ingot::ui {
namespace {

class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(Qt::TextElideMode cut) : cut_(cut) {}

    [[nodiscard]] QSize minimumSizeHint() const override { return {0, fontMetrics().height()}; }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        const QString shown = fontMetrics().elidedText(text(), cut_, width() + 1);
        setToolTip(shown == text() ? QString() : plainTip(text()));
        QPainter(this).drawText(rect(), static_cast<int>(alignment()), shown);
    }

private:
    Qt::TextElideMode cut_;
};

QLabel* dress(QLabel* label, const QString& text, Tone tone) {
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    if (tone == Tone::Heading) {
        label->setFont(scaledFont(1.15, QFont::DemiBold));
    } else if (tone != Tone::Normal) {
        label->setForegroundRole(tone == Tone::Muted ? QPalette::PlaceholderText : QPalette::BrightText);
    }
    return label;
}

QBoxLayout* fill(QBoxLayout* layout, std::initializer_list<LayoutItem> items, QMargins margins, int spacing) {
    layout->setContentsMargins(margins);
    layout->setSpacing(spacing);
    for (const LayoutItem& item : items) {
        if (const auto* widget = std::get_if<QWidget*>(&item)) {
            layout->addWidget(*widget);
        } else if (const auto* inner = std::get_if<QLayout*>(&item)) {
            layout->addLayout(*inner);
        } else if (const auto* grow = std::get_if<Grow>(&item)) {
            layout->addWidget(grow->widget, grow->share);
        } else {
            layout->addStretch(1);
        }
    }
    return layout;
}

} // namespace

QLabel* makeLabel(const QString& text, Tone tone) {
    return dress(new QLabel, text, tone);
}

QLabel* makeParagraph(const QString& text, Tone tone) {
    QLabel* label = makeLabel(text, tone);
    label->setWordWrap(true);
    label->setMinimumWidth(1);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return label;
}

QLabel* makeLine(Tone tone, Qt::TextElideMode cut) {
    return dress(new ElidedLabel(cut), {}, tone);
}

QLabel* makeCaption(const QString& text, QWidget* control) {
    QLabel* label = makeLabel(text, Tone::Muted);
    label->setBuddy(control);
    return label;
}

void showText(QLabel* label, const QString& text) {
    label->setText(text);
    label->setHidden(text.isEmpty());
}

QPushButton* makeButton(const QString& text, QObject* owner, std::function<void()> action) {
    auto* button = new QPushButton(text);
    button->setAutoDefault(false);
    QObject::connect(button, &QPushButton::clicked, owner, std::move(action));
    return button;
}

QCheckBox* makeCheckBox(const QString& text, const QString& tip) {
    auto* box = new QCheckBox(text);
    box->setToolTip(tip);
    return box;
}

QComboBox* makeChoice(const QString& name, const QStringList& items) {
    auto* box = new QComboBox;
    box->setAccessibleName(name);
    box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    box->setMaxVisibleItems(40);
    box->addItems(items);
    return box;
}

QSplitter* makeSplitter(const QString& name, Qt::Orientation orientation, QWidget* first, QWidget* second,
                        const QList<int>& sizes) {
    const QString key = "splitters/" + name;
    auto* splitter = new QSplitter(orientation);
    splitter->setChildrenCollapsible(false);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setSizes(sizes);
    splitter->restoreState(QSettings().value(key).toByteArray());
    QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                     [splitter, key] { QSettings().setValue(key, splitter->saveState()); });
    return splitter;
}

QBoxLayout* row(std::initializer_list<LayoutItem> items, QMargins margins, int spacing) {
    return fill(new QHBoxLayout, items, margins, spacing);
}

QBoxLayout* column(std::initializer_list<LayoutItem> items, QMargins margins, int spacing) {
    return fill(new QVBoxLayout, items, margins, spacing);
}

QWidget* widgetOf(QLayout* layout) {
    auto* widget = new QWidget;
    widget->setLayout(layout);
    return widget;
}

QWidget* makeDivider() {
    auto* line = new QWidget;
    line->setFixedHeight(1);
    setBackground(line, QPalette::Mid);
    return line;
}

void setBackground(QWidget* widget, QPalette::ColorRole role) {
    widget->setBackgroundRole(role);
    widget->setAutoFillBackground(true);
}

} // namespace ingot::ui
