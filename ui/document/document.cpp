#include "ui/document/document.h"

#include "core/convert/selection.h"
#include "core/io/pacer.h"
#include "core/io/system.h"
#include "ui/document/text.h"
#include "ui/document/tuning.h"

#include <QTimer>

#include <numeric>

namespace ingot::ui {
namespace {

constexpr int scanDelayMs = 250; // Lets the first paint have the processors.
constexpr int diskCheckMs = 1500;
constexpr double unmeasured = std::numeric_limits<double>::quiet_NaN();

/// Calls `report` a few times a second with all that is known so far, and once at the end.
void measureAll(ErrorMeter& meter, const Conversion& conversion,
                const std::function<void(const WeightErrors&)>& report) {
    WeightErrors errors(conversion.decisions.size(), unmeasured);
    std::vector<std::size_t> all(errors.size());
    std::iota(all.begin(), all.end(), 0);
    std::mutex mutex;
    Pacer pacer;
    meter.measure(conversion, all, [&](std::size_t i, const Difference& error) {
        const std::scoped_lock lock(mutex);
        errors[i] = error.sqnrDb();
        pacer.offer([&] { report(errors); });
    });
    report(errors);
}

} // namespace

class Document::PlanEdit : public QUndoCommand {
public:
    PlanEdit(Document& document, const QString& description, Plan edited)
        : QUndoCommand(description), document_(document), before_(document.plan()), after_(std::move(edited)) {}

