#include "ui/charts/size_map.h"

#include "core/family/roles.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>
#include <set>

namespace ingot::ui {
namespace {

/// From the least error at 0 to the most at 1.
QColor errorColor(double badness) {
    return theme().heat(0.15 + 0.75 * badness);
}

enum class Coloring : std::uint8_t { Type, Error, Part };

/// The roles, as far as the eye can tell their colours apart.
enum class Part : std::uint8_t { Attention, FeedForward, Experts, Embedding, Convolution, Other };
constexpr std::array partNames{"attention", "other matrices", "experts", "embeddings", "convolutions", "the rest"};

Part partOf(const Tensor& tensor) {
    using family::Role;
    switch (family::roleOf(tensor)) {
    case Role::Linear:
    case Role::Adapter:
        if (family::expertOf(tensor.name)) {
            return Part::Experts;
        }
        return family::TensorName(tensor.name).matches({.pathHas = "attn attention"}) ? Part::Attention
                                                                                      : Part::FeedForward;
    case Role::StackedExperts:
        return Part::Experts;
    case Role::Embedding:
    case Role::Head:
        return Part::Embedding;
    case Role::Convolution:
        return Part::Convolution;
    default:
        return Part::Other;
    }
}

QColor partColor(std::size_t part) {
    return part == static_cast<std::size_t>(Part::Other) ? theme().line
                                                         : blend(theme().seriesColor(part), theme().base, 0.15);
}

} // namespace

SizeMap::SizeMap(Document& document, TypeColors typeColors)
    : Chart("Size map"), document_(document), tree_(document.catalog->tree), typeColors_(std::move(typeColors)),
      coloring_(makeChoice("Colour by", {"By type", "By weight error", "By role"})) {
    setCorner(coloring_);
    setEmptyText("This model holds no data.");
    findErrorRange();
    // Until the user chooses, it shows types if a second one could be seen, and else roles.
    const auto suitModel = [this] {
        const std::vector<TypeTotal>& totals = document_.catalog->totals;
        const bool hasOneType = !totals.empty() && totals.front().bytes >= document_.catalog->storedSize / 100 * 99 &&
                                document_.editor.plan().rules.empty();
        coloring_->setCurrentIndex(static_cast<int>(hasOneType ? Coloring::Part : Coloring::Type));
    };
    suitModel();
    const QMetaObject::Connection suiting = connect(&document.editor, &PlanEditor::planChanged, this, suitModel);
    connect(coloring_, &QComboBox::activated, this, [suiting] { disconnect(suiting); });
    connect(coloring_, &QComboBox::currentIndexChanged, this, qOverload<>(&QWidget::update));
    connect(&document.analysis, &PlanAnalysis::errorsChanged, this, &SizeMap::findErrorRange);
    connect(&document.selector, &Selector::selectionChanged, this, qOverload<>(&QWidget::update));
    connect(&document.selector, &Selector::filterChanged, this, qOverload<>(&QWidget::update));
    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, qOverload<>(&QWidget::update));
}

bool SizeMap::showsError() const {
    return coloring_->currentIndex() == static_cast<int>(Coloring::Error);
}

bool SizeMap::showsParts() const {
    return coloring_->currentIndex() == static_cast<int>(Coloring::Part);
}

std::size_t SizeMap::partAt(std::size_t tensor) const {
    const auto [known, isNew] = parts_.try_emplace(tensor);
    if (isNew) {
        known->second = static_cast<std::size_t>(partOf(document_.catalog->listed()[tensor]));
    }
    return known->second;
}

void SizeMap::findErrorRange() {
    worstSqnr_ = std::numeric_limits<double>::infinity();
    bestSqnr_ = -worstSqnr_;
    for (const double sqnr : document_.analysis.errors()) {
        if (std::isfinite(sqnr)) {
            worstSqnr_ = std::min(worstSqnr_, sqnr);
            bestSqnr_ = std::max(bestSqnr_, sqnr);
        }
    }
    update();
}

std::vector<Chart::LegendEntry> SizeMap::legend() const {
    if (showsParts()) {
        // A sample tells which there are, whatever the map's size makes of its tiles.
        std::set<std::size_t> present;
        const std::size_t count = document_.checkpoint().tensors.size();
        for (std::size_t i = 0; i < count; i += 1 + count / 2000) {
            present.insert(partAt(i));
        }
        std::vector<LegendEntry> entries;
        std::ranges::transform(present, std::back_inserter(entries),
                               [](std::size_t part) { return LegendEntry{partNames[part], partColor(part)}; });
        return entries;
    }
    if (!showsError()) {
        return {};
    }
    if (worstSqnr_ > bestSqnr_) {
        return {{"Choose a conversion to see its error", theme().line}};
    }
    return {{textOf("worst, {}", formatDecibels(worstSqnr_)), errorColor(1)},
            {textOf("best, {}", formatDecibels(bestSqnr_)), errorColor(0)},
            {"none", theme().line}};
}

