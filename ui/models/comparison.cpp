#include "ui/models/comparison.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/passes/from_gguf.h"
#include "core/passes/to_gguf.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot::ui {
namespace {

/// The other model under the open one's names, if one of them is a GGUF. The open one must stay as the tree shows it.
CheckpointPtr inTermsOf(const CheckpointPtr& open, const CheckpointPtr& other) {
    if (!other->folder || comparableWith(open, *other) == open) {
        return comparableWith(other, *open);
    }
    try {
        auto renamed = std::make_shared<Checkpoint>(*toGguf(*other));
        std::erase_if(renamed->tensors, [](const Tensor& tensor) { return !tensor.notes().leftOut.empty(); });
        return renamed;
    } catch (const Error&) {
        return other;
    }
}

} // namespace

const std::string& Comparison::Row::nameIn(const Catalog& open) const {
    return before ? open.nameOf(before->id) : after->name;
}

Comparison::Comparison(const Catalog& open, const CheckpointPtr& other)
    : a(open.checkpoint), b(inTermsOf(a, other)), matching(matchTensors(*a, *b)), layers(seriesByLayer(open.listed())) {
    for (const std::size_t i : matching.onlyInA) {
        rows.push_back({.before = &a->tensors[i]});
    }
    for (const std::size_t i : matching.onlyInB) {
        rows.push_back({.after = &b->tensors[i]});
    }
    for (const auto& [i, j] : matching.reshaped) {
        rows.push_back({&a->tensors[i], &b->tensors[j]});
    }
    for (std::size_t pair = 0; const auto& [i, j] : matching.pairs) {
        rows.push_back({&a->tensors[i], &b->tensors[j], pair++});
    }
    std::ranges::stable_sort(rows, [&](const Row& x, const Row& y) {
        if (x.pair.has_value() != y.pair.has_value()) {
            return y.pair.has_value();
        }
        return naturalLess(x.nameIn(open), y.nameIn(open));
    });
}

std::string Comparison::changeIn(const Row& row, const Difference* difference) {
    if (!row.before || !row.after) {
        return row.after ? "added" : "removed";
    }
    if (!row.pair) {
        return "reshaped " + formatShape(row.before->shape) + " → " + formatShape(row.after->shape);
    }
    if (const std::uint64_t count = difference ? nonFiniteIn(*row.before, *row.after, *difference) : 0; count > 0) {
        return formatCount(count) + " NaN or Inf";
    }
    if (row.before->typeLabel() != row.after->typeLabel()) {
        return row.before->typeLabel() + " → " + row.after->typeLabel();
    }
    if (!difference) {
        return {};
    }
    return difference->identical() ? "identical" : "values differ";
}

Changes::Changes(const Comparison& comparison)
    : differences(comparePairs(*comparison.a, *comparison.b, comparison.matching)),
      relative(comparison.a->tensors.size(), std::numeric_limits<double>::quiet_NaN()) {
    std::vector<std::size_t> rest;
    for (std::size_t at = 0; at < comparison.rows.size(); ++at) {
        const Comparison::Row& row = comparison.rows[at];
        if (!row.pair) {
            rest.push_back(at);
            continue;
        }
        Difference difference = differences[*row.pair];
        if (difference.identical()) {
            ++identical;
            total.merge(difference);
            if (row.before->typeLabel() != row.after->typeLabel()) {
                rest.push_back(at);
            }
            continue;
        }
        difference.mismatched = nonFiniteIn(*row.before, *row.after, difference);
        (difference.mismatched > 0 ? listed : rest).push_back(at);
        relative[row.before->id] = relativeChangeOf(difference);
        total.merge(difference);
    }
    listed.insert(listed.end(), rest.begin(), rest.end());
}

} // namespace ingot::ui
