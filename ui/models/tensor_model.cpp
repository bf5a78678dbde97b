#include "ui/models/tensor_model.h"

#include "ui/document/forecast.h"
#include "ui/document/text.h"
#include "ui/widgets/table_model.h"
#include "ui/widgets/theme.h"

#include <cmath>

namespace ingot::ui {
namespace {

std::uint32_t nodeOf(const QModelIndex& index) {
    return static_cast<std::uint32_t>(index.internalId());
}

/// What a group shows once it has one more member. Empty stands for no member yet.
std::string_view commonType(std::string_view group, std::string_view member) {
    return group.empty() || group == member ? member : TensorModel::mixed;
}

} // namespace

TensorModel::TensorModel(const Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document), tree_(document.catalog->tree) {
    rebuild();
    connect(&document.selector, &Selector::filterChanged, this, &TensorModel::rebuild);
    // Rows that jumped about while they are measured could not be clicked.
    connect(&document.analysis, &PlanAnalysis::errorsChanged, this, &TensorModel::sumPlan);
    connect(&document.analysis, &PlanAnalysis::measured, this, &TensorModel::followPlan);
    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, &TensorModel::followPlan);
}

void TensorModel::setGrouped(bool grouped) {
    if (grouped != grouped_) {
        grouped_ = grouped;
        rebuild();
    }
}

void TensorModel::rebuild() {
    beginResetModel();
    sumRows();
    sumPlan();
    linkRows();
    sortRows();
    endResetModel();
}

void TensorModel::sumRows() {
    const Catalog& catalog = *document_.catalog;
    rows_.assign(tree_.size(), {});
    for (std::uint32_t i = tree_.size() - 1; i > 0; --i) {
        const NameTree::Node& node = tree_[i];
        Row& row = rows_[i];
        if (!node.isGroup() && document_.selector.isShown(node.tensor)) {
            row = {.tensors = 1, .bytes = node.bytes};
            if (node.isTensor()) {
                row.parameters = catalog.counts[node.tensor];
                row.type = catalog.types[node.tensor];
            }
        }
        if (row.tensors > 0 && !node.isPart()) {
            Row& group = rows_[node.parent];
            group.type = commonType(group.type, row.type);
            group.tensors += row.tensors;
            // A tied weight, or an adapter's product, stores nothing of its own.
            group.parameters += row.bytes > 0 ? row.parameters : 0;
            group.bytes += row.bytes;
        }
    }
}

void TensorModel::sumPlan() {
    forecast_ = document_.analysis.forecast();
    planned_.assign(tree_.size(), {});
    for (std::uint32_t i = tree_.size() - 1; i > 0; --i) {
        const NameTree::Node& node = tree_[i];
        if (rows_[i].tensors == 0 || node.isPart()) {
            continue;
        }
        Planned& row = planned_[i];
        if (node.isTensor()) {
            const std::string& type = document_.analysis.plannedType(node.tensor);
            row = {document_.analysis.errors()[node.tensor], type, type != rows_[i].type,
                   forecast_ ? forecast_->sizes[node.tensor] : 0};
        }
        Planned& group = planned_[node.parent];
        // What a merge or tuning changes on purpose is no error.
        if (!node.isTensor() || (forecast_ && forecast_->conversion.isConverted(node.tensor))) {
            group.worstSqnr = std::fmin(group.worstSqnr, row.worstSqnr);
        }
        group.type = commonType(group.type, row.type);
        group.bytes += row.bytes;
        group.changes = group.changes || row.changes;
    }
}

void TensorModel::linkRows() {
    const auto forEachShown = [&](const auto& visit) {
        for (std::uint32_t i = 1; i < tree_.size(); ++i) {
            if (rows_[i].tensors > 0 && (grouped_ || !tree_[i].isGroup())) {
                visit(i, rows_[parentOf(i)]);
            }
        }
    };
    forEachShown([&](std::uint32_t node, Row& parent) { rows_[node].position = parent.childCount++; });
    std::uint32_t total = 0;
    for (Row& row : rows_) {
        row.firstChild = std::exchange(total, total + row.childCount);
    }
    children_.resize(total);
    forEachShown([&](std::uint32_t node, Row& parent) { children_[parent.firstChild + rows_[node].position] = node; });
}

void TensorModel::sortRows() {
    using Entry = std::pair<double, std::uint32_t>;
    const auto before = [&](const Entry& a, const Entry& b) {
        return sortsBefore(a.first, b.first, sortOrder_) ||
               (!sortsBefore(b.first, a.first, sortOrder_) && a.second < b.second);
    };
    std::vector<Entry> entries;
    for (const Row& parent : rows_) {
        entries.clear();
        for (const std::uint32_t child : std::span(children_).subspan(parent.firstChild, parent.childCount)) {
            entries.emplace_back(sortKey(child), child);
        }
        if (!std::ranges::is_sorted(entries, before)) {
            std::ranges::sort(entries, before);
            for (std::uint32_t position = 0; position < parent.childCount; ++position) {
                children_[parent.firstChild + position] = entries[position].second;
                rows_[entries[position].second].position = position;
            }
        }
    }
}