    void undo() override { document_.setPlan(before_); }
    void redo() override { document_.setPlan(after_); }

private:
    Document& document_;
    Plan before_;
    Plan after_;
};

Document::Document(CatalogPtr catalog, QObject* parent)
    : QObject(parent), catalog_(std::move(catalog)), converter_(makeLarge<Converter>(catalog_->checkpoint)),
      shown_(checkpoint().tensors.size(), true), errors_(shown_.size(), unmeasured) {
    addFindings(checkpoint().findings);
    connect(&ruleTask_, &Task::failed, this, [this] { additions_.clear(); });
    for (const Task* task : {&ruleTask_, &planTask_}) {
        connect(task, &Task::failed, this, [this](const QString& message) {
            planProblem_ = message;
            setForecast(nullptr);
        });
    }
    connect(&scanTask_, &Task::failed, this, [this](const QString& message) {
        const Finding failure{Severity::Error, "The values could not be scanned: " + message.toStdString()};
        scan_ = std::make_shared<Scan>(Scan{std::vector<std::optional<Summary>>(shown_.size()), {failure}});
        addFindings(scan_->findings);
    });
    QTimer::singleShot(scanDelayMs, this, &Document::startScan);

    auto* watch = new QTimer(this);
    connect(watch, &QTimer::timeout, this, &Document::checkDisk);
    connect(this, &Document::changedOnDisk, watch, &QTimer::stop);
    watch->start(diskCheckMs);
}

void Document::setFilter(const Filter& filter) {
    if (filter != filter_) {
        filter_ = filter;
        applyFilter();
    }
}

void Document::applyFilter() {
    const std::string lowerCaseText = lowerCase(filter_.text);
    const std::vector<std::string_view> words = split(lowerCaseText, " ");
    const bool isGlob = filter_.text.find_first_of("*?[") != std::string::npos;
    for (std::size_t i = 0; i < shown_.size(); ++i) {
        const auto inName = [&](std::string_view word) {
            return catalog_->lowerCaseNames[i].find(word) != std::string::npos;
        };
        const bool hasType =
            filter_.type.empty() || filter_.type == catalog_->types[i] || filter_.type == plannedType(i);
        shown_[i] = hasType &&
                    (std::ranges::all_of(words, inName) || (isGlob && globMatches(filter_.text, catalog_->nameOf(i))));
    }
    const bool deselected = std::erase_if(selection_.tensors, [&](std::size_t i) { return !shown_[i]; }) > 0;
    if (deselected) {
        selection_.part.reset();
    }
    Q_EMIT filterChanged();
    if (deselected) {
        Q_EMIT selectionChanged();
    }
}

const Tensor* Document::current() const {
    if (selection_.tensors.size() != 1) {
        return nullptr;
    }
    const Tensor& tensor = checkpoint().tensors[selection_.tensors.front()];
    return selection_.part ? &tensor.parts()[*selection_.part] : &tensor;
}

std::vector<std::size_t> Document::scope() const {
    std::vector<std::size_t> tensors = selection_.tensors;
    if (tensors.empty()) {
        tensors.resize(shown_.size());
        std::iota(tensors.begin(), tensors.end(), 0);
    }
    return tensors;
}

void Document::select(Selection selection) {
    std::ranges::sort(selection.tensors);
    selection.tensors.erase(std::ranges::unique(selection.tensors).begin(), selection.tensors.end());
    if (selection == selection_) {
        return;
    }
    if (!std::ranges::all_of(selection.tensors, [&](std::size_t i) { return isShown(i); })) {
        setFilter({});
    }
    selection_ = std::move(selection);
    Q_EMIT selectionChanged();
}

void Document::selectMatching(const Filter& filter) {
    setFilter(filter);
    Selection matching;
    for (std::size_t i = 0; i < shown_.size(); ++i) {
        if (shown_[i]) {
            matching.tensors.push_back(i);
        }
    }
    select(std::move(matching));
}

void Document::inspect(std::size_t tensor) {
    select({{tensor}});
    reveal(PageId::Tensor);
}

void Document::setDraft(const std::optional<Rule>& draft) {
    if (draft != draft_) {
        draftOptions_ = options();
        draft_ = draft;
        Q_EMIT draftChanged();
    }
}

void Document::setOption(const TargetOption& option, const std::optional<std::string>& value) {
    Options edited = options();
    edited.erase(std::string(option.name));
    if (value) {
        edited.emplace(option.name, *value);
    }
    if (draft_) {
        draftOptions_ = std::move(edited);
        Q_EMIT draftChanged();
    } else {
        editPlan(textOf(option.title), [&](Plan& plan) { plan.options = edited; });
    }
}

void Document::applyDraft(std::span<const std::size_t> tensors) {
    additions_.push_back({*draft_, {tensors.begin(), tensors.end()}, draftOptions_});
    addNextRule();
}

const Target& Document::target() const {
    return targetOf(plan_, checkpoint());
}

void Document::editPlan(const QString& description, const std::function<void(Plan&)>& edit) {
    Plan edited = plan_;
    edit(edited);
    dropIdleOptions(edited);
    if (edited != plan_) {
        undoStack_.push(new PlanEdit(*this, description, std::move(edited)));
    }
}

void Document::addRule(Rule rule, std::span<const std::size_t> tensors) {
    additions_.push_back({std::move(rule), {tensors.begin(), tensors.end()}});
    addNextRule();
}

/// Finding the globs for a selection takes passes over every name, so it is done on a worker.
void Document::addNextRule() {
    if (additions_.empty()) {
        return;
    }
    ruleTask_.run(
        {},
        [converter = converter_, base = plan_, next = additions_.front()] {
            Plan plan = base;
            plan.options = next.options.value_or(base.options);
            plan = withRule(std::move(plan), next.rule, *converter->source(), next.tensors);
            std::string idleness = whyIdle(*converter, base, plan, next.rule, next.tensors);
            return std::pair(std::move(plan), std::move(idleness));
        },
        [this](std::pair<Plan, std::string> result) {
            const Rule rule = std::move(additions_.front().rule);
            additions_.pop_front();
            if (!result.second.empty()) {
                Q_EMIT ruleRefused(sentence(result.second));
                addNextRule();
                return;
            }
            if (draft_ == rule) {
                draft_.reset();
            }
            editPlan(textOf(rule.effect()), [&](Plan& plan) { plan = std::move(result.first); });
            Q_EMIT draftChanged();
            addNextRule();
        });
}

bool Document::hasUnexportedPlan() const {
    return changesAnything(plan_) && plan_ != exportedPlan_;
}

void Document::markExported() {
    exportedPlan_ = plan_;
    Q_EMIT exported();
}

const std::string& Document::plannedType(std::size_t tensor) const {
    return forecast_ ? forecast_->types[tensor] : catalog_->types[tensor];
}

void Document::setPlan(const Plan& plan) {
    plan_ = plan;
    planProblem_.clear();
    std::ranges::fill(errors_, unmeasured);
    isMeasured_ = !changesAnything(plan_) && &target().writer() == &targetOf({}, checkpoint()).writer();
    planTask_.abandon();
    setForecast(nullptr);
    Q_EMIT errorsChanged();
    Q_EMIT planChanged();
    analyzePlan();
    addNextRule(); // One that is under way started from the old plan.
}

void Document::setForecast(ForecastPtr forecast) {
    forecast_ = std::move(forecast);
    if (!filter_.type.empty()) {
        applyFilter();
    }
    Q_EMIT forecastChanged();
}

/// Tells what it can from headers at once, then reads the values to check the plan and to measure it.
void Document::analyzePlan() {
    if (isMeasured_ || planTask_.isRunning()) {
        return;
    }
    planTask_.stream(awaitsTuning(*this) ? "Tuning" : "Measuring",
                     [this, converter = converter_, meter = meter_, plan = plan_](const Task::Post& post) {
                         auto forecast = makeLarge<Forecast>(converter->decideUnchecked(plan));
                         post([this, forecast] { setForecast(forecast); });
                         if (!forecast->isExact) {
                             forecast = makeLarge<Forecast>(converter->decideChecked(plan));
                             post([this, forecast] { setForecast(forecast); });
                         }
                         measureAll(*meter, forecast->conversion, [&](const WeightErrors& errors) {
                             post([this, errors] {
                                 errors_ = errors;
                                 Q_EMIT errorsChanged();
                             });
                         });
                         post([this] { isMeasured_ = true; });
                     });
}

void Document::startScan() {
    if (scan_ || scanTask_.isRunning()) {
        return;
    }
    scanTask_.run(
        "Scanning", [source = catalog_->checkpoint] { return scanValues(*source); },
        [this](Scan scan) {
            scan_ = std::make_shared<Scan>(std::move(scan));
            addFindings(scan_->findings);
        });
}

void Document::addFindings(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
        findings_.push_back(&finding);
    }
    std::ranges::stable_sort(findings_, std::greater(), &Finding::severity);
    Q_EMIT scanChanged();
}

void Document::pauseAnalysis() {
    scanTask_.abandon();
    // An export needs the tuning, which would have to start again.
    if (awaitsTuning(*this)) {
        analyzePlan();
    } else {
        planTask_.abandon();
    }
}

void Document::resumeAnalysis() {
    startScan();
    analyzePlan();
}

bool Document::canResumeAnalysis() const {
    return (!scan_ && !scanTask_.isRunning()) || (!isMeasured_ && !planTask_.isRunning());
}

void Document::checkDisk() {
    diskTask_.run(
        {}, [source = catalog_->checkpoint] { return source->changedFile(); },
        [this](const std::optional<fs::path>& changed) {
            if (changed) {
                Q_EMIT changedOnDisk(textOf(changed->filename().string()));
            }
        });
}

void Document::compareWith(const fs::path& path) {
    comparedPath_ = path;
    select({});
    Q_EMIT comparedPathChanged();
    reveal(PageId::Compare);
}

} // namespace ingot::ui
