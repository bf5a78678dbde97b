#include "ui/pages/preview_page.h"

#include "core/convert/evaluate.h"
#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/tune.h"
#include "ui/document/prose.h"
#include "ui/document/text.h"
#include "ui/document/tuning.h"
#include "ui/pages/outputs_view.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/table_view.h"

namespace ingot::ui {

namespace {

/// Why no export could write this; empty if one could. Damage is left to the findings, so that the rest can be tried.
std::string refusalOf(const Outcome& outcome) try {
    if (std::ranges::count(outcome.original->findings, Severity::Error, &Finding::severity) == 0) {
        (void)outcome.layOut({});
    }
    return {};
} catch (const Error& error) {
    return error.what();
}

/// What becomes of a tensor, and whatever else there is to say of it.
std::string fateOf(const Outcome& outcome, std::size_t index) {
    const Decision& decision = outcome.decisions[index];
    const Notes& notes = outcome.source->tensors[index].notes();
    if (!outcome.after[index] && !notes.leftOut.empty()) {
        return "left out: " + notes.leftOut;
    }
    std::string fate = decision.kept.empty() || outcome.isConverted(index) ? typeAfter(outcome, index) : "";
    for (const std::string& more : {decision.remark(), notes.adjustment}) {
        fate += (fate.empty() || more.empty() ? "" : " · ") + more;
    }
    return fate;
}

/// Makes the plan with the draft in it. That takes passes over every name, so it is for a worker to call.
std::function<Plan()> triedPlanOf(const Document& document) {
    return [source = document.catalog()->checkpoint, base = document.plan(), draft = document.draft(),
            options = document.options(), selected = document.selection().tensors] {
        Plan plan = base;
        plan.options = options;
        return draft ? withRule(std::move(plan), *draft, *source, selected) : plan;
    };
}

/// Throws Error if the model cannot be tuned.
std::string describeTuning(const CheckpointPtr& model) {
    if (const std::string cause = whyNotRunnable(model); !cause.empty()) {
        fail("Tuning runs the model, which Ingot cannot: {}. Choose another fit", cause);
    }
    return fmt::format("shown untuned; Apply tunes it, in about {}", formatDuration(secondsToTune(*model)));
}

} // namespace

/// An outcome, seen from the tensors being previewed.
struct PreviewPage::Effect {
    Effect(Outcome checked, const std::vector<std::size_t>& selected, const Outcome* withoutDraft, const NameTree& tree)
        : outcome(std::move(checked)), listed(tree.inOrder(selected)) {
        const std::vector<std::size_t> scope = withOffspring(*outcome.original, *outcome.source, selected);
        listed.insert(listed.end(), scope.begin() + std::ssize(selected), scope.end());
        for (std::size_t i = 0; withoutDraft && i < outcome.original->tensors.size(); ++i) {
            const bool changes =
                outcome.isConverted(i) && outcome.decisions[i].scheme != withoutDraft->decisions[i].scheme;
            along += changes && !std::ranges::binary_search(scope, i) ? 1 : 0;
        }
        for (const std::size_t i : selected) {
            bytesBefore += outcome.original->tensors[i].storedSize();
        }
        std::vector<Decision> decisions;
        for (const std::size_t i : scope) {
            decisions.push_back(outcome.decisions[i]);
            bytesAfter += outcome.after[i] ? outcome.after[i]->storedSize() : 0;
            kept += outcome.decisions[i].kept.empty() ? 0 : 1;
            converted += outcome.isConverted(i) ? 1 : 0;
            if (outcome.isChanged(i)) {
                changed.push_back(i);
            }
        }
        reasons = summarizeReasons(decisions);
        refusal = changed.empty() ? "" : refusalOf(outcome);
        std::ranges::stable_partition(listed, [&](std::size_t i) { return outcome.isChanged(i); });
    }

