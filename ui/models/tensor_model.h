#pragma once

#include "ui/document/document.h"

#include <QAbstractItemModel>
#include <QItemSelection>

namespace ingot::ui {

/// The tensors that pass the document's filter, as a tree or a flat list. It is arrays over the catalog's NameTree,
/// so that filtering and sorting are each one pass.
class TensorModel : public QAbstractItemModel {
public:
    enum Section : std::uint8_t { Name, Type, Dimensions, Parameters, Size, PlannedSize, WeightError, SectionCount };
    /// A row's bytes as a share of its parent's.
    static constexpr int shareRole = Qt::UserRole;
    /// The type of a group whose tensors differ.
    static constexpr std::string_view mixed = "mixed";

    TensorModel(const Document& document, QObject* parent);

    void setGrouped(bool grouped);
    [[nodiscard]] std::size_t shownTensors() const { return rows_.front().tensors; }
    [[nodiscard]] const NameTree::Node& nodeAt(const QModelIndex& index) const { return tree_[index.internalId()]; }

    /// The tensors in and beneath some rows.
    [[nodiscard]] Selection tensorsIn(const QItemSelection& rows) const;
    /// The fewest rows that stand for some tensors: a group stands for all that it shows.
    [[nodiscard]] QItemSelection rowsFor(const Selection& selection) const;

    [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    /// One for each node. Totals are over what the filter shows.
    struct Row {
        std::uint32_t tensors = 0; ///< None if it is hidden.
        std::uint32_t position = 0;
        std::uint32_t firstChild = 0; ///< In children_.
        std::uint32_t childCount = 0;
        std::uint64_t parameters = 0;
        std::uint64_t bytes = 0;
        std::string_view type;
    };
    /// What the plan makes of a row.
    struct Planned {
        double worstSqnr = std::numeric_limits<double>::quiet_NaN();
        std::string_view type;
        bool changes = false;
        std::uint64_t bytes = 0;
    };

    void rebuild();
    void sumRows();
    void sumPlan();
    void linkRows();
    void sortRows();
    void resort();
    void followPlan();
    [[nodiscard]] std::uint32_t parentOf(std::uint32_t node) const;
    [[nodiscard]] QModelIndex indexOf(std::uint32_t node, int column = 0) const;
    [[nodiscard]] const Tensor& tensorOf(const NameTree::Node& node) const;
    [[nodiscard]] std::string cellText(std::uint32_t node, int column) const;
    [[nodiscard]] std::string typeText(std::uint32_t node) const;
    [[nodiscard]] QString tipFor(std::uint32_t node) const;
    [[nodiscard]] QVariant colorFor(std::uint32_t node, int column) const;
    [[nodiscard]] double sortKey(std::uint32_t node) const;

    const Document& document_;
    const NameTree& tree_;
    std::vector<Row> rows_;
    std::vector<Planned> planned_;
    ForecastPtr forecast_; ///< Holds the types in planned_.
    std::vector<std::uint32_t> children_;
    bool grouped_ = true;
    int sortColumn_ = Name;
    Qt::SortOrder sortOrder_ = Qt::AscendingOrder;
};

} // namespace ingot::ui
