#include "ui/pages/workspace.h"

#include "ui/dialogs/export_dialog.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/pages/budget_page.h"
#include "ui/pages/compare_page.h"
#include "ui/pages/convert_bar.h"
#include "ui/pages/disk_banner.h"
#include "ui/pages/layers_page.h"
#include "ui/pages/metadata_page.h"
#include "ui/pages/overview_page.h"
#include "ui/pages/plan_panel.h"
#include "ui/pages/preview_page.h"
#include "ui/pages/schemes_page.h"
#include "ui/pages/tensor_page.h"
#include "ui/pages/tree_panel.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/task_bar.h"
#include "ui/widgets/theme.h"

#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>

#include <cmath>

namespace ingot::ui {
namespace {

template <typename PageClass>
QWidget* make(Document& document) {
    return new PageClass(document);
}

constexpr std::array allPages{
    PageType{PageId::Overview, "Overview", make<OverviewPage>},
    PageType{PageId::Tensor, "Tensor", make<TensorPage>},
    PageType{PageId::Layers, "Layers", make<LayersPage>},
    PageType{PageId::Preview, "Preview", make<PreviewPage>},
    PageType{PageId::Schemes, "Schemes", make<SchemesPage>},
    PageType{PageId::Budget, "Fit to Size", make<BudgetPage>},
    PageType{PageId::Compare, "Compare", make<ComparePage>},
    PageType{PageId::Metadata, "Metadata", make<MetadataPage>},
};
static_assert(std::ranges::is_sorted(allPages, {}, &PageType::id) &&
                  allPages.back().id == static_cast<PageId>(allPages.size() - 1),
              "A page's id is the number of its tab");

QString summaryOf(const Forecast& forecast, const Document& document) {
    QStringList facts;
    if (forecast.converted > 0) {
        facts << textOf("{} converted", countOf(forecast.converted, "tensor"));
    }
    if (const std::size_t merges = document.editor.plan().merges.size(); merges > 0) {
        facts << textOf("{} merged", countOf(merges, "adapter"));
    }
    if (forecast.dropped > 0) {
        facts << textOf("{} dropped", countOf(forecast.dropped, "tensor"));
    }
    if (facts.empty()) {
        facts << "nothing converted yet";
    }
    facts << textOf("{} → {}{}", formatBytes(document.catalog->fileSize), forecast.isLaidOut ? "" : "about ",
                    formatBytes(*forecast.size));
    double worst = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < std::min(document.analysis.errors().size(), forecast.types.size()); ++i) {
        worst = forecast.conversion.isConverted(i) ? std::fmin(worst, document.analysis.errors()[i]) : worst;
    }
    if (std::isfinite(worst)) {
        facts << textOf("worst weight error {}", formatError(worst));
    }
    return "Plan: " + facts.join(" · ");
}

} // namespace

std::span<const PageType> pageTypes() {
    return allPages;
}

Workspace::Workspace(CatalogPtr catalog, const QList<QAction*>& tensorActions)
    : document_(std::move(catalog), this), convertBar_(new ConvertBar(document_)),
      tree_(new TreePanel(document_, tensorActions)), tabs_(new QTabBar), stack_(new QStackedWidget),
      findings_(makeButton({}, this, [this] { showPage(PageId::Overview); })), announcement_(makeLine(Tone::Muted)),
      planSummary_(makeLine()), export_(makeButton("Export…", this, [this] { exportPlan(); })) {
    tabs_->setAccessibleName("Pages");
    tabs_->setExpanding(false);
    for (const PageType& page : allPages) {
        tabs_->addTab(page.title);
    }
    QSplitter* left = makeSplitter("plan", Qt::Vertical, tree_, new PlanPanel(document_), {820, 180});
    QSplitter* body =
        makeSplitter("workspace", Qt::Horizontal, left, widgetOf(column({tabs_, stack_}, {}, 0)), {520, 760});
    setBackground(body, QPalette::Base);
    auto* banner = new DiskBanner(document_.catalog->checkpoint, [this] { Q_EMIT reloadRequested(); });
    setLayout(
        column({banner, makeHeader(), convertBar_, makeDivider(), Grow{body}, makeDivider(), makeFooter()}, {}, 0));
    setFocusProxy(tree_);
    showPage(PageId::Overview);
    showFindingCount();

    connect(tabs_, &QTabBar::currentChanged, this, [this](int index) { showPage(static_cast<PageId>(index)); });
    connect(&document_, &Document::pageRequested, this, &Workspace::showPage);
    connect(&document_.scanner, &Scanner::scanChanged, this, &Workspace::showFindingCount);
    connect(&document_.analysis, &PlanAnalysis::forecastChanged, this, &Workspace::showPlanSummary);
    connect(&document_.analysis, &PlanAnalysis::errorsChanged, this, &Workspace::showPlanSummary);
    const auto showRefusal = [this](const QString& reason) {
        refusal_ = reason;
        showPlanSummary();
    };
    const auto forgetRefusal = [showRefusal] { showRefusal({}); };
    connect(&document_.editor, &PlanEditor::ruleRefused, this, showRefusal);
    connect(&document_.editor, &PlanEditor::planChanged, this, forgetRefusal);
    connect(&document_.editor, &PlanEditor::draftChanged, this, forgetRefusal);
    connect(&document_.selector, &Selector::selectionChanged, this, forgetRefusal);
    connect(&announcementTimer_, &QTimer::timeout, announcement_, &QLabel::hide);
}

