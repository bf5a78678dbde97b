#include "ui/charts/heat_map.h"

#include "ui/widgets/theme.h"

#include <QPainter>
#include <QWheelEvent>

#include <cmath>

namespace ingot::ui {

HeatMap::HeatMap(const QString& differenceName) : Chart({}), names_{"Before", "After", differenceName} {
    setAccessibleName("Heat map");
    setAccessibleDescription("Plus and minus zoom, the arrow keys pan, and 0 shows everything.");
    setFocusPolicy(Qt::WheelFocus);
    setCursor(Qt::CrossCursor);
    setMinimumHeight(130);
    connect(&pictureTask_, &Task::failed, this, [this](const QString& message) {
        clear();
        setEmptyText(message);
    });
}

void HeatMap::setSlice(const Slice& slice, std::shared_ptr<const void> owner) {
    clear();
    if (slice.rows != scene_.slice.rows || slice.cols != scene_.slice.cols) {
        scene_.viewport = Viewport(slice.rows, slice.cols);
    }
    scene_.slice = slice;
    owner_ = std::move(owner);
    viewChanged();
}

void HeatMap::clear() {
    pictureTask_.abandon();
    elementTask_.abandon();
    owner_.reset();
    scene_.slice.tensor = scene_.slice.after = nullptr;
    scene_.whole = scene_.detail = {};
    scene_.elements.clear();
    scene_.marked.reset();
    setEmptyText({});
}

void HeatMap::setLayer(std::optional<Layer> layer) {
    layer_ = layer;
    viewChanged();
}

void HeatMap::setLook(double contrast, bool magnifyError, bool showsGroups) {
    scene_.contrast = contrast;
    scene_.magnifyError = magnifyError;
    scene_.showsGroups = showsGroups;
    recolor();
}

void HeatMap::showAll() {
    scene_.viewport.showAll();
    viewChanged();
}

void HeatMap::focusOn(std::uint64_t row, std::uint64_t col) {
    scene_.viewport.focusOn(row, col);
    scene_.marked = Rect{row, col, 1, 1};
    viewChanged();
    Q_EMIT pointedAt(row, col);
}

std::vector<Layer> HeatMap::layers() const {
    if (!scene_.slice.after) {
        return {Layer::Before};
    }
    std::vector<Layer> shown = layer_ ? std::vector{*layer_} : std::vector{Layer::Before, Layer::After, Layer::Error};
    for (Layer& layer : shown) {
        if (heldKey_ == Qt::Key_E) {
            layer = Layer::Error;
        } else if (heldKey_ == Qt::Key_Space && (layer_ || layer != Layer::Error)) {
            layer = layer == Layer::Before ? Layer::After : Layer::Before;
        }
    }
    return shown;
}

void HeatMap::setTokens(std::shared_ptr<const std::vector<std::string>> tokens) {
    if (scene_.tokens != tokens) {
        scene_.tokens = std::move(tokens);
        viewChanged();
    }
}

std::vector<QRectF> HeatMap::panes() const {
    const double line = fontMetrics().height();
    const double gutter =
        fontMetrics().horizontalAdvance(QString::number(scene_.slice.rows) + (scene_.tokens ? "“ 0000000000”" : "")) +
        4;
    const QRectF room = QRectF(rect()).adjusted(gutter, line + 2 + HeatScene::profileSize, 8, -line - 2);
    const std::size_t count = layers().size();
    const double pitch = std::floor(room.width() / static_cast<double>(count));
    std::vector<QRectF> rects;
    for (double left = room.left(); rects.size() < count; left += pitch) {
        rects.emplace_back(left, room.top(), pitch - HeatScene::profileSize - 8, room.height());
    }
    return rects;
}

std::optional<QPointF> HeatMap::inPane(QPointF position) const {
    for (const QRectF& pane : panes()) {
        if (pane.contains(position)) {
            return position - pane.topLeft();
        }
    }
    return std::nullopt;
}

void HeatMap::viewChanged() {
    update();
    if (!scene_.slice.tensor || !isVisible()) {
        return;
    }
    scene_.viewport.resize(panes().front().size());
    // The whole comes first, wherever the view is: the range of the colours follows from it.
    if (isEmpty()) {
        Viewport all = scene_.viewport;
        all.showAll();
        readPicture(all.sampling(), scene_.whole);
        return;
    }
    const Sampling wanted = scene_.viewport.sampling();
    if (wanted.covers(scene_.whole.sampling)) {
        pictureTask_.abandon();
        scene_.detail = {};
    } else if (!scene_.detail.patches.empty() && scene_.detail.sampling.covers(wanted)) {
        pictureTask_.abandon();
    } else {
        readPicture(wanted, scene_.detail);
    }
    if (scene_.hasRoomForValues() && (scene_.elements.empty() || !Sampling{scene_.elementArea}.covers(wanted))) {
        readValuesInView(wanted.area);
    }
}

void HeatMap::readPicture(const Sampling& sampling, HeatScene::Picture& picture) {
    if (pictureTask_.isRunning() && requested_.covers(sampling)) {
        return;
    }
    requested_ = sampling;
    pictureTask_.run(
        "Drawing", [slice = scene_.slice, owner = owner_, sampling] { return samplePatches(slice, sampling); },
        [this, sampling, &picture](std::vector<Patch> patches) {
            picture = {sampling, std::move(patches)};
            scene_.colorize(picture);
            viewChanged();
        });
}

void HeatMap::readValuesInView(const Rect& area) {
    elementTask_.run(
        {}, [slice = scene_.slice, owner = owner_, area] { return readElements(slice, area); },
        [this, area](std::vector<std::vector<Element>> elements) {
            scene_.elementArea = area;
            scene_.elements = std::move(elements);
            update();
        });
}

void HeatMap::recolor() {
    scene_.colorize(scene_.whole);
    scene_.colorize(scene_.detail);
    update();
}

void HeatMap::paint(QPainter& painter) {
    const std::vector<Layer> shown = layers();
    const std::vector<QRectF> rects = panes();
    for (std::size_t i = 0; i < shown.size(); ++i) {
        const QRectF heading(rects[i].left(), 0, rects[i].width(), fontMetrics().height());
        const QString name = scene_.slice.after ? names_[static_cast<qsizetype>(shown[i])] : "Heat map";
        painter.save();
        painter.setFont(titleFont());
        drawLabel(painter, heading, Qt::AlignLeft, name, hasFocus() ? theme().accent : theme().text);
        const double nameWidth = painter.fontMetrics().horizontalAdvance(name) + 8;
        painter.restore();
        scene_.paintColorBar(painter, heading.adjusted(nameWidth, 0, 0, 0), shown[i]);
        scene_.paint(painter, rects[i], shown[i]);
        scene_.paintIndexes(painter, rects[i], i == 0);
    }
}

void HeatMap::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) {
        recolor();
    }
    Chart::changeEvent(event);
}