QColor SizeMap::colorOf(std::size_t tensor) const {
    if (showsParts()) {
        return partColor(partAt(tensor));
    }
    if (!showsError()) {
        return blend(typeColors_(document_.analysis.plannedType(tensor)), theme().base, 0.15);
    }
    const double sqnr = document_.analysis.errors()[tensor];
    return std::isfinite(sqnr) ? errorColor((bestSqnr_ - sqnr) / std::max(0.1, bestSqnr_ - worstSqnr_)) : theme().line;
}

void SizeMap::paint(QPainter& painter) {
    if (const QRectF room = area(); room != laidOutFor_) {
        laidOutFor_ = room;
        map_ = layOutTreemap(tree_, room);
    }
    const std::vector<std::size_t>& selected = document_.selector.selected();
    const Tile* pointed = pointer() ? tileAt(*pointer()) : nullptr;
    for (const Tile& tile : map_.tiles) {
        const bool standsOut = selected.empty() ? document_.selector.isShown(tile.sample)
                                                : std::ranges::binary_search(selected, tile.sample);
        QColor fill = blend(colorOf(tile.sample), theme().base, standsOut ? 0 : 0.68);
        if (&tile == pointed) {
            fill = blend(fill, theme().text, 0.2);
        }
        painter.fillRect(tile.rect.adjusted(0, 0, tile.rect.width() > 2 ? -1 : 0, tile.rect.height() > 2 ? -1 : 0),
                         fill);
        drawName(painter, tile, fill);
    }
    for (const Tile& layer : map_.layers) {
        drawLayer(painter, layer);
    }
}

/// Sets a layer off from its neighbours, with its number in a corner.
void SizeMap::drawLayer(QPainter& painter, const Tile& layer) const {
    const QString number = textOf(tree_[layer.node].firstComponent());
    const QSizeF size(painter.fontMetrics().horizontalAdvance(number) + 6, painter.fontMetrics().height());
    if (layer.rect.width() > 1.5 * size.width() && layer.rect.height() > 1.5 * size.height()) {
        const QRectF tag(layer.rect.bottomRight() - QPointF(size.width() + 1, size.height() + 1), size);
        painter.setPen(QPen(theme().base, 3, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
        painter.drawRect(layer.rect.translated(-0.5, -0.5));
        painter.fillRect(tag, theme().base);
        drawLabel(painter, tag, Qt::AlignHCenter, number, theme().muted);
    }
}

/// Draws as many of the name's last components as fit.
void SizeMap::drawName(QPainter& painter, const Tile& tile, const QColor& fill) const {
    const QRectF room = tile.rect.adjusted(4, 2, -4, -2);
    const double line = painter.fontMetrics().height();
    if (room.width() < 4 * line || room.height() < 2 * line) {
        return;
    }
    std::string_view path = tree_[tile.node].path;
    for (const std::string_view idle : {".weight", ".", "/"}) {
        path.remove_suffix(path.ends_with(idle) ? idle.size() : 0);
    }
    while (path.find_first_of("./") != std::string_view::npos &&
           painter.fontMetrics().horizontalAdvance(textOf(path)) > room.width()) {
        path.remove_prefix(path.find_first_of("./") + 1);
    }
    const QString name = textOf(path);
    drawLabel(painter, {room.topLeft(), QSizeF(room.width() + 2, line)}, Qt::AlignLeft, name, inkOn(fill));
    if (room.height() > 3 * line && tree_[tile.node].isTensor()) {
        drawLabel(painter, {room.left(), room.top() + line, room.width(), line}, Qt::AlignLeft,
                  textOf(formatBytes(tree_[tile.node].bytes)), translucent(inkOn(fill), 0.7F));
    }
}

const Tile* SizeMap::tileAt(QPointF position) const {
    const auto found = std::ranges::find_if(map_.tiles, [&](const Tile& tile) { return tile.rect.contains(position); });
    return found == map_.tiles.end() ? nullptr : &*found;
}

QString SizeMap::tipAt(QPointF position) const {
    const Tile* tile = tileAt(position);
    if (!tile) {
        return {};
    }
    const NameTree::Node& node = tree_[tile->node];
    if (node.isGroup()) {
        return textOf("The smaller tensors of {}*", node.path);
    }
    const double sqnr = document_.analysis.errors()[node.tensor];
    return textOf(node.path) + '\n' +
           textOf("{} now, {} of the model · {}{}", formatBytes(node.bytes), formatShare(node.bytes, tree_[0].bytes),
                  document_.analysis.plannedType(node.tensor), std::isnan(sqnr) ? "" : " · " + formatDecibels(sqnr));
}

void SizeMap::mousePressEvent(QMouseEvent* event) {
    const Tile* tile = tileAt(event->position());
    if (event->button() != Qt::LeftButton) {
        return;
    }
    Selection selection;
    if (event->modifiers().testFlag(Qt::ControlModifier)) {
        selection.tensors = document_.selector.selected();
    }
    for (std::uint32_t i = tile ? tile->node : 0; tile && i < tree_[tile->node].end; ++i) {
        if (tree_[i].isTensor()) {
            selection.tensors.push_back(tree_[i].tensor);
        }
    }
    document_.selector.select(selection == document_.selector.selection() ? Selection() : selection);
}

void SizeMap::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const Tile* tile = tileAt(event->position())) {
        document_.inspect(tile->sample);
    }
}

} // namespace ingot::ui
