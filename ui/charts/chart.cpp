#include "ui/charts/chart.h"

#include "ui/charts/picture.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QClipboard>
#include <QContextMenuEvent>
#include <QMenu>
#include <QPainter>
#include <QToolTip>

namespace ingot::ui {
namespace {

constexpr double swatchWidth = 14;

} // namespace

Chart::Chart(const QString& title) {
    setTitle(title);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(160, 90);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    setBackground(this, QPalette::Base);
}

void Chart::setTitle(const QString& title) {
    title_ = title;
    setAccessibleName(title);
    update();
}

void Chart::setEmptyText(const QString& text) {
    emptyText_ = text;
    update();
}

void Chart::setCorner(QWidget* control) {
    corner_ = control;
    setLayout(column({row({Stretch{}, control}), Stretch{}}));
}

double Chart::headingHeight() const {
    return title_.isEmpty() ? 0 : std::max(fontMetrics().height() + 2, corner_ ? corner_->height() : 0);
}

std::vector<QRectF> Chart::placeLegend(const std::vector<LegendEntry>& entries) const {
    const QFontMetricsF metrics(smallFont());
    QRectF line(0, 0, width() - (corner_ ? corner_->width() : 0), headingHeight());
    double left = QFontMetricsF(titleFont()).horizontalAdvance(title_) + 16;
    std::vector<QRectF> places;
    for (const LegendEntry& entry : entries) {
        const double wide = std::min(swatchWidth + metrics.horizontalAdvance(entry.name) + 12, 1.0 * width());
        if (left + wide > line.right()) {
            line = {0, line.bottom(), 1.0 * width(), metrics.height() + 4};
            left = 0;
        }
        places.emplace_back(left, line.top(), wide, line.height());
        left += wide;
    }
    return places;
}

QRectF Chart::area() const {
    const std::vector<QRectF> places = placeLegend(legend());
    const double top = places.empty() ? headingHeight() : places.back().bottom();
    return QRectF(rect()).adjusted(0, top > 0 ? std::ceil(top) + 8 : 0, 0, 0);
}

void Chart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setFont(titleFont());
    drawLabel(painter, {0, 0, 1.0 * width(), headingHeight()}, Qt::AlignLeft, title_,
              hasFocus() ? theme().accent : theme().text);
    if (isEmpty()) {
        painter.setFont(font());
        painter.setPen(theme().muted);
        painter.drawText(area(), Qt::AlignCenter | Qt::TextWordWrap, emptyText_);
        return;
    }
    painter.setFont(smallFont());
    const std::vector<LegendEntry> entries = legend();
    const std::vector<QRectF> places = placeLegend(entries);
    for (std::size_t i = 0; i < entries.size(); ++i) {
        painter.fillRect(QRectF(places[i].left(), places[i].center().y() - 4.5, 9, 9), entries[i].color);
        drawLabel(painter, places[i].adjusted(swatchWidth, 0, 0, 0), Qt::AlignLeft, entries[i].name, theme().muted);
    }
    paint(painter);
}

void Chart::mouseMoveEvent(QMouseEvent* event) {
    pointer_ = event->position();
    const bool isIdle = !isEmpty() && event->buttons() == Qt::NoButton;
    QToolTip::showText(event->globalPosition().toPoint(), isIdle ? plainTip(tipAt(*pointer_)) : QString(), this);
    update();
}

void Chart::leaveEvent(QEvent* /*event*/) {
    pointer_.reset();
    update();
}

void Chart::contextMenuEvent(QContextMenuEvent* event) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->addAction("&Save as Picture…", this, [this] { savePicture(*this); });
    menu->addAction("&Copy Picture", this, [this] { QApplication::clipboard()->setImage(pictureOf(*this)); });
    menu->popup(event->globalPos());
}

void drawLabel(QPainter& painter, const QRectF& rect, Qt::Alignment alignment, const QString& text,
               const QColor& color) {
    painter.setPen(color);
    painter.drawText(rect, static_cast<int>(alignment | Qt::AlignVCenter) | Qt::TextDontClip,
                     QFontMetricsF(painter.font()).elidedText(text, Qt::ElideMiddle, rect.width()));
}

} // namespace ingot::ui
