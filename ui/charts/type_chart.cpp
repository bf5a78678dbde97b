#include "ui/charts/type_chart.h"

#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace ingot::ui {
namespace {

struct Measure {
    const char* name;
    std::uint64_t TypeTotal::* amount;
    std::string (*format)(std::uint64_t);
};

constexpr std::array measures{Measure{"Bytes", &TypeTotal::bytes, formatBytes},
                              Measure{"Parameters", &TypeTotal::parameters, formatCount},
                              Measure{"Tensors", &TypeTotal::tensors, formatWhole}};

QString describe(const TypeTotal& total) {
    return textOf("{} · {} parameters · {}", countOf(total.tensors, "tensor"), formatCount(total.parameters),
                  formatBytes(total.bytes));
}

} // namespace

TypeChart::TypeChart(const QString& title, QWidget* corner) : Chart(title) {
    setCorner(corner ? corner : makeMeasureChoice());
    setMinimumHeight(1);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
}

QWidget* TypeChart::makeMeasureChoice() {
    QComboBox* choice = makeChoice("Count by");
    for (const Measure& measure : measures) {
        choice->addItem(measure.name);
    }
    connect(choice, &QComboBox::currentIndexChanged, this, [this](int index) {
        measure_ = static_cast<std::size_t>(index);
        update();
    });
    return choice;
}

void TypeChart::setTotals(const std::vector<TypeTotal>& now, const std::vector<TypeTotal>& planned) {
    hasPlan_ = !planned.empty();
    bars_.clear();
    for (const TypeTotal& total : now) {
        bars_.push_back({total, {total.label}});
    }
    for (const TypeTotal& total : planned) {
        const std::size_t place = placeOf(total.label);
        if (place == bars_.size()) {
            bars_.push_back({TypeTotal{total.label}});
        }
        bars_[place][1] = total;
    }
    setFixedHeight(sizeHint().height());
    update();
}

void TypeChart::clearBars() {
    for (Bar& bar : bars_) {
        bar = {TypeTotal{bar[0].label}};
    }
    update();
}

void TypeChart::setChosen(const std::string& type) {
    chosen_ = type;
    update();
}

std::size_t TypeChart::placeOf(const std::string& type) const {
    const auto found = std::ranges::find_if(bars_, [&](const Bar& bar) { return bar[0].label == type; });
    return static_cast<std::size_t>(found - bars_.begin());
}

QColor TypeChart::colorOf(const std::string& type) const {
    return theme().seriesColor(placeOf(type));
}

QSize TypeChart::sizeHint() const {
    constexpr std::size_t mostAtFullHeight = 10;
    const int rows = static_cast<int>(std::clamp<std::size_t>(bars_.size(), 1, mostAtFullHeight));
    return {400, fontMetrics().height() + 20 + captionHeight() + rows * rowHeight()};
}

QRectF TypeChart::rowRect(std::size_t bar) const {
    const QRectF room = area().adjusted(0, captionHeight(), 0, 0);
    const double height = std::min<double>(rowHeight(), room.height() / static_cast<double>(bars_.size()));
    return {room.left(), room.top() + height * static_cast<double>(bar), room.width(), height};
}

const TypeChart::Bar* TypeChart::barAt(QPointF position) const {
    for (std::size_t i = 0; i < bars_.size(); ++i) {
        if (rowRect(i).contains(position)) {
            return &bars_[i];
        }
    }
    return nullptr;
}

void TypeChart::paint(QPainter& painter) {
    painter.setFont(font());
    double labelWidth = 48;
    for (std::size_t i = 0; i < bars_.size(); ++i) {
        const std::string& type = bars_[i][0].label;
        if (type == chosen_ || (pointer() && barAt(*pointer()) == &bars_[i])) {
            painter.fillRect(rowRect(i), type == chosen_ ? theme().selection : theme().window);
        }
        drawLabel(painter, rowRect(i).adjusted(4, 0, 0, 0), Qt::AlignLeft, textOf(type), theme().text);
        labelWidth = std::max(labelWidth, fontMetrics().horizontalAdvance(textOf(type)) + 18.0);
    }
    const double sideWidth = (width() - labelWidth) / (hasPlan_ ? 2 : 1);
    paintSide(painter, 0, labelWidth, sideWidth);
    if (hasPlan_) {
        paintSide(painter, 1, labelWidth + sideWidth, sideWidth);
    }
}

void TypeChart::paintSide(QPainter& painter, std::size_t side, double left, double width) const {
    const Measure& measure = measures[measure_];
    std::uint64_t largest = 1;
    std::uint64_t sum = 0;
    for (const Bar& bar : bars_) {
        largest = std::max({largest, bar[0].*measure.amount, bar[1].*measure.amount});
        sum += bar[side].*measure.amount;
    }
    if (hasPlan_) {
        drawLabel(painter, {left, area().top() - 3, width, 1.0 * captionHeight()}, Qt::AlignLeft,
                  textOf("{}: {}", side == 0 ? "Now" : "Planned", sum > 0 ? measure.format(sum) : "…"), theme().muted);
    }
    const double longest = std::max(10.0, width - fontMetrics().horizontalAdvance("0000.0 MiB · 00.0%") - 12);
    for (std::size_t i = 0; i < bars_.size(); ++i) {
        const std::uint64_t amount = bars_[i][side].*measure.amount;
        if (bars_[i][side].tensors > 0) {
            const QRectF line = rowRect(i);
            const double length = std::max(2.0, longest * static_cast<double>(amount) / static_cast<double>(largest));
            painter.fillRect(QRectF(left, line.top() + line.height() * 0.2, length, line.height() * 0.6),
                             theme().seriesColor(i));
            drawLabel(painter, {left + length + 6, line.top(), width - length - 6, line.height()}, Qt::AlignLeft,
                      textOf("{} · {}", measure.format(amount), formatShare(amount, sum)), theme().muted);
        }
    }
}

QString TypeChart::tipAt(QPointF position) const {
    const Bar* bar = barAt(position);
    if (!bar) {
        return {};
    }
    return hasPlan_ ? "Now: " + describe(bar->front()) + "\nPlanned: " + describe(bar->back()) : describe(bar->front());
}

void TypeChart::mousePressEvent(QMouseEvent* event) {
    if (const Bar* bar = barAt(event->position()); bar && event->button() == Qt::LeftButton) {
        Q_EMIT typeClicked(std::string(bar->front().label));
    }
}

void TypeChart::keyPressEvent(QKeyEvent* event) {
    if (bars_.empty() || (event->key() != Qt::Key_Up && event->key() != Qt::Key_Down)) {
        Chart::keyPressEvent(event);
        return;
    }
    // The place after the last bar stands for no type at all.
    const std::size_t next =
        (placeOf(chosen_) + (event->key() == Qt::Key_Down ? 1 : bars_.size())) % (bars_.size() + 1);
    Q_EMIT typeClicked(next < bars_.size() ? bars_[next][0].label : std::string());
}

} // namespace ingot::ui