void HeatMap::resizeEvent(QResizeEvent* /*event*/) {
    viewChanged();
}

void HeatMap::showEvent(QShowEvent* /*event*/) {
    viewChanged();
}

void HeatMap::wheelEvent(QWheelEvent* event) {
    if (const auto position = inPane(event->position())) {
        scene_.viewport.zoom(std::pow(1.4, event->angleDelta().y() / 120.0), *position);
        viewChanged();
        pointAt(*position);
    }
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() == Qt::LeftButton && pointer()) {
        scene_.viewport.pan(event->position() - *pointer());
        viewChanged();
    } else if (const auto position = inPane(event->position())) {
        pointAt(*position);
    }
    Chart::mouseMoveEvent(event);
}

void HeatMap::pointAt(QPointF position) {
    if (!isEmpty()) {
        const Rect element = scene_.viewport.elementAt(position);
        Q_EMIT pointedAt(element.row, element.col);
    }
}

void HeatMap::mouseDoubleClickEvent(QMouseEvent* event) {
    const auto position = inPane(event->position());
    if (position && !isEmpty() && !scene_.hasRoomForValues()) {
        const Rect element = scene_.viewport.elementAt(*position);
        focusOn(element.row, element.col);
    } else {
        showAll();
    }
}

void HeatMap::keyPressEvent(QKeyEvent* event) {
    const QSizeF pane = panes().front().size();
    const QPointF centre(pane.width() / 2, pane.height() / 2);
    switch (const int key = event->key()) {
    case Qt::Key_Space:
    case Qt::Key_E:
        heldKey_ = key;
        update();
        return;
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        scene_.viewport.zoom(key == Qt::Key_Minus ? 0.5 : 2, centre);
        break;
    case Qt::Key_Left:
    case Qt::Key_Right:
        scene_.viewport.pan({centre.x() / (key == Qt::Key_Left ? 3 : -3), 0});
        break;
    case Qt::Key_Up:
    case Qt::Key_Down:
        scene_.viewport.pan({0, centre.y() / (key == Qt::Key_Up ? 3 : -3)});
        break;
    case Qt::Key_0:
        scene_.viewport.showAll();
        break;
    default:
        Chart::keyPressEvent(event);
        return;
    }
    viewChanged();
    pointAt(centre);
}

void HeatMap::keyReleaseEvent(QKeyEvent* event) {
    if (event->key() == heldKey_ && !event->isAutoRepeat()) {
        heldKey_ = 0;
        update();
    }
}

void HeatMap::focusOutEvent(QFocusEvent* event) {
    heldKey_ = 0;
    Chart::focusOutEvent(event);
}

} // namespace ingot::ui
