#pragma once

#include "ui/document/name_tree.h"

#include <QRectF>

namespace ingot::ui {

/// A tensor, or siblings that are too small to tell apart.
struct Tile {
    QRectF rect;
    std::uint32_t node = 0;   ///< The tensor's, or that of the group that the small ones are in.
    std::uint32_t sample = 0; ///< A tensor in the tile, to take its colour from.
};

struct Treemap {
    std::vector<Tile> tiles;
    std::vector<Tile> layers; ///< The outermost groups whose label starts with a number.
};

/// Fills a rectangle with tiles whose areas are the tensors' sizes, as square as can be, with each group's together.
Treemap layOutTreemap(const NameTree& tree, const QRectF& rect);

} // namespace ingot::ui