/// The widgets go before the document that they watch.
Workspace::~Workspace() {
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
}

QLayout* Workspace::makeHeader() {
    const Catalog& catalog = *document_.catalog;
    const Checkpoint& checkpoint = document_.checkpoint();
    QLabel* name = makeLine(Tone::Heading);
    name->setText(textOf(modelName(checkpoint.path)));
    QLabel* facts = makeLine(Tone::Muted);
    facts->setText(textOf("{} · {} parameters · {} · {}", checkpoint.format, formatCount(catalog.identity.parameters),
                          formatBytes(catalog.storedSize), countOf(checkpoint.tensors.size(), "tensor")));
    facts->setMinimumHeight(findings_->sizeHint().height());
    findings_->setFlat(true);
    return row({name, Grow{facts}, findings_}, {14, 4, 14, 6}, 12);
}

QLayout* Workspace::makeFooter() {
    QPushButton* resume = makeButton("Resume Analysis", this, [this] { document_.resumeWork(); });
    resume->hide();
    const auto hideIfIdle = [this, resume] { resume->setHidden(resume->isHidden() || !document_.canResumeWork()); };
    for (const Task* task : {&document_.scanner.task(), &document_.analysis.task()}) {
        connect(task, &Task::stopped, resume, &QWidget::show);
        connect(task, &Task::runningChanged, resume, hideIfIdle);
    }
    connect(&document_.editor, &PlanEditor::planChanged, resume, hideIfIdle);
    planSummary_->setObjectName("Plan summary");
    planSummary_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    footer_ = row({new TaskBar(document_.scanner.task()), new TaskBar(document_.analysis.task()), resume, announcement_,
                   Grow{planSummary_}, export_},
                  {14, 6, 14, 6}, 14);
    return footer_;
}

QWidget& Workspace::currentPage() const {
    return *stack_->currentWidget();
}

void Workspace::showPage(PageId id) {
    const auto index = static_cast<std::uint8_t>(id);
    QWidget*& page = pages_[id];
    if (!page) {
        page = allPages[index].make(document_);
        page->setAccessibleName(allPages[index].title);
        stack_->addWidget(page);
    }
    stack_->setCurrentWidget(page);
    tabs_->setCurrentIndex(index);
    // A page that starts with a question takes the keyboard, unless that is walking along the tabs.
    if (page->focusProxy() && !tabs_->hasFocus()) {
        page->setFocus();
    }
}

void Workspace::showFindingCount() {
    findings_->setText(textOf(countOf(document_.scanner.findings().size(), "finding")));
    findings_->setHidden(document_.scanner.findings().empty());
    if (!document_.scanner.findings().empty()) {
        findings_->setIcon(badgeOf(document_.scanner.findings().front()->severity));
    }
}

void Workspace::showPlanSummary() {
    const ForecastPtr& forecast = document_.analysis.forecast();
    QString problem = forecast ? sentence(forecast->refusal) : document_.analysis.problem();
    problem = refusal_.isEmpty() ? problem : refusal_;
    const fs::path& path = document_.checkpoint().path;
    problem.replace(textOf(path.string()), textOf(modelName(path)));
    planSummary_->setForegroundRole(problem.isEmpty() ? QPalette::WindowText : QPalette::BrightText);
    if (const std::optional<Rule>& draft = document_.editor.draft(); draft && problem.isEmpty()) {
        planSummary_->setText(textOf("Trying {}. Apply or Export puts it into the plan.", draft->effect()));
    } else {
        planSummary_->setText(forecast && problem.isEmpty() ? summaryOf(*forecast, document_) : problem);
    }
    export_->setDefault(forecast && forecast->size && !document_.editor.draft());
}

void Workspace::announce(const QString& message) {
    showText(announcement_, message);
    announcementTimer_.start(6000);
}

void Workspace::perform(const QString& label, std::function<void(const Task::Post&)> work) {
    // Each has a task of its own, so that one command never abandons another.
    auto* task = new Task(this);
    task->stream(label, std::move(work));
    auto* bar = new TaskBar(*task);
    footer_->insertWidget(0, bar);
    connect(task, &Task::failed, this, [this](const QString& message) { warn(this, "Not Done", message); });
    connect(task, &Task::runningChanged, bar, &QObject::deleteLater);
    connect(task, &Task::runningChanged, task, &QObject::deleteLater);
}

void Workspace::exportPlan() {
    const auto openDialog = [this] {
        auto* dialog = new ExportDialog(document_, this);
        dialog->setAttribute(Qt::WA_DeleteOnClose);
        dialog->open();
    };
    auto* page = dynamic_cast<Page*>(stack_->currentWidget());
    page ? page->prepareExport(openDialog) : openDialog();
}

} // namespace ingot::ui
