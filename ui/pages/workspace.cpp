#include "ui/pages/workspace.h"

#include "ui/dialogs/export_dialog.h"
#include "ui/document/text.h"
#include "ui/pages/budget_page.h"
#include "ui/pages/compare_page.h"
#include "ui/pages/convert_bar.h"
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
    QStringList facts{textOf("Plan: {} converted", countOf(forecast.converted, "tensor"))};
    if (const std::size_t merges = document.plan().merges.size(); merges > 0) {
        facts << textOf("{} merged", countOf(merges, "adapter"));
    }
    if (forecast.dropped > 0) {
        facts << textOf("{} dropped", formatWhole(forecast.dropped));
    }
    facts << textOf("{} → {}{}", formatBytes(document.catalog()->fileSize), forecast.isLaidOut ? "" : "about ",
                    formatBytes(*forecast.size));
    double worst = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < std::min(document.errors().size(), forecast.types.size()); ++i) {
        worst = forecast.conversion.isConverted(i) ? std::fmin(worst, document.errors()[i]) : worst;
    }
    if (std::isfinite(worst)) {
        facts << textOf("worst weight error {}", formatDecibels(worst));
    }
    return facts.join(" · ");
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
    setLayout(column(
        {makeDiskBanner(), makeHeader(), convertBar_, makeDivider(), Grow{body}, makeDivider(), makeFooter()}, {}, 0));
    setFocusProxy(tree_);
    showPage(PageId::Overview);
    showFindingCount();

    connect(tabs_, &QTabBar::currentChanged, this, [this](int index) { showPage(static_cast<PageId>(index)); });
    connect(&document_, &Document::pageRequested, this, &Workspace::showPage);
    connect(&document_, &Document::scanChanged, this, &Workspace::showFindingCount);
    connect(&document_, &Document::forecastChanged, this, &Workspace::showPlanSummary);
    connect(&document_, &Document::errorsChanged, this, &Workspace::showPlanSummary);
    connect(&document_, &Document::ruleRefused, this, [this](const QString& reason) {
        planSummary_->setForegroundRole(QPalette::BrightText);
        planSummary_->setText(reason);
    });
    for (const auto signal : {&Document::draftChanged, &Document::selectionChanged}) {
        connect(&document_, signal, this, &Workspace::showPlanSummary);
    }
    connect(&announcementTimer_, &QTimer::timeout, announcement_, &QLabel::hide);
}

/// The widgets go before the document that they watch.
Workspace::~Workspace() {
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
}

QLayout* Workspace::makeHeader() {
    const Catalog& catalog = *document_.catalog();
    const Checkpoint& checkpoint = document_.checkpoint();
    QLabel* name = makeLine(Tone::Heading);
    name->setText(textOf(modelName(checkpoint.path)));
    QLabel* facts = makeLine(Tone::Muted);
    facts->setText(textOf("{} · {} parameters · {} · {}", checkpoint.format, formatCount(catalog.parameters),
                          formatBytes(catalog.tree[0].bytes), countOf(checkpoint.tensors.size(), "tensor")));
    facts->setMinimumHeight(findings_->sizeHint().height());
    findings_->setFlat(true);
    return row({name, Grow{facts}, findings_}, {14, 4, 14, 6}, 12);
}

QWidget* Workspace::makeDiskBanner() {
    QLabel* message = makeParagraph();
    QWidget* banner = widgetOf(
        row({Grow{message}, makeButton("Reload", this, [this] { Q_EMIT reloadRequested(); })}, {14, 6, 14, 6}));
    banner->setObjectName("Changed on disk");
    setBackground(banner, QPalette::Highlight);
    banner->hide();
    connect(&document_, &Document::changedOnDisk, this, [message, banner](const QString& file) {
        message->setText(file + " has changed on disk. Reload to see it and to export; your plan is kept.");
        banner->show();
    });
    return banner;
}

QLayout* Workspace::makeFooter() {
    QPushButton* resume = makeButton("Resume Analysis", this, [this] { document_.resumeAnalysis(); });
    resume->hide();
    const auto hideIfIdle = [this, resume] { resume->setHidden(resume->isHidden() || !document_.canResumeAnalysis()); };
    for (const Task* task : {&document_.scanTask(), &document_.planTask()}) {
        connect(task, &Task::stopped, resume, &QWidget::show);
        connect(task, &Task::runningChanged, resume, hideIfIdle);
    }
    connect(&document_, &Document::planChanged, resume, hideIfIdle);
    planSummary_->setObjectName("Plan summary");
    planSummary_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    footer_ = row({new TaskBar(document_.scanTask()), new TaskBar(document_.planTask()), resume, announcement_,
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
    findings_->setText(textOf(countOf(document_.findings().size(), "finding")));
    findings_->setHidden(document_.findings().empty());
    if (!document_.findings().empty()) {
        findings_->setIcon(badgeOf(document_.findings().front()->severity));
    }
}

void Workspace::showPlanSummary() {
    const ForecastPtr& forecast = document_.forecast();
    QString problem = forecast ? sentence(forecast->refusal) : document_.planProblem();
    const fs::path& path = document_.checkpoint().path;
    problem.replace(textOf(path.string()), textOf(modelName(path)));
    planSummary_->setForegroundRole(problem.isEmpty() ? QPalette::WindowText : QPalette::BrightText);
    planSummary_->setText(forecast && problem.isEmpty() ? summaryOf(*forecast, document_) : problem);
    export_->setDefault(forecast && forecast->size && !document_.draft());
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
    if (auto* budget = dynamic_cast<BudgetPage*>(stack_->currentWidget())) {
        budget->usePlan();
    }
    auto* dialog = new ExportDialog(document_, this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->open();
}

} // namespace ingot::ui
