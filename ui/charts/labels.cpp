#include "ui/charts/labels.h"

#include <cmath>

namespace ingot::ui {
namespace {

constexpr double dotRadius = 5;

bool crosses(const QLineF& a, const QLineF& b) {
    return a.p1() != b.p1() && a.intersects(b) == QLineF::BoundedIntersection;
}

bool crosses(const QLineF& line, const QRectF& rect) {
    return crosses(line, QLineF(rect.topLeft(), rect.bottomRight())) ||
           crosses(line, QLineF(rect.topRight(), rect.bottomLeft()));
}

/// To the right and to the left of the dot, at several distances and heights.
std::vector<PlacedLabel> candidatesFor(const WantedLabel& label) {
    constexpr int mostRows = 8;
    std::vector<PlacedLabel> candidates;
    for (const double reach : {9, 22, 45, 75, 110, 150}) {
        for (int row = -2 * mostRows; row <= 2 * mostRows; ++row) {
            for (const double side : {1, -1}) {
                const QPointF anchor = label.dot + QPointF(side * reach, row * label.size.height() / 2);
                const QPointF corner(side > 0 ? 0 : label.size.width(), label.size.height() / 2);
                candidates.push_back({{anchor - corner, label.size}, {label.dot, anchor - QPointF(side, 0)}});
            }
        }
    }
    return candidates;
}

/// In pixels of leader, to which what it hides or confuses is added.
double costOf(const PlacedLabel& place, std::size_t own, std::span<const WantedLabel> labels,
              std::span<const PlacedLabel> placed) {
    double cost = place.leader.length();
    for (std::size_t i = 0; i < labels.size(); ++i) {
        const QRectF dot(labels[i].dot - QPointF(dotRadius, dotRadius), QSizeF(2 * dotRadius, 2 * dotRadius));
        cost += dot.intersects(place.rect) ? 1000 : 0;
        if (i == own) {
            continue;
        }
        cost += crosses(place.leader, dot) ? 40 : 0;
        if (!placed[i].rect.isNull()) {
            cost += placed[i].rect.intersects(place.rect) ? 2000 : 0;
            cost += crosses(place.leader, placed[i].rect) || crosses(placed[i].leader, place.rect) ? 300 : 0;
            cost += crosses(place.leader, placed[i].leader) ? 60 : 0;
        }
    }
    return cost;
}

} // namespace

std::vector<PlacedLabel> placeLabels(std::span<const WantedLabel> labels, const QRectF& room) {
    std::vector<PlacedLabel> placed(labels.size());
    // In the second round, each makes way for those that came after it.
    for (int round = 0; round < 2; ++round) {
        for (std::size_t i = 0; i < labels.size(); ++i) {
            double least = HUGE_VAL;
            for (const PlacedLabel& place : candidatesFor(labels[i])) {
                if (place.leader.length() >= least || !room.contains(place.rect)) {
                    continue;
                }
                if (const double cost = costOf(place, i, labels, placed); cost < least) {
                    least = cost;
                    placed[i] = place;
                }
            }
        }
    }
    return placed;
}

} // namespace ingot::ui
