#pragma once

#include "ui/document/catalog.h"

#include <QObject>

namespace ingot::ui {

class PlanAnalysis;

struct Filter {
    std::string text; ///< Words that a name must contain, or a glob.
    std::string type; ///< A type label, now or planned; empty for any.

    [[nodiscard]] bool isEmpty() const { return text.empty() && type.empty(); }
    bool operator==(const Filter&) const = default;
};

struct Selection {
    std::vector<std::size_t> tensors; ///< Ascending.
    std::optional<std::size_t> part;  ///< A stored part of the one selected tensor.

    bool operator==(const Selection&) const = default;
};

/// Which tensors pass the filter, and which of those are selected.
class Selector : public QObject {
    Q_OBJECT

public:
    Selector(const Catalog& catalog, const PlanAnalysis& analysis, QObject* parent);

    [[nodiscard]] const Filter& filter() const { return filter_; }
    [[nodiscard]] bool isShown(std::size_t tensor) const { return shown_[tensor]; }
    /// Deselects the tensors that it hides.
    void setFilter(const Filter& filter);

    [[nodiscard]] const Selection& selection() const { return selection_; }
    [[nodiscard]] const std::vector<std::size_t>& selected() const { return selection_.tensors; }
    /// The selected tensor or part, if there is exactly one.
    [[nodiscard]] const Tensor* current() const;
    /// The selection or, with none, every tensor.
    [[nodiscard]] std::vector<std::size_t> scope() const;
    /// Lifts the filter if it hides any of them.
    void select(Selection selection);
    /// Filters, and selects all that passes.
    void selectMatching(const Filter& filter);

Q_SIGNALS:
    void filterChanged();
    void selectionChanged();

private:
    void applyFilter();

    const Catalog& catalog_;
    const PlanAnalysis& analysis_;
    Filter filter_;
    std::vector<bool> shown_;
    Selection selection_;
};

} // namespace ingot::ui