double TensorModel::sortKey(std::uint32_t node) const {
    const Row& row = rows_[node];
    switch (sortColumn_) {
    case Type: {
        const std::vector<TypeTotal>& totals = document_.catalog->totals;
        const auto found = std::ranges::find(totals, row.type, &TypeTotal::label);
        return static_cast<double>(found - totals.begin());
    }
    case Dimensions:
    case Parameters:
        return static_cast<double>(row.parameters);
    case Size:
        return static_cast<double>(row.bytes);
    case PlannedSize:
        return static_cast<double>(planned_[node].bytes);
    case WeightError:
        return planned_[node].worstSqnr;
    default:
        return node;
    }
}

void TensorModel::sort(int column, Qt::SortOrder order) {
    sortColumn_ = column;
    sortOrder_ = order;
    resort();
}

void TensorModel::resort() {
    Q_EMIT layoutAboutToBeChanged({}, VerticalSortHint);
    sortRows();
    for (const QModelIndex& index : persistentIndexList()) {
        changePersistentIndex(index, indexOf(nodeOf(index), index.column()));
    }
    Q_EMIT layoutChanged({}, VerticalSortHint);
}

void TensorModel::followPlan() {
    sumPlan();
    if (sortColumn_ >= PlannedSize) {
        resort();
    }
}

Selection TensorModel::tensorsIn(const QItemSelection& rows) const {
    Selection selection;
    for (const QItemSelectionRange& range : rows) {
        for (int row = range.top(); row <= range.bottom(); ++row) {
            const std::uint32_t top = nodeOf(index(row, 0, range.parent()));
            for (std::uint32_t i = top; i < tree_[top].end; ++i) {
                if (rows_[i].tensors > 0 && !tree_[i].isGroup()) {
                    selection.tensors.push_back(tree_[i].tensor);
                }
            }
            if (tree_[top].isPart() && rows.size() == 1 && range.height() == 1) {
                selection.part = tree_[top].part;
            }
        }
    }
    return selection;
}

QItemSelection TensorModel::rowsFor(const Selection& selection) const {
    QItemSelection ranges;
    if (selection.tensors.size() == 1) {
        const auto offset = static_cast<std::uint32_t>(selection.part ? *selection.part + 1 : 0);
        const std::uint32_t node = tree_.nodeOf(selection.tensors.front()) + offset;
        return {indexOf(node), indexOf(node, SectionCount - 1)};
    }
    std::vector<std::uint32_t> selected(tree_.size());
    for (const std::size_t tensor : selection.tensors) {
        for (std::uint32_t node = tree_.nodeOf(tensor); node != NameTree::none; node = tree_[node].parent) {
            ++selected[node];
        }
    }
    const auto isWhole = [&](std::uint32_t node) { return selected[node] == rows_[node].tensors; };
    for (std::uint32_t parent = 0; parent < tree_.size(); ++parent) {
        if (selected[parent] == 0 || (parent > 0 && isWhole(parent))) {
            continue;
        }
        const auto siblings = std::span(children_).subspan(rows_[parent].firstChild, rows_[parent].childCount);
        for (auto first = std::ranges::find_if(siblings, isWhole); first != siblings.end();) {
            const auto end = std::find_if_not(first, siblings.end(), isWhole);
            ranges.append({indexOf(*first), indexOf(*(end - 1), SectionCount - 1)});
            first = std::find_if(end, siblings.end(), isWhole);
        }
    }
    return ranges;
}

std::uint32_t TensorModel::parentOf(std::uint32_t node) const {
    return grouped_ || tree_[node].isPart() ? tree_[node].parent : 0;
}

QModelIndex TensorModel::indexOf(std::uint32_t node, int column) const {
    return node == 0 ? QModelIndex() : createIndex(static_cast<int>(rows_[node].position), column, node);
}

QModelIndex TensorModel::index(int row, int column, const QModelIndex& parent) const {
    if (row < 0 || column < 0 || column >= SectionCount || row >= rowCount(parent)) {
        return {};
    }
    return createIndex(row, column, children_[rows_[nodeOf(parent)].firstChild + static_cast<std::uint32_t>(row)]);
}

QModelIndex TensorModel::parent(const QModelIndex& child) const {
    return child.isValid() ? indexOf(parentOf(nodeOf(child))) : QModelIndex();
}

int TensorModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(rows_[nodeOf(parent)].childCount);
}

int TensorModel::columnCount(const QModelIndex& /*parent*/) const {
    return SectionCount;
}

