#include "ui/pages/overview_page.h"

#include "ui/charts/size_map.h"
#include "ui/charts/type_chart.h"
#include "ui/document/forecast.h"
#include "ui/document/text.h"
#include "ui/pages/identity_panel.h"
#include "ui/pages/page.h"
#include "ui/pages/run_view.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/theme.h"

#include <QEvent>
#include <QListWidget>
#include <QSplitter>
#include <QTabBar>
#include <QTabWidget>

namespace ingot::ui {
namespace {

constexpr std::size_t mostFindings = 200;

TableView* viewOf(const Table& table) {
    std::vector<Column> columns;
    for (const std::string& title : table.columns) {
        const auto isNumber = [at = columns.size()](const std::vector<std::string>& cells) {
            return cells[at].find_first_not_of("0123456789") == std::string::npos;
        };
        const bool isNumeric = std::ranges::all_of(table.rows, isNumber);
        columns.push_back({textOf(title), isNumeric ? 12 : 0, isNumeric});
    }
    auto* view = new TableView(textOf(table.title), std::move(columns));
    view->setRows(table.rows);
    return view;
}

} // namespace

OverviewPage::OverviewPage(Document& document)
    : document_(document), types_(new TypeChart("Data types")), findings_(new QListWidget), tabs_(new QTabWidget) {
    findings_->setAccessibleName("Findings");
    findings_->setFrameShape(QFrame::NoFrame);
    findings_->setIconSize(QSize(1, 1) * (fontMetrics().height() + 2));
    findings_->setWordWrap(true);
    findings_->setResizeMode(QListView::Adjust);
    findings_->setVerticalScrollMode(QListView::ScrollPerPixel);
    findings_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    tabs_->setDocumentMode(true);
    tabs_->tabBar()->setAccessibleName("Findings and tables");
    tabs_->addTab(widgetOf(column({findings_}, {6, 4, 0, 0})), {});
    for (const Table& table : document.checkpoint().tables) {
        tabs_->addTab(viewOf(table), textOf(table.title));
    }
    auto* map = new SizeMap(document, [this](const std::string& type) { return types_->colorOf(type); });
    QWidget* charts =
        widgetOf(column({makeIdentityPanel(document), makeDivider(), types_, Grow{map}}, Page::margins, 10));
    QSplitter* splitter = makeSplitter("overview", Qt::Vertical, charts, tabs_, {800, 200});
    setLayout(column({splitter}));
    runTask_.run(
        {}, [path = document.checkpoint().path] { return trainingRunOf(path); },
        [this, splitter](std::vector<RunCheckpoint> run) {
            if (!run.empty()) {
                const QString title = textOf("Training Run ({})", run.size());
                tabs_->setCurrentIndex(tabs_->addTab(new RunView(document_, std::move(run)), title));
                splitter->setSizes({640, 360});
            }
        });
    showTypes();
    showFindings();

    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, &OverviewPage::showTypes);
    connect(&document.scanner, &Scanner::scanChanged, this, &OverviewPage::showFindings);
    connect(&document.selector, &Selector::filterChanged, this,
            [this] { types_->setChosen(document_.selector.filter().type); });
    connect(types_, &TypeChart::typeClicked, this, [this](const std::string& type) {
        document_.selector.setFilter(
            {document_.selector.filter().text, type == document_.selector.filter().type ? "" : type});
    });
    for (const auto signal : {&QListWidget::clicked, &QListWidget::activated}) {
        connect(findings_, signal, this, [this](const QModelIndex& index) { goToFinding(index.row()); });
    }
}

void OverviewPage::showTypes() {
    const ForecastPtr& forecast = document_.analysis.forecast();
    types_->setTotals(document_.catalog->totals, forecast ? forecast->totals : std::vector<TypeTotal>());
    // The identity says all that one bar could.
    types_->setVisible(forecast != nullptr || document_.catalog->totals.size() > 1);
}

void OverviewPage::showFindings() {
    const std::vector<const Finding*>& findings = document_.scanner.findings();
    tabs_->setTabText(0, findings.empty() ? "Findings" : textOf("Findings ({})", formatWhole(findings.size())));
    findings_->clear();
    std::map<Severity, QIcon> badges;
    for (const Finding* finding : std::span(findings).first(std::min(findings.size(), mostFindings))) {
        QIcon& badge = badges[finding->severity];
        if (badge.isNull()) {
            badge = badgeOf(finding->severity);
        }
        auto* item = new QListWidgetItem(badge, sentence(finding->message), findings_);
        item->setData(Qt::AccessibleDescriptionRole, textOf(nameOf(finding->severity)));
        item->setToolTip(finding->tensor.empty() ? "" : "Click to go to the tensor");
    }
    const auto addRemark = [this](const QString& text) {
        auto* item = new QListWidgetItem(text, findings_);
        item->setFlags(Qt::NoItemFlags);
        item->setForeground(theme().muted);
    };
    if (findings.size() > mostFindings) {
        addRemark(
            textOf("There are {} more. ingot-cli check --values lists them all.", findings.size() - mostFindings));
    }
    if (!document_.scanner.scan()) {
        addRemark(findings.empty() ? "The headers are sound. The values are not scanned yet."
                                   : "The values are not scanned yet.");
    } else if (findings.empty()) {
        addRemark("Nothing looks wrong. No value is NaN or Inf, and no tensor is all zeros or stored twice.");
    }
}

void OverviewPage::goToFinding(int row) {
    const auto at = static_cast<std::size_t>(row);
    if (at < std::min(document_.scanner.findings().size(), mostFindings)) {
        if (const Tensor* tensor = document_.checkpoint().find(document_.scanner.findings()[at]->tensor)) {
            document_.inspect(tensor->id);
        }
    }
}

void OverviewPage::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) {
        showFindings();
    }
    QWidget::changeEvent(event);
}

} // namespace ingot::ui
