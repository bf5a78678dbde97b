#pragma once

#include "core/analysis/scan.h"
#include "core/convert/error_meter.h"
#include "core/convert/plan_edits.h"
#include "ui/document/catalog.h"
#include "ui/document/forecast.h"
#include "ui/document/task.h"

#include <QUndoStack>

#include <deque>

namespace ingot::ui {

enum class PageId : std::uint8_t { Overview, Tensor, Layers, Preview, Schemes, Budget, Compare, Metadata };

/// The SQNR of each source tensor's conversion, in decibels; NaN where there is none, or none yet.
using WeightErrors = std::vector<double>;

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

/// One open model and all that the user has done with it. Widgets talk to this, and never to each other.
class Document : public QObject {
    Q_OBJECT

public:
    explicit Document(CatalogPtr catalog, QObject* parent = nullptr);

    [[nodiscard]] const CatalogPtr& catalog() const { return catalog_; }
    [[nodiscard]] const Checkpoint& checkpoint() const { return *catalog_->checkpoint; }
    [[nodiscard]] const std::shared_ptr<const Converter>& converter() const { return converter_; }
    [[nodiscard]] const std::shared_ptr<ErrorMeter>& meter() const { return meter_; }
    /// The index of one of the checkpoint's own tensors.
    [[nodiscard]] std::size_t indexOf(const Tensor& tensor) const {
        return static_cast<std::size_t>(&tensor - checkpoint().tensors.data());
    }

    [[nodiscard]] const Filter& filter() const { return filter_; }
    [[nodiscard]] bool isShown(std::size_t tensor) const { return shown_[tensor]; }
    /// Deselects the tensors that it hides.
    void setFilter(const Filter& filter);

    [[nodiscard]] const Selection& selection() const { return selection_; }
    /// The selected tensor or part, if there is exactly one.
    [[nodiscard]] const Tensor* current() const;
    /// The selection or, with none, every tensor.
    [[nodiscard]] std::vector<std::size_t> scope() const;
    /// Lifts the filter if it hides any of them.
    void select(Selection selection);
    /// Filters, and selects all that passes.
    void selectMatching(const Filter& filter);

    /// The conversion that is being tried on the scope, and is not in the plan.
    [[nodiscard]] const std::optional<Rule>& draft() const { return draft_; }
    void setDraft(const std::optional<Rule>& draft);
    /// The runtime's options, which go with the draft if there is one, and else with the plan.
    [[nodiscard]] const Options& options() const { return draft_ ? draftOptions_ : plan_.options; }
    /// No value turns it off.
    void setOption(const TargetOption& option, const std::optional<std::string>& value);
    /// Moves the draft into the plan, as addRule() would.
    void applyDraft(std::span<const std::size_t> tensors);

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const Target& target() const;
    [[nodiscard]] QUndoStack& undoStack() { return undoStack_; }
    /// One step that can be undone.
    void editPlan(const QString& description, const std::function<void(Plan&)>& edit);
    /// Adds a rule for these tensors; none means all. Rules reach the plan a moment later, in the order of the calls.
    /// One that would convert nothing is refused instead.
    void addRule(Rule rule, std::span<const std::size_t> tensors);
    [[nodiscard]] bool isAddingRule() const { return !additions_.empty(); }
    [[nodiscard]] bool hasUnexportedPlan() const;
    void markExported();

    /// Null while it is being worked out, and for a plan that is empty or has a problem.
    [[nodiscard]] const ForecastPtr& forecast() const { return forecast_; }
    [[nodiscard]] const QString& planProblem() const { return planProblem_; }
    /// What the plan makes of a tensor: its type label, or "dropped".
    [[nodiscard]] const std::string& plannedType(std::size_t tensor) const;
    [[nodiscard]] const WeightErrors& errors() const { return errors_; }

    /// Null until every value has been read.
    [[nodiscard]] const std::shared_ptr<const Scan>& scan() const { return scan_; }
    /// From headers and values, gravest first.
    [[nodiscard]] const std::vector<const Finding*>& findings() const { return findings_; }

    [[nodiscard]] Task& scanTask() { return scanTask_; }
    [[nodiscard]] Task& planTask() { return planTask_; }
    /// Frees the disk and the processors, for an export.
    void pauseAnalysis();
    /// Starts whatever of the scan and the plan's measurement is neither done nor running.
    void resumeAnalysis();
    [[nodiscard]] bool canResumeAnalysis() const;

    [[nodiscard]] const fs::path& comparedPath() const { return comparedPath_; }
    void compareWith(const fs::path& path);
    /// Asks for a page to be brought to the front.
    void reveal(PageId page) { Q_EMIT pageRequested(page); }
    /// Selects one tensor and shows its values.
    void inspect(std::size_t tensor);

Q_SIGNALS:
    void filterChanged();
    void selectionChanged();
    void draftChanged();
    void planChanged();
    void ruleRefused(const QString& reason);
    void exported();
    void forecastChanged();
    void errorsChanged();
    void scanChanged();
    void comparedPathChanged();
    void pageRequested(ingot::ui::PageId page);
    void changedOnDisk(const QString& file);

private:
    class PlanEdit;
    /// A rule on its way into the plan.
    struct Addition {
        Rule rule;
        std::vector<std::size_t> tensors;
        std::optional<Options> options;
    };

    void addNextRule();
    void setPlan(const Plan& plan);
    void setForecast(ForecastPtr forecast);
    void applyFilter();
    void analyzePlan();
    void startScan();
    void addFindings(const std::vector<Finding>& findings);
    void checkDisk();

    CatalogPtr catalog_;
    std::shared_ptr<const Converter> converter_;
    std::shared_ptr<ErrorMeter> meter_ = makeLarge<ErrorMeter>();
    Filter filter_;
    std::vector<bool> shown_;
    Selection selection_;
    std::optional<Rule> draft_;
    Options draftOptions_;
    Plan plan_;
    std::deque<Addition> additions_;
    Plan exportedPlan_;
    ForecastPtr forecast_;
    QString planProblem_;
    WeightErrors errors_;
    bool isMeasured_ = true;
    std::shared_ptr<const Scan> scan_;
    std::vector<const Finding*> findings_;
    fs::path comparedPath_;
    QUndoStack undoStack_;
    Task scanTask_{this};
    Task ruleTask_{this};
    Task planTask_{this};
    Task diskTask_{this};
};

} // namespace ingot::ui