    Outcome outcome;
    std::vector<std::size_t> listed;  ///< The changed ones first.
    std::vector<std::size_t> changed; ///< Ascending.
    std::size_t converted = 0;
    std::size_t kept = 0;
    std::size_t along = 0; ///< Not selected, but the runtime needs them converted with those that are.
    std::uint64_t bytesBefore = 0;
    std::uint64_t bytesAfter = 0;
    std::string reasons;
    std::string refusal;
    std::string standIn; ///< Says that the ordinary search stands in for tuning, if it does.
};

PreviewPage::PreviewPage(Document& document)
    : Page(document),
      table_(new TableView("Previewed tensors",
                           {{"Tensor"}, {"SQNR", 7, true}, {"Max error", 9, true, true}, {"Becomes", 26}})),
      pair_(new PairView(table_)), outputs_(new OutputsView) {
    setContent(widgetOf(column({pair_, outputs_})));
    outputs_->hide();
    QPushButton* judge = makeButton("Is It Still Good?", this, [] {});
    judge->setToolTip("Run the model on a text, before and after, and compare what it predicts.");
    judge->setCheckable(true);
    judge->hide();
    addToHeading(judge);
    outputs_->whenRunnable(document.catalog()->checkpoint, [judge] { judge->show(); });
    connect(judge, &QPushButton::toggled, this, [this](bool on) {
        pair_->setHidden(on);
        outputs_->setVisible(on);
    });
    offerWayBack();
    refreshOn({&Document::selectionChanged, &Document::planChanged});
    // Applying changes both the plan and the draft, and one refresh does for both.
    connect(&document, &Document::draftChanged, this, [this, &document] {
        if (tried_ != std::pair(document.draft(), document.options())) {
            invalidate();
        }
    });
    connect(&document, &Document::forecastChanged, this, [this, &document] {
        if (awaitsTuning_ && !awaitsTuning(document)) {
            invalidate();
        }
    });
    connect(table_, &TableView::chosen, this, [this, &document](std::size_t tensor) {
        // One that a pass added stands for the tensor that it was made of.
        const std::size_t count = document.checkpoint().tensors.size();
        const std::size_t own = tensor < count ? tensor : prepared_->tensors[tensor].notes().parent.value_or(count);
        if (own < count) {
            document.select({{own}});
        }
    });
}

QString PreviewPage::status() const {
    return document().draft() ? textOf("Trying {}, not yet applied", document().draft()->effect()) : "As planned";
}

void PreviewPage::refresh() {
    tried_ = {document().draft(), document().options()};
    pair_->clear(document().selection().tensors.size() != 1);
    table_->clear();
    outputs_->setRun({});
    awaitsTuning_ = !document().draft() && awaitsTuning(document());
    if (!document().draft() && document().plan().rules.empty() && document().plan().merges.empty()) {
        setHeading(scopeName(), {});
        showNotice("Pick a conversion above, and see here what it would do before anything is written.",
                   "Compare All Schemes", [this] { document().reveal(PageId::Schemes); });
        return;
    }
    setHeading(scopeName(), status());
    if (awaitsTuning_) {
        showNotice("The model is being run on a text, to tune its weights. The preview follows when that ends.");
    } else if (!document().draft() && !document().planProblem().isEmpty()) {
        showNotice(document().planProblem());
    } else {
        previewWeights();
        offerOutputs();
    }
}

void PreviewPage::offerOutputs() {
    outputs_->setRun([converter = document().converter(), tried = triedPlanOf(document())](std::string_view text) {
        return evaluate(*converter, converter->applyChecked(tried()), text);
    });
}

void PreviewPage::previewWeights() {
    auto work = [this, catalog = document().catalog(), converter = document().converter(), meter = document().meter(),
                 base = document().plan(), draft = document().draft(), tried = triedPlanOf(document()),
                 scope = document().scope()](const Task::Post& post) {
        const Checkpoint& source = *converter->source();
        Plan plan = tried();
        // Tuning takes minutes, which no mere preview may cost.
        std::string standIn;
        if (draft && asksToTune(plan)) {
            standIn = describeTuning(converter->prepared(plan));
            for (Rule& rule : plan.rules) {
                rule.fit = rule.fit == Fit::Tuned ? Fit::Search : rule.fit;
            }
        }
        std::optional<Outcome> withoutDraft;
        if (draft && draft->scheme && scope.size() < source.tensors.size()) {
            withoutDraft = converter->applyUnchecked(base);
        }
        const std::vector<std::size_t> checked = withOffspring(source, *converter->prepared(plan), scope);
        const auto effect = makeLarge<Effect>(converter->applyChecked(plan, std::span(checked)), scope,
                                              withoutDraft ? &*withoutDraft : nullptr, catalog->tree);
        effect->standIn = standIn;
        post([this, effect] { showEffect(effect); });
        if (!effect->changed.empty() && effect->refusal.empty()) {
            post([this, effect, measured = meter->preview(effect->outcome, effect->changed)] {
                showErrors(effect, measured);
            });
        }
    };
    task().stream("Previewing", std::move(work));
}

void PreviewPage::showEffect(const std::shared_ptr<const Effect>& effect) {
    const Outcome& outcome = effect->outcome;
    if (!effect->refusal.empty()) {
        showNotice("This could not be exported, so there is nothing to preview.\n" + sentence(effect->refusal));
        return;
    }
    QStringList facts{status()};
    if (effect->listed.size() == 1) {
        facts << describeOne(outcome, effect->listed.front());
    } else if (effect->changed.empty() && effect->kept > 0) {
        showNotice("None of these tensors is converted. Kept: " + sentence(effect->reasons), "See What Applies",
                   [this] { document().reveal(PageId::Schemes); });
    } else {
        if (effect->converted > 0 || effect->changed.empty()) {
            facts << textOf("{} converted, {} kept", countOf(effect->converted, "tensor"), formatWhole(effect->kept));
        }
        if (const std::size_t adjusted = effect->changed.size() - effect->converted; adjusted > 0) {
            facts << textOf("{} {}", countOf(adjusted, "tensor"), outcome.plan.merges.empty() ? "adjusted" : "merged");
        }
    }
    if (effect->along > 0) {
        facts << textOf("also converts {} that the runtime fuses with {}", countOf(effect->along, "tensor"),
                        effect->listed.size() == 1 ? "it" : "them");
    }
    facts << textOf(effect->standIn);
    facts.removeAll(QString());
    setHeading(scopeName(), facts.join(" · "));
    pair_->clear(effect->listed.size() != 1);
    pair_->setSizes(effect->bytesBefore, effect->bytesAfter);
    fillTable(effect, {});
}

QString PreviewPage::describeOne(const Outcome& outcome, std::size_t index) {
    const std::string& kept = outcome.decisions[index].kept;
    if (!outcome.after[index]) {
        const std::string& cause = outcome.source->tensors[index].notes().leftOut;
        showNotice(cause.empty() ? "The plan drops this tensor." : "This tensor is left out: " + sentence(cause));
    } else if (!outcome.isChanged(index)) {
        showNotice(kept.empty() ? "This tensor stays as it is." : "This tensor is kept as it is: " + sentence(kept));
    } else {
        return textOf("{}{}", outcome.isConverted(index) ? outcome.before(index).typeLabel() + " → " : "",
                      fateOf(outcome, index));
    }
    return {};
}

void PreviewPage::showErrors(const std::shared_ptr<const Effect>& effect, Preview preview) {
    fillTable(effect, std::move(preview.each));
    pair_->setPreview(std::move(preview));
    if (effect->listed.size() == 1) {
        const std::size_t i = effect->changed.front();
        pair_->setPair(effect->outcome.before(i), *effect->outcome.after[i]);
    }
}

void PreviewPage::fillTable(const std::shared_ptr<const Effect>& effect, std::vector<Difference> differences) {
    prepared_ = effect->outcome.source;
    table_->setItems(effect->listed, [effect, differences = std::move(differences)](std::size_t i, int column) -> Cell {
        const Outcome& outcome = effect->outcome;
        switch (column) {
        case 0:
            return {(i < outcome.original->tensors.size() ? outcome.original : outcome.source)->tensors[i].name};
        case 3:
            return {fateOf(outcome, i)};
        default:
            if (differences.empty() || !outcome.isChanged(i)) {
                return {};
            }
            const auto at = std::ranges::lower_bound(effect->changed, i) - effect->changed.begin();
            const Difference& difference = differences[static_cast<std::size_t>(at)];
            return column == 1 ? decibelCell(difference.sqnrDb()) : numberCell(difference.maxAbsError);
        }
    });
}

} // namespace ingot::ui
