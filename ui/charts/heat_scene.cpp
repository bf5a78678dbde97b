#include "ui/charts/heat_scene.h"

#include "core/model/storage.h"
#include "ui/charts/chart.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QPainter>

#include <cmath>

namespace ingot::ui {
namespace {

std::size_t indexOf(Layer layer) {
    return static_cast<std::size_t>(layer);
}

/// For a share of the colour limit. The curve lifts small values, such as errors, out of the background.
QColor toneOf(double share) {
    return theme().heat(std::copysign(std::pow(std::abs(share), 0.7), share));
}

QColor colorOf(double value, double limit) {
    return std::isnan(value) ? theme().nan : toneOf(value / limit);
}

/// The rectangle of a picture's cells, with those at its edges taken as whole.
QRectF pixelsOf(const HeatScene& scene, const Sampling& sampling) {
    return scene.viewport.toPixels({sampling.area.row, sampling.area.col, sampling.rows() * sampling.stepRows,
                                    sampling.cols() * sampling.stepCols});
}

void paintPicture(QPainter& painter, const HeatScene& scene, const HeatScene::Picture& picture, Layer layer) {
    constexpr double largestDrawable = 30000; // The raster engine's coordinates are 16 bits wide.
    const QRectF target = pixelsOf(scene, picture.sampling);
    if (!picture.images.empty() && std::max(target.width(), target.height()) < largestDrawable) {
        painter.drawImage(target, picture.images[indexOf(layer)]);
    }
}

void paintValues(QPainter& painter, const HeatScene& scene, Layer layer) {
    if (scene.elements.empty() || !scene.hasRoomForValues()) {
        return;
    }
    const Tensor& tensor = layer == Layer::After ? *scene.slice.after : *scene.slice.tensor;
    const QFontMetricsF metrics(painter.font());
    const bool withBits = layer != Layer::Error && scene.viewport.cell().height() > 2.3 * metrics.height();
    const Rect& area = scene.elementArea;
    for (std::uint64_t i = 0; i < area.count(); ++i) {
        const Element& element = scene.elements[indexOf(layer)][i];
        const QRectF cell = scene.viewport.toPixels({area.row + i / area.cols, area.col + i % area.cols, 1, 1});
        const QColor fill = colorOf(element.value, scene.colorLimit(layer));
        painter.fillRect(cell, theme().base);
        painter.fillRect(cell.adjusted(0, 0, -1, -1), fill);

        QString text = textOf(layer == Layer::Error ? formatNumber(element.value) : formatValue(tensor, element));
        for (int digits = 7; digits > 0 && metrics.horizontalAdvance(text) > cell.width() - 6; --digits) {
            text = textOf(formatNumber(element.value, digits));
        }
        const double shift = withBits ? metrics.height() / 2 : 0;
        drawLabel(painter, cell.translated(0, -shift), Qt::AlignHCenter, text, inkOn(fill));
        if (withBits) {
            drawLabel(painter, cell.translated(0, shift), Qt::AlignHCenter, textOf(formatBits(tensor, element)),
                      translucent(inkOn(fill), 0.6F));
        }
    }
}

void paintGroups(QPainter& painter, const HeatScene& scene, QSizeF pane) {
    constexpr double leastSpacing = 6;
    const Slice& slice = scene.slice;
    const auto block = scaleBlock(slice.after ? *slice.after : *slice.tensor, slice.cols);
    if (!block) {
        return;
    }
    const Rect visible = scene.viewport.sampling().area;
    const QSizeF spacing = scene.viewport.toPixels(*block).size();
    const QColor color = translucent(theme().text, 0.55F);
    // A block never crosses from one stacked matrix into the next.
    const std::uint64_t batchRows = shapeOf(*(slice.after ? slice.after : slice.tensor)->quantized).rows;
    for (auto row = visible.row; spacing.height() >= leastSpacing && row < visible.row + visible.rows;) {
        const std::uint64_t inBatch = (slice.firstRow + row) % batchRows;
        row += std::min(roundUp(inBatch + 1, block->rows), batchRows) - inBatch;
        painter.fillRect(QRectF(0, scene.viewport.toPixels({row, 0}).top() - 1, pane.width(), 1), color);
    }
    for (auto col = visible.col; spacing.width() >= leastSpacing && col < visible.col + visible.cols;) {
        col = roundUp(col + 1, block->cols);
        painter.fillRect(QRectF(scene.viewport.toPixels({0, col}).left() - 1, 0, 1, pane.height()), color);
    }
}

void paintProfiles(QPainter& painter, const HeatScene& scene, QSizeF pane, Layer layer) {
    const HeatScene::Picture& picture = scene.detail.patches.empty() ? scene.whole : scene.detail;
    if (picture.patches.empty() || picture.patches[indexOf(layer)].peak == 0) {
        return;
    }
    const Patch& patch = picture.patches[indexOf(layer)];
    const QRectF cells = pixelsOf(scene, picture.sampling);
    const QColor color = blend(theme().muted, theme().base, 0.3);
    const auto lengthOf = [&](float peak) { return (HeatScene::profileSize - 3) * peak / patch.peak; };

    painter.setClipRect(QRectF(0, -HeatScene::profileSize, pane.width(), HeatScene::profileSize));
    const double width = cells.width() / static_cast<double>(patch.colPeaks.size());
    for (double left = cells.left(); const float peak : patch.colPeaks) {
        painter.fillRect(QRectF(left, -2 - lengthOf(peak), width, lengthOf(peak)), color);
        left += width;
    }
    painter.setClipRect(QRectF(pane.width(), 0, HeatScene::profileSize, pane.height()));
    const double height = cells.height() / static_cast<double>(patch.rowPeaks.size());
    for (double top = cells.top(); const float peak : patch.rowPeaks) {
        painter.fillRect(QRectF(pane.width() + 2, top, lengthOf(peak), height), color);
        top += height;
    }
}

/// Every row's token if there is room, and otherwise those of some rows.
void paintTokens(QPainter& painter, const HeatScene& scene, const QRectF& pane) {
    const double line = painter.fontMetrics().height() + 2;
    const double height = scene.viewport.cell().height();
    const auto step = static_cast<std::uint64_t>(height >= line ? 1 : std::ceil(2 * line / height));
    const std::uint64_t last = scene.viewport.elementAt({0, pane.height() - 0.001}).row;
    for (std::uint64_t row = roundUp(scene.viewport.elementAt({}).row, step); row <= last; row += step) {
        const double middle = pane.top() + scene.viewport.toPixels({row, 0, 1, 1}).center().y();
        if (middle >= pane.top() && middle <= pane.bottom() && row < scene.tokens->size()) {
            const QRectF room(0, middle - line / 2, pane.left() - 5, line);
            const double numberWidth = painter.fontMetrics().horizontalAdvance(QString::number(scene.slice.rows)) + 4;
            drawLabel(painter, room, Qt::AlignLeft, QString::number(row), theme().muted);
            drawLabel(painter, room.adjusted(numberWidth, 0, 0, 0), Qt::AlignRight, formatToken((*scene.tokens)[row]),
                      theme().text);
        }
    }
}

} // namespace

double HeatScene::colorLimit(Layer layer) const {
    float peak = 0;
    if (layer == Layer::Error && magnifyError) {
        peak = whole.patches.back().peak;
    } else {
        peak = std::ranges::max_element(whole.patches, {}, &Patch::peak)->peak;
    }
    return peak > 0 ? peak / contrast : 1;
}

void HeatScene::colorize(Picture& picture) const {
    constexpr int half = 1023;
    std::array<QRgb, 2 * half + 1> palette{};
    for (int step = -half; QRgb & color : palette) {
        color = toneOf(static_cast<double>(step++) / half).rgb();
    }
    const QRgb nan = theme().nan.rgb();
    picture.images.clear();
    for (const Patch& patch : picture.patches) {
        const double scale = half / colorLimit(static_cast<Layer>(picture.images.size()));
        QImage& image = picture.images.emplace_back(static_cast<int>(patch.colPeaks.size()),
                                                    static_cast<int>(patch.rowPeaks.size()), QImage::Format_RGB32);
        std::ranges::transform(patch.cells, reinterpret_cast<QRgb*>(image.bits()), [&](float value) {
            const double step = std::clamp<double>(value * scale, -half, half) + half + 0.5;
            return std::isnan(value) ? nan : palette[static_cast<std::size_t>(step)];
        });
    }
}

bool HeatScene::hasRoomForValues() const {
    return viewport.cell().width() >= 52 && viewport.cell().height() >= 18;
}

void HeatScene::paint(QPainter& painter, const QRectF& pane, Layer layer) const {
    painter.save();
    painter.translate(pane.topLeft());
    painter.setClipRect(QRectF({}, pane.size()));
    painter.fillRect(QRectF({}, pane.size()), theme().heat(0));
    paintPicture(painter, *this, whole, layer);
    paintPicture(painter, *this, detail, layer);
    paintValues(painter, *this, layer);
    if (showsGroups) {
        paintGroups(painter, *this, pane.size());
    }
    if (marked) {
        QRectF ring = viewport.toPixels(*marked);
        const QPointF centre = ring.center();
        ring.setSize(ring.size().expandedTo({10, 10}));
        ring.moveCenter(centre);
        painter.setPen(QPen(theme().text, 2));
        painter.drawRect(ring);
    }
    paintProfiles(painter, *this, pane.size(), layer);
    painter.restore();
}

void HeatScene::paintIndexes(QPainter& painter, const QRectF& pane, bool withRows) const {
    const Rect first = viewport.elementAt({});
    const Rect last = viewport.elementAt({pane.width() - 0.001, pane.height() - 0.001});
    const double line = painter.fontMetrics().height();
    const auto draw = [&](const QRectF& rect, Qt::Alignment alignment, std::uint64_t index) {
        drawLabel(painter, rect, alignment, QString::number(index), theme().muted);
    };
    draw({pane.left(), pane.bottom() + 2, pane.width(), line}, Qt::AlignLeft, first.col);
    draw({pane.left(), pane.bottom() + 2, pane.width(), line}, Qt::AlignRight, last.col);
    if (withRows && tokens) {
        paintTokens(painter, *this, pane);
    } else if (withRows) {
        draw({0, pane.top(), pane.left() - 5, line}, Qt::AlignRight, first.row);
        draw({0, pane.bottom() - line, pane.left() - 5, line}, Qt::AlignRight, last.row);
    }
}

void HeatScene::paintColorBar(QPainter& painter, const QRectF& rect, Layer layer) const {
    const QString limit = textOf("±{}", formatNumber(colorLimit(layer), 3));
    const double textWidth = painter.fontMetrics().horizontalAdvance(limit) + 6;
    const double barWidth = std::min(90.0, rect.width() - textWidth);
    const QRectF bar(rect.right() - textWidth - barWidth, rect.center().y() - 4, barWidth, 8);
    QLinearGradient gradient(bar.topLeft(), bar.topRight());
    for (int step = 0; step <= 16; ++step) {
        gradient.setColorAt(step / 16.0, toneOf(step / 8.0 - 1));
    }
    painter.fillRect(bar, gradient);
    drawLabel(painter, rect, Qt::AlignRight, limit, theme().muted);
}

std::string formatValue(const Tensor& tensor, const Element& element) {
    switch (tensor.valueType()) {
    case DType::I64:
        return std::to_string(static_cast<std::int64_t>(element.bits));
    case DType::U64:
        return std::to_string(element.bits);
    default:
        return fitsFloat(tensor.valueType()) ? fmt::format("{}", static_cast<float>(element.value))
                                             : fmt::format("{}", element.value);
    }
}

QString formatToken(std::string_view token) {
    return "“" + textOf(token) + "”";
}

std::string formatBits(const Tensor& tensor, const Element& element) {
    return fmt::format("0x{:0{}X}", element.bits, (info(tensor.dtype).bits + 3) / 4);
}

} // namespace ingot::ui
