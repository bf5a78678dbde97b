#include "ui/widgets/figures.h"

#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

namespace ingot::ui {

Figures::Figures(const QStringList& captions, const QList<int>& shares, double scale) {
    QBoxLayout* line = row({}, {}, 12);
    for (const QString& text : captions) {
        QLabel* caption = makeLine(Tone::Muted);
        caption->setText(text);
        caption->setFont(smallFont());
        QLabel* value = values_.emplace_back(makeLine());
        value->setFont(scaledFont(scale, QFont::Medium));
        value->setObjectName(text);
        caption->setBuddy(value);
        line->addLayout(column({caption, value}, {}, 1), shares.value(line->count()));
    }
    setLayout(line);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    setValues({});
}

void Figures::setValues(const std::vector<std::string>& values) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
        setValue(i, i < values.size() ? values[i] : "–");
    }
}

void Figures::setValue(std::size_t index, const std::string& value) {
    values_[index]->setText(textOf(value));
}

} // namespace ingot::ui
