#include "ui/widgets/card.h"

#include "ui/widgets/theme.h"

#include <QPainter>
#include <QStyleOption>

namespace ingot::ui {
namespace {

constexpr QMargins padding{8, 4, 8, 4};
constexpr int markGap = 8;

} // namespace

Card::Card(const QString& title, const QString& detail) {
    setAttribute(Qt::WA_Hover);
    setFocusPolicy(Qt::TabFocus);
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    setContent(title, detail);
}

void Card::setContent(const QString& title, const QString& detail, const QString& mark) {
    detail_ = detail;
    mark_ = mark;
    setAccessibleDescription(mark.isEmpty() ? detail : detail + ", " + mark);
    setText(title);
    updateGeometry();
    update();
}

QSize Card::sizeHint() const {
    const QFontMetrics title(titleFont());
    const QFontMetrics detail(smallFont());
    const int top = title.horizontalAdvance(text()) + (mark_.isEmpty() ? 0 : markGap + detail.horizontalAdvance(mark_));
    return QSize(std::max(top, detail.horizontalAdvance(detail_)) + 2, title.height() + detail.height() + 1)
        .grownBy(padding);
}

QSize Card::minimumSizeHint() const {
    return {QFontMetrics(titleFont()).horizontalAdvance(text()) + padding.left() + padding.right(),
            sizeHint().height()};
}

void Card::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    QStyleOptionButton option;
    option.initFrom(this);
    option.state.setFlag(QStyle::State_On, isChecked() || isDown());
    style()->drawPrimitive(QStyle::PE_PanelButtonCommand, &option, &painter, this);

    const QRect room = rect().marginsRemoved(padding);
    painter.setFont(titleFont());
    painter.setPen(theme().text);
    const int baseline = room.top() + painter.fontMetrics().ascent();
    painter.drawText(room.left(), baseline, text());
    const int markLeft = room.left() + painter.fontMetrics().horizontalAdvance(text()) + markGap;

    painter.setFont(smallFont());
    const auto shortened = [&](const QString& line, int left) {
        return painter.fontMetrics().elidedText(line, Qt::ElideRight, room.right() + 1 - left);
    };
    painter.setPen(theme().accent);
    painter.drawText(markLeft, baseline, shortened(mark_, markLeft));
    painter.setPen(isChecked() ? theme().text : theme().muted);
    painter.drawText(room, Qt::AlignLeft | Qt::AlignBottom, shortened(detail_, room.left()));
}

} // namespace ingot::ui