const Tensor& TensorModel::tensorOf(const NameTree::Node& node) const {
    const Tensor& tensor = document_.checkpoint().tensors[node.tensor];
    return node.isPart() ? tensor.parts()[node.part] : tensor;
}

std::string TensorModel::typeText(std::uint32_t node) const {
    if (tree_[node].isPart()) {
        return tensorOf(tree_[node]).typeLabel();
    }
    const std::string_view now = rows_[node].type;
    return planned_[node].changes ? fmt::format("{} → {}", now, planned_[node].type) : std::string(now);
}

std::string TensorModel::cellText(std::uint32_t node, int column) const {
    const Row& row = rows_[node];
    switch (column) {
    case Name:
        return std::string(grouped_ || tree_[node].isPart() ? tree_[node].label : tree_[node].path);
    case Type:
        return typeText(node);
    case Dimensions:
        return tree_[node].isGroup() ? countOf(row.tensors, "tensor") : formatShape(tensorOf(tree_[node]).shape);
    case Parameters:
        return tree_[node].isPart() ? "" : formatCount(row.parameters);
    case Size:
        return formatBytes(row.bytes);
    case PlannedSize:
        if (const std::string_view type = planned_[node].type;
            type == Forecast::droppedType || type == Forecast::fusedType) {
            return std::string(type);
        }
        return forecast_ && !tree_[node].isPart() ? formatBytes(planned_[node].bytes) : "";
    default:
        if (const double worst = planned_[node].worstSqnr; !std::isnan(worst)) {
            return (row.tensors > 1 && std::isfinite(worst) ? "≥ " : "") + formatDecibels(worst);
        }
        const bool isKept = tree_[node].isTensor() && document_.analysis.forecast() &&
                            !document_.analysis.forecast()->conversion.decisions[tree_[node].tensor].kept.empty();
        return isKept ? "kept" : "";
    }
}

QString TensorModel::tipFor(std::uint32_t node) const {
    QStringList lines{textOf(tree_[node].path), textOf("{} · {}", typeText(node), cellText(node, Dimensions))};
    if (tree_[node].isTensor()) {
        if (const std::string& own = tensorOf(tree_[node]).name; own != tree_[node].path) {
            lines << textOf("In the file it is called {}", own);
        }
        lines << textOf(tensorOf(tree_[node]).notes().damage);
        if (document_.analysis.forecast()) {
            lines << textOf(document_.analysis.forecast()->conversion.decisions[tree_[node].tensor].remark());
        }
    }
    if (forecast_ && !tree_[node].isPart()) {
        lines << textOf(formatChange(rows_[node].bytes, planned_[node].bytes));
    }
    if (tree_[node].isGroup() && !std::isnan(planned_[node].worstSqnr)) {
        lines << textOf("The error of its worst tensor: {}", formatError(planned_[node].worstSqnr));
    }
    lines.removeAll(QString());
    return plainTip(lines.join('\n'));
}

QVariant TensorModel::colorFor(std::uint32_t node, int column) const {
    const NameTree::Node& entry = tree_[node];
    if (entry.isTensor() && !tensorOf(entry).notes().damage.empty()) {
        return theme().danger;
    }
    if (column == Type && planned_[node].changes) {
        return theme().accent;
    }
    const bool isAside = (entry.isGroup() && (column == Type || column == Dimensions)) ||
                         (column == PlannedSize && planned_[node].bytes == rows_[node].bytes);
    return entry.isPart() || isAside || (column == WeightError && std::isnan(planned_[node].worstSqnr)) ? theme().muted
                                                                                                        : QVariant();
}

QVariant TensorModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) {
        return {};
    }
    const std::uint32_t node = nodeOf(index);
    switch (role) {
    case Qt::DisplayRole:
        return textOf(cellText(node, index.column()));
    case Qt::ToolTipRole:
        return tipFor(node);
    case Qt::ForegroundRole:
        return colorFor(node, index.column());
    case Qt::TextAlignmentRole:
        return alignmentFor(index.column() >= Parameters);
    case shareRole:
        return static_cast<double>(rows_[node].bytes) / std::max(1.0, static_cast<double>(rows_[parentOf(node)].bytes));
    default:
        return {};
    }
}

QVariant TensorModel::headerData(int section, Qt::Orientation /*orientation*/, int role) const {
    static const QStringList titles{"Name", "Type", "Shape", "Params", "Size", "After", "SQNR"};
    if (role == Qt::ToolTipRole && section == WeightError) {
        return "Signal to noise in the converted weights: higher is better. A group shows its worst tensor's.";
    }
    if (role == Qt::ToolTipRole && section == Size) {
        return "The bar is the row's share of its group.";
    }
    if (role == Qt::TextAlignmentRole) {
        return alignmentFor(section >= Parameters);
    }
    return role == Qt::DisplayRole ? titles.value(section) : QVariant();
}

} // namespace ingot::ui
