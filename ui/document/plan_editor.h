#pragma once

#include "core/convert/plan.h"
#include "ui/document/catalog.h"
#include "ui/document/task.h"

#include <QUndoStack>

#include <deque>

namespace ingot {
class Converter;
struct TargetOption;
} // namespace ingot

namespace ingot::ui {

/// The plan with its history of edits, and the draft that may join it.
class PlanEditor : public QObject {
    Q_OBJECT

public:
    PlanEditor(const Catalog& catalog, std::shared_ptr<const Converter> converter, QObject* parent);

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const Target& target() const;
    [[nodiscard]] QUndoStack& undoStack() { return undoStack_; }
    /// One step that can be undone.
    void editPlan(const QString& description, const std::function<void(Plan&)>& edit);
    /// Drops the draft too.
    void setTarget(const Target& target);
    /// Adds a rule for these tensors; none means all. Rules reach the plan a moment later, in the order of the calls.
    /// One that would convert nothing is refused instead.
    void addRule(Rule rule, std::span<const std::size_t> tensors);
    [[nodiscard]] bool isAddingRule() const { return !additions_.empty(); }
    [[nodiscard]] bool hasUnexportedPlan() const;
    void markExported(fs::path destination);
    [[nodiscard]] const fs::path& exportedTo() const { return exportedTo_; }

    /// The conversion that is being tried on the selection, and is not in the plan.
    [[nodiscard]] const std::optional<Rule>& draft() const { return draft_; }
    void setDraft(const std::optional<Rule>& draft);
    /// The runtime's options, which go with the draft if there is one, and else with the plan.
    [[nodiscard]] const Options& options() const { return draft_ ? draftOptions_ : plan_.options; }
    /// No value turns it off.
    void setOption(const TargetOption& option, const std::optional<std::string>& value);
    /// Moves the draft into the plan, as addRule() would.
    void applyDraft(std::span<const std::size_t> tensors);

Q_SIGNALS:
    void planChanged();
    void draftChanged();
    void ruleRefused(const QString& reason);
    /// For a cause that is no fault of the rule's, such as a file that cannot be read.
    void ruleFailed(const QString& message);
    void exported();

private:
    class Edit;
    /// A rule on its way into the plan.
    struct Addition {
        Rule rule;
        std::vector<std::size_t> tensors;
        std::optional<Options> options;
    };

    void addNextRule();
    void setPlan(const Plan& plan);

    const Catalog& catalog_;
    std::shared_ptr<const Converter> converter_;
    Plan plan_;
    Plan exportedPlan_;
    std::optional<Rule> draft_;
    Options draftOptions_;
    fs::path exportedTo_;
    std::deque<Addition> additions_;
    QUndoStack undoStack_;
    Task ruleTask_{this};
};

} // namespace ingot::ui
