#include "ui/pages/tree_panel.h"

#include "core/convert/plan_edits.h"
#include "ui/document/forecast.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <QTreeView>

namespace ingot::ui {
namespace {

class SizeBarDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        QRectF bar = option.rect.adjusted(6, option.rect.height() - 3, -4, -1);
        bar.setLeft(bar.right() - bar.width() * index.data(TensorModel::shareRole).toDouble());
        if (bar.width() >= 3) {
            painter->fillRect(bar, translucent(theme().accent, 0.45F));
        }
    }
};

/// Where a name does not fit, its least telling word goes first.
class TensorNameDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        const QString ending = ".weight";
        if (option->text.endsWith(ending) && option->rect.width() > 0 &&
            option->fontMetrics.horizontalAdvance(option->text) + 10 > option->rect.width()) {
            option->text.chop(ending.size());
            option->text += "…";
        }
    }
};

/// Of the count in a group's row and a sample of the tensors, within reason.
std::string longestShape(std::span<const Tensor> tensors) {
    std::string longest = countOf(tensors.size(), "tensor") + " ";
    for (std::size_t i = 0; i < tensors.size(); i += 1 + tensors.size() / 1000) {
        if (std::string shape = formatShape(tensors[i].shape); shape.size() > longest.size()) {
            longest = std::move(shape);
        }
    }
    return longest.substr(0, 20);
}

} // namespace

TreePanel::TreePanel(Document& document, const QList<QAction*>& actions)
    : document_(document), model_(new TensorModel(document, this)), filter_(new QLineEdit),
      typeFilter_(makeButton({}, this, [this] { document_.selector.setFilter({document_.selector.filter().text}); })),
      count_(makeLabel({}, Tone::Muted)), empty_(makeParagraph({}, Tone::Muted)), view_(new QTreeView) {
    filter_->setAccessibleName("Filter");
    filter_->setPlaceholderText("Filter by words or a glob; Enter selects the matches");
    filter_->setClearButtonEnabled(true);
    filter_->installEventFilter(this);
    typeFilter_->setToolTip("Show every type again");
    empty_->setAlignment(Qt::AlignCenter);
    setUpView(actions);
    setLayout(column({row({Grow{filter_}, typeFilter_, count_}, {8, 8, 8, 4}), view_}, {}, 0));
    setFocusProxy(view_);
    followFilter();

    connect(filter_, &QLineEdit::textChanged, this, [this](const QString& text) {
        document_.selector.setFilter({text.toStdString(), document_.selector.filter().type});
    });
    connect(filter_, &QLineEdit::returnPressed, this, [this] {
        document_.selector.selectMatching(document_.selector.filter());
        view_->setFocus();
    });
    connect(&document.selector, &Selector::filterChanged, this, &TreePanel::followFilter);
    connect(&document.selector, &Selector::selectionChanged, this, &TreePanel::showSelection);
    connect(&document.editor, &PlanEditor::planChanged, this, &TreePanel::fitColumns);
    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, &TreePanel::fitColumns);
    for (const auto signal : {&PlanAnalysis::forecastChanged, &PlanAnalysis::errorsChanged}) {
        connect(&document.analysis, signal, view_->viewport(), qOverload<>(&QWidget::update));
    }
    connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, &TreePanel::takeSelection);
    connect(view_, &QTreeView::activated, this, [this](const QModelIndex& index) {
        if (!model_->nodeAt(index).isGroup()) {
            document_.reveal(PageId::Tensor);
        }
    });
}

void TreePanel::setUpView(const QList<QAction*>& actions) {
    view_->setAccessibleName("Tensors");
    view_->setModel(model_);
    view_->setFrameShape(QFrame::NoFrame);
    view_->setUniformRowHeights(true);
    view_->setAllColumnsShowFocus(true);
    view_->setTextElideMode(Qt::ElideMiddle);
    view_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    view_->setItemDelegateForColumn(TensorModel::Name, new TensorNameDelegate(this));
    view_->setItemDelegateForColumn(TensorModel::Size, new SizeBarDelegate(this));
    view_->setContextMenuPolicy(Qt::ActionsContextMenu);
    view_->addActions(actions);
    view_->viewport()->setLayout(column({empty_}, {20, 0, 20, 0}));

    QHeaderView* header = view_->header();
    header->setStretchLastSection(false);
    header->setSectionResizeMode(TensorModel::Name, QHeaderView::Stretch);
    header->setSortIndicator(TensorModel::Name, Qt::AscendingOrder);
    view_->setSortingEnabled(true);
    const std::array<std::string, 5> widest{longestShape(document_.checkpoint().tensors), "Params  ", "0.00 MiB ",
                                            "0.00 MiB", "≥ 00.0 dB"};
    for (int section = TensorModel::Dimensions; const std::string& text : widest) {
        header->resizeSection(section++, fontMetrics().horizontalAdvance(textOf(text)) + 14);
    }
}

void TreePanel::focusFilter() {
    filter_->setFocus();
    filter_->selectAll();
}

