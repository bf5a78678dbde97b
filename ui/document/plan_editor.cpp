#include "ui/document/plan_editor.h"

#include "core/convert/converter.h"
#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/io/error.h"
#include "ui/document/text.h"

namespace ingot::ui {
namespace {

/// Why a conversion that turned `base` into `plan` does nothing to its tensors, of which none means all; else empty.
std::string whyIdle(const Converter& converter, const Plan& base, const Plan& plan, const Rule& rule,
                    std::span<const std::size_t> tensors) try {
    if (rule.action != Rule::Action::Convert) {
        return {};
    }
    const Conversion conversion = converter.decideUnchecked(plan);
    std::vector<Decision> decisions = tensors.empty() ? conversion.decisions : std::vector<Decision>();
    for (const std::size_t i : withOffspring(*conversion.original, *conversion.source, tensors)) {
        decisions.push_back(conversion.decisions[i]);
    }
    if (std::ranges::any_of(decisions, [&](const Decision& decision) {
            return decision.action == Decision::Action::Quantize ||
                   (rule.cast && decision.action == Decision::Action::Cast);
        })) {
        return {};
    }
    if (const std::string reasons = summarizeReasons(decisions); !reasons.empty()) {
        return fmt::format("{} was not applied, as it would convert nothing. Kept: {}", rule.effect(),
                           decisions.size() == 1 ? decisions.front().kept : reasons);
    }
    // A cast to the type that a tensor has takes it out of an earlier conversion.
    if (converter.decideUnchecked(base).convertedCount() != conversion.convertedCount()) {
        return {};
    }
    return fmt::format("{} was not applied, as it would change nothing", rule.effect());
} catch (const Error&) {
    return {}; // It is the plan's problem, and is shown as that.
}

} // namespace

class PlanEditor::Edit : public QUndoCommand {
public:
    Edit(PlanEditor& editor, const QString& description, Plan edited)
        : QUndoCommand(description), editor_(editor), before_(editor.plan()), after_(std::move(edited)) {}

    void undo() override { editor_.setPlan(before_); }
    void redo() override { editor_.setPlan(after_); }

private:
    PlanEditor& editor_;
    Plan before_;
    Plan after_;
};

PlanEditor::PlanEditor(const Catalog& catalog, std::shared_ptr<const Converter> converter, QObject* parent)
    : QObject(parent), catalog_(catalog), converter_(std::move(converter)) {
    connect(&ruleTask_, &Task::failed, this, [this](const QString& message) {
        additions_.clear();
        Q_EMIT ruleFailed(message);
    });
}

const Target& PlanEditor::target() const {
    return plan_.target.empty() ? *catalog_.usualTarget : targetOf(plan_, *catalog_.checkpoint);
}

void PlanEditor::editPlan(const QString& description, const std::function<void(Plan&)>& edit) {
    Plan edited = plan_;
    edit(edited);
    dropIdleOptions(edited);
    if (edited != plan_) {
        undoStack_.push(new Edit(*this, description, std::move(edited)));
    }
}

void PlanEditor::setPlan(const Plan& plan) {
    plan_ = plan;
    Q_EMIT planChanged();
    addNextRule(); // One that is under way started from the old plan.
}

void PlanEditor::setTarget(const Target& target) {
    if (&target != &this->target()) {
        setDraft(std::nullopt);
        editPlan("runtime", [&](Plan& plan) { changeTarget(plan, target); });
    }
}

void PlanEditor::addRule(Rule rule, std::span<const std::size_t> tensors) {
    additions_.push_back({std::move(rule), {tensors.begin(), tensors.end()}});
    addNextRule();
}

/// Finding the globs for a selection takes passes over every name, so it is done on a worker.
void PlanEditor::addNextRule() {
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

bool PlanEditor::hasUnexportedPlan() const {
    return changesAnything(plan_) && plan_ != exportedPlan_;
}

void PlanEditor::markExported(fs::path destination) {
    exportedTo_ = std::move(destination);
    exportedPlan_ = plan_;
    Q_EMIT exported();
}

void PlanEditor::setDraft(const std::optional<Rule>& draft) {
    if (draft != draft_) {
        draftOptions_ = options();
        draft_ = draft;
        Q_EMIT draftChanged();
    }
}

void PlanEditor::setOption(const TargetOption& option, const std::optional<std::string>& value) {
    const auto set = [&](Options& options) {
        options.erase(std::string(option.name));
        if (value) {
            options.emplace(option.name, *value);
        }
    };
    set(draftOptions_);
    // A choice says what is exported, so it goes into the plan at once, and does not wait with a draft.
    if (!draft_ || option.choices != nullptr) {
        editPlan(textOf(option.title), [&](Plan& plan) { set(plan.options); });
    } else {
        Q_EMIT draftChanged();
    }
}

void PlanEditor::applyDraft(std::span<const std::size_t> tensors) {
    additions_.push_back({*draft_, {tensors.begin(), tensors.end()}, draftOptions_});
    addNextRule();
}

} // namespace ingot::ui
