#include "ui/charts/treemap.h"

#include "core/io/text.h"

#include <algorithm>

namespace ingot::ui {
namespace {

/// In square pixels. It bounds the number of tiles by the size of the screen.
constexpr double smallestTile = 30;

class Tiler {
public:
    explicit Tiler(const NameTree& tree) : tree_(tree) {}

    void place(std::uint32_t node, const QRectF& rect) {
        if (!tree_[node].isGroup()) {
            map.tiles.push_back({rect, node, tree_[node].tensor});
            return;
        }
        const bool isNumbered = isNumber(tree_[node].firstComponent());
        if (isNumbered && (map.layers.empty() || !tree_[node].path.starts_with(tree_[map.layers.back().node].path))) {
            map.layers.push_back({rect, node});
        }
        std::vector<std::uint32_t> children = tree_.childrenOf(node);
        std::erase_if(children, [&](std::uint32_t child) { return tree_[child].bytes == 0; });
        std::ranges::stable_sort(children, std::greater(), [&](std::uint32_t child) { return tree_[child].bytes; });

        const double scale = rect.width() * rect.height() / bytesOf(node);
        QRectF room = rect;
        for (std::span<const std::uint32_t> rest = children; !rest.empty();) {
            if (bytesOf(rest.front()) * scale < smallestTile) {
                map.tiles.push_back({room, node, firstTensorIn(rest.front())});
                return;
            }
            rest = rest.subspan(placeStrip(rest, scale, room));
        }
    }

    Treemap map;

private:
    [[nodiscard]] double bytesOf(std::uint32_t node) const { return static_cast<double>(tree_[node].bytes); }

    [[nodiscard]] std::uint32_t firstTensorIn(std::uint32_t node) const {
        while (tree_[node].isGroup()) {
            ++node;
        }
        return tree_[node].tensor;
    }

    /// Lays nodes along the short side of `room` for as long as that makes them squarer. Returns how many.
    std::size_t placeStrip(std::span<const std::uint32_t> nodes, double scale, QRectF& room) {
        const bool isColumn = room.width() >= room.height();
        const double side = isColumn ? room.height() : room.width();
        double thickness = 0;
        double bestAspect = std::numeric_limits<double>::infinity();
        std::size_t count = 0;
        for (; count < nodes.size(); ++count) {
            const double area = bytesOf(nodes[count]) * scale;
            const double grown = thickness + area / side;
            const double aspect = std::max(bytesOf(nodes[0]) * scale / (grown * grown), grown * grown / area);
            if (aspect > bestAspect) {
                break;
            }
            bestAspect = aspect;
            thickness = grown;
        }
        double along = 0;
        for (const std::uint32_t node : nodes.first(count)) {
            const double length = bytesOf(node) * scale / thickness;
            place(node, isColumn ? QRectF(room.left(), room.top() + along, thickness, length)
                                 : QRectF(room.left() + along, room.top(), length, thickness));
            along += length;
        }
        room.adjust(isColumn ? thickness : 0, isColumn ? 0 : thickness, 0, 0);
        return count;
    }

    const NameTree& tree_;
};

} // namespace

Treemap layOutTreemap(const NameTree& tree, const QRectF& rect) {
    Tiler tiler(tree);
    if (!rect.isEmpty()) {
        tiler.place(0, rect);
    }
    return std::move(tiler.map);
}

} // namespace ingot::ui
