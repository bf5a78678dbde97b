#include "ui/pages/preview_page.h"

#include "ui/document/text.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/table_view.h"

namespace ingot::ui {

/// An outcome, seen from the tensors being previewed.
struct PreviewPage::Effect {
    Effect(Outcome settled, const std::vector<std::size_t>& scope, const Outcome* withoutDraft, const NameTree& tree)
        : outcome(std::move(settled)), listed(tree.inOrder(scope)) {
        for (std::size_t i = 0; withoutDraft && i < outcome.decisions.size(); ++i) {
            const bool changes =
                outcome.isConverted(i) && outcome.decisions[i].scheme != withoutDraft->decisions[i].scheme;
            if (changes && !std::ranges::binary_search(scope, i)) {
                along.push_back(i);
            }
        }
        std::vector<Decision> decisions;
        for (const std::size_t i : scope) {
            decisions.push_back(outcome.decisions[i]);
            bytesBefore += outcome.source->tensors[i].storedSize();
            bytesAfter += outcome.after[i] ? outcome.after[i]->storedSize() : 0;
            kept += outcome.decisions[i].kept.empty() ? 0 : 1;
            if (outcome.isConverted(i)) {
                converted.push_back(i);
            }
        }
        reasons = summarizeReasons(decisions);
        std::ranges::stable_partition(listed, [&](std::size_t i) { return outcome.isConverted(i); });
    }

    Outcome outcome;
    std::vector<std::size_t> listed;    ///< The converted ones first.
    std::vector<std::size_t> converted; ///< Ascending.
    std::vector<std::size_t> along;     ///< Not selected, but the runtime needs them converted with those that are.
    std::uint64_t bytesBefore = 0;
    std::uint64_t bytesAfter = 0;
    std::size_t kept = 0;
    std::string reasons;
};

PreviewPage::PreviewPage(Document& document)
    : Page(document),
      table_(new TableView("Previewed tensors",
                           {{"Tensor"}, {"Becomes", 12}, {"SQNR", 7, true}, {"Max error", 9, true}, {"Remarks", 24}})),
      pair_(new PairView("preview", table_)) {
    setContent(pair_);
    offerWayBack();
    refreshOn({&Document::selectionChanged, &Document::planChanged});
    // Applying changes both the plan and the draft, and one refresh does for both.
    connect(&document, &Document::draftChanged, this, [this, &document] {
        if (tried_ != std::pair(document.draft(), document.options())) {
            invalidate();
        }
    });
    connect(table_, &TableView::chosen, this, [&document](std::size_t tensor) { document.select({{tensor}}); });
}

QString PreviewPage::status() const {
    return document().draft() ? textOf("Trying {}, not yet applied", document().draft()->effect()) : "As planned";
}

void PreviewPage::refresh() {
    tried_ = {document().draft(), document().options()};
    pair_->clear(document().selection().tensors.size() != 1);
    table_->clear();
    if (!document().draft() && document().plan().rules.empty()) {
        setHeading(scopeName(), {});
        showNotice(
            "Pick a conversion under “Convert to” above, and see here what it would do before anything is written.",
            "Compare All Schemes", [this] { document().reveal(PageId::Schemes); });
        return;
    }
    setHeading(scopeName(), status());
    auto work = [this, catalog = document().catalog(), converter = document().converter(), meter = document().meter(),
                 base = document().plan(), draft = document().draft(), options = document().options(),
                 scope = document().scope()](const Task::Post& post) {
        const Checkpoint& source = *converter->source();
        Plan plan = base;
        plan.options = options;
        if (draft) {
            plan = withRule(std::move(plan), *draft, source, scope);
        }
        std::optional<Outcome> withoutDraft;
        if (draft && draft->scheme && scope.size() < source.tensors.size()) {
            withoutDraft = converter->applyUnchecked(base);
        }
        const auto effect = makeLarge<Effect>(converter->applyChecked(plan, std::span(scope)), scope,
                                              withoutDraft ? &*withoutDraft : nullptr, catalog->tree);
        post([this, effect] { showEffect(effect); });
        if (!effect->converted.empty()) {
            post([this, effect, measured = meter->preview(effect->outcome, effect->converted)] {
                showErrors(effect, measured);
            });
        }
    };
    task().stream("Previewing", std::move(work));
}

void PreviewPage::showEffect(const std::shared_ptr<const Effect>& effect) {
    const Outcome& outcome = effect->outcome;
    QStringList facts{status()};
    if (effect->listed.size() == 1) {
        const std::size_t i = effect->listed.front();
        const Decision& decision = outcome.decisions[i];
        if (!outcome.after[i]) {
            showNotice("The plan drops this tensor.");
        } else if (effect->converted.empty()) {
            showNotice(decision.kept.empty() ? "This tensor stays as it is."
                                             : "This tensor is kept as it is: " + sentence(decision.kept));
        } else {
            facts << textOf("{} → {}", outcome.source->tensors[i].typeLabel(), outcome.after[i]->typeLabel())
                  << textOf(decision.remark());
        }
    } else if (effect->converted.empty() && effect->kept > 0) {
        showNotice("None of these tensors is converted. Kept: " + sentence(effect->reasons), "See What Applies",
                   [this] { document().reveal(PageId::Schemes); });
    } else {
        facts << textOf("{} converted, {} kept", countOf(effect->converted.size(), "tensor"),
                        formatWhole(effect->kept));
    }
    if (!effect->along.empty()) {
        facts << textOf("also converts {} that the runtime fuses with {}", countOf(effect->along.size(), "tensor"),
                        effect->listed.size() == 1 ? "it" : "them");
    }
    facts.removeAll(QString());
    setHeading(scopeName(), facts.join(" · "));
    pair_->setSizes(effect->bytesBefore, effect->bytesAfter);
    fillTable(effect, {});
}

void PreviewPage::showErrors(const std::shared_ptr<const Effect>& effect, Preview preview) {
    fillTable(effect, std::move(preview.each));
    pair_->setPreview(std::move(preview));
    if (document().selection().tensors.size() == 1) {
        const std::size_t i = effect->converted.front();
        pair_->setPair(effect->outcome.source->tensors[i], *effect->outcome.after[i]);
    }
}

void PreviewPage::fillTable(const std::shared_ptr<const Effect>& effect, std::vector<Difference> differences) {
    table_->setItems(effect->listed, [effect, differences = std::move(differences)](std::size_t i, int column) -> Cell {
        const Outcome& outcome = effect->outcome;
        switch (column) {
        case 0:
            return {outcome.source->tensors[i].name};
        case 1:
            return {typeAfter(outcome, i)};
        case 4:
            return {outcome.decisions[i].remark()};
        default:
            if (differences.empty() || !outcome.isConverted(i)) {
                return {};
            }
            const auto at = std::ranges::lower_bound(effect->converted, i) - effect->converted.begin();
            const Difference& difference = differences[static_cast<std::size_t>(at)];
            return column == 2 ? decibelCell(difference.sqnrDb()) : numberCell(difference.maxAbsError);
        }
    });
}

} // namespace ingot::ui