void TreePanel::setGrouped(bool grouped) {
    model_->setGrouped(grouped);
    followFilter();
}

bool TreePanel::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::KeyPress && static_cast<QKeyEvent*>(event)->key() == Qt::Key_Down) {
        view_->setFocus();
        view_->setCurrentIndex(model_->index(0, 0));
        return true;
    }
    return QWidget::eventFilter(watched, event);
}

void TreePanel::resizeEvent(QResizeEvent* /*event*/) {
    fitColumns();
}

void TreePanel::followFilter() {
    const Filter& filter = document_.selector.filter();
    if (filter_->text().toStdString() != filter.text) {
        filter_->setText(QString::fromStdString(filter.text));
    }
    typeFilter_->setText(withoutMnemonics(textOf("{}  ×", filter.type)));
    typeFilter_->setHidden(filter.type.empty());
    const std::size_t all = document_.checkpoint().tensors.size();
    showText(count_, filter.isEmpty() ? "" : textOf("{} of {}", formatWhole(model_->shownTensors()), formatWhole(all)));
    empty_->setText(all == 0 ? "This file has no tensors." : "No tensor matches. Try fewer words, or a glob: *.mlp.*");
    empty_->setHidden(model_->shownTensors() > 0);
    expandUsefully();
    showSelection();
}

/// The columns for a plan take room only while there is one.
void TreePanel::fitColumns() {
    const auto widthOf = [this](std::string_view text) { return fontMetrics().horizontalAdvance(textOf(text)); };
    int now = widthOf(TensorModel::mixed);
    for (const TypeTotal& total : document_.catalog->totals) {
        now = std::max(now, widthOf(total.label));
    }
    int planned = 0;
    for (const Rule& rule : document_.editor.plan().rules) {
        const std::string_view cast = rule.cast ? nameOf(*rule.cast) : Forecast::droppedType;
        planned = std::max({planned, widthOf(TensorModel::mixed), widthOf(rule.scheme ? rule.scheme->name() : cast)});
    }
    // A runtime may change types, and leave tensors out, with no rule.
    if (const ForecastPtr& forecast = document_.analysis.forecast()) {
        planned = std::max(planned, widthOf(Forecast::droppedType));
        for (const TypeTotal& total : forecast->totals) {
            planned = std::max(planned, widthOf(total.label));
        }
    }
    view_->showColumn(TensorModel::Type);
    view_->setColumnWidth(TensorModel::Type, std::min(now + (planned > 0 ? widthOf(" → ") + planned : 0) + 12, 190));
    const bool hasPlan = touchesTensors(document_.editor.plan());

    // Names come first. Of the other columns, as many show as fit, the most telling first.
    using enum TensorModel::Section;
    const std::vector<TensorModel::Section> wanted =
        hasPlan ? std::vector{WeightError, PlannedSize, Size, Type, Dimensions, Parameters}
                : std::vector{Size, Type, Dimensions, Parameters};
    int spare = width() - widthOf("post_attention_layernorm000");
    for (const TensorModel::Section section : {WeightError, PlannedSize}) {
        view_->hideColumn(section);
    }
    for (const TensorModel::Section section : wanted) {
        view_->showColumn(section);
        spare -= view_->columnWidth(section);
        view_->setColumnHidden(section, spare < 0 && section != wanted.front());
    }
}

/// Opens everything if that is little, and otherwise the way to the bulk of the model.
void TreePanel::expandUsefully() {
    const std::size_t few = document_.selector.filter().isEmpty() ? 40 : 500;
    const bool opensAll = model_->shownTensors() <= few;
    for (std::vector<QModelIndex> open{{}}; !open.empty();) {
        const QModelIndex parent = open.back();
        open.pop_back();
        const int rows = std::min(model_->rowCount(parent), static_cast<int>(few));
        const bool isNumbered = rows > 0 && model_->index(0, 0, parent).data().toString().startsWith('0');
        for (int row = 0; row < rows; ++row) {
            const QModelIndex child = model_->index(row, 0, parent);
            const bool leads = isNumbered ? row == 0 : child.data(TensorModel::shareRole).toDouble() > 0.2;
            if (model_->nodeAt(child).isGroup() && (opensAll || leads)) {
                view_->expand(child);
                open.push_back(child);
            }
        }
    }
}

void TreePanel::showSelection() {
    if (isSyncing_) {
        return;
    }
    const QScopedValueRollback syncing(isSyncing_, true);
    const QItemSelection rows = model_->rowsFor(document_.selector.selection());
    view_->selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect);
    if (!rows.isEmpty()) {
        view_->selectionModel()->setCurrentIndex(rows.front().topLeft(), QItemSelectionModel::NoUpdate);
        view_->scrollTo(rows.front().topLeft());
    }
}

void TreePanel::takeSelection() {
    if (!isSyncing_) {
        const QScopedValueRollback syncing(isSyncing_, true);
        document_.selector.select(model_->tensorsIn(view_->selectionModel()->selection()));
    }
}

} // namespace ingot::ui
