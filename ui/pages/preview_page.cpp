#include "ui/pages/preview_page.h"

#include "core/convert/error_meter.h"
#include "core/convert/evaluate.h"
#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/convert/samples.h"
#include "core/convert/tensor_maker.h"
#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/tune.h"
#include "ui/document/text.h"
#include "ui/models/effect.h"
#include "ui/pages/outputs_view.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/table_view.h"

namespace ingot::ui {

namespace {

/// The histograms of more values than this are those of a sample, so that no tensor need be measured again for them.
constexpr std::size_t histogramSamples = 1024;

Preview previewOfSamples(const Conversion& conversion, std::span<const std::size_t> indexes) {
    const std::vector<Sample> samples = samplesOf(conversion, spreadOver(conversion, indexes, histogramSamples));
    std::vector<TensorPair> pairs;
    std::ranges::transform(samples, std::back_inserter(pairs),
                           [](const Sample& sample) { return TensorPair{&sample.before, &sample.after}; });
    return preview(pairs);
}

/// Makes the plan with the draft in it. That takes passes over every name, so it is for a worker to call.
std::function<Plan()> triedPlanOf(const Document& document) {
    return [source = document.catalog->checkpoint, base = document.editor.plan(), draft = document.editor.draft(),
            options = document.editor.options(), selected = document.selector.selected()] {
        Plan plan = base;
        plan.options = options;
        return draft ? withRule(std::move(plan), *draft, *source, selected) : plan;
    };
}

/// Throws Error if the model cannot be tuned.
std::string describeTuning(const CheckpointPtr& model) {
    if (const std::string cause = whyNotRunnable(model); !cause.empty()) {
        fail("Ingot cannot run this model, so it cannot tune it: {}. Choose another fit", cause);
    }
    return fmt::format("shown untuned; Apply tunes it, in about {}", formatDuration(secondsToTune(*model)));
}

} // namespace

PreviewPage::PreviewPage(Document& document)
    : Page(document),
      table_(new TableView("Previewed tensors",
                           {{"Tensor"}, {"SQNR", 7, true}, {"Max error", 9, true, true}, {"Becomes", 26}})),
      pair_(new PairView(document.catalog, table_)), outputs_(new OutputsView) {
    setContent(widgetOf(column({pair_, outputs_})));
    outputs_->hide();
    QPushButton* judge = makeButton("Is It Still Good?", this, [] {});
    judge->setToolTip("Run the model on a text, before and after, and compare what it predicts.");
    judge->setCheckable(true);
    judge->hide();
    addToHeading(judge);
    outputs_->whenRunnable(document.catalog->checkpoint, [judge] { judge->show(); });
    connect(judge, &QPushButton::toggled, this, [this](bool on) {
        pair_->setHidden(on);
        outputs_->setVisible(on);
    });
    offerWayBack();
    refreshOn(document.selector, &Selector::selectionChanged);
    refreshOn(document.editor, &PlanEditor::planChanged);
    // Applying changes both the plan and the draft, and one refresh does for both.
    connect(&document.editor, &PlanEditor::draftChanged, this, [this, &document] {
        if (tried_ != std::pair(document.editor.draft(), document.editor.options())) {
            invalidate();
        }
    });
    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, [this, &document] {
        if (awaitsTuning_ && !document.analysis.awaitsTuning()) {
            invalidate();
        }
    });
    connect(&document.analysis.task(), &Task::runningChanged, this, [this] {
        if (awaitsTuning_) {
            invalidate();
        }
    });
    connect(table_, &TableView::chosen, this, [this, &document](std::size_t tensor) {
        // One that a pass added stands for the tensor that it was made of.
        const std::size_t count = document.checkpoint().tensors.size();
        const std::size_t own = tensor < count ? tensor : prepared_->tensors[tensor].notes().parent.value_or(count);
        if (own < count) {
            document.selector.select({{own}});
        }
    });
}

QString PreviewPage::status() const {
    return document().editor.draft() ? textOf("Trying {}, not yet applied", document().editor.draft()->effect())
                                     : "As planned";
}

void PreviewPage::refresh() {
    tried_ = {document().editor.draft(), document().editor.options()};
    pair_->clear(document().selector.selected().size() != 1);
    table_->clear();
    outputs_->setRun({});
    awaitsTuning_ = !document().editor.draft() && document().analysis.awaitsTuning();
    if (!document().editor.draft() && !touchesTensors(document().editor.plan())) {
        setHeading(scopeName(), {});
        showNotice("Pick a conversion above, and see here what it would do before anything is written.",
                   "Compare All Schemes", [this] { document().reveal(PageId::Schemes); });
        return;
    }
    setHeading(scopeName(), status());
    if (awaitsTuning_ && document().analysis.canStart()) {
        showNotice("Tuning was stopped.", "Start Again", [this] { document().resumeWork(); });
    } else if (awaitsTuning_) {
        showNotice("The model is being run on a text, to tune its weights. The preview follows when that ends.");
    } else if (!document().editor.draft() && !document().analysis.problem().isEmpty()) {
        showNotice(document().analysis.problem());
    } else {
        previewWeights();
        offerOutputs();
    }
}

void PreviewPage::offerOutputs() {
    outputs_->setRun([converter = document().converter, tried = triedPlanOf(document())](std::string_view text) {
        return evaluate(*converter, converter->applyChecked(tried()), text);
    });
    PlanEditor& editor = document().editor;
    if (!editor.draft() && tuned(editor.plan()) != editor.plan()) {
        outputs_->offerTuning([&editor] { editor.editPlan("tuning", [](Plan& plan) { plan = tuned(plan); }); });
    }
}

void PreviewPage::previewWeights() {
    auto work = [this, catalog = document().catalog, converter = document().converter, meter = document().meter,
                 base = document().editor.plan(), draft = document().editor.draft(), tried = triedPlanOf(document()),
                 planned = document().analysis.forecast(),
                 scope = document().selector.scope()](const Task::Post& post) {
        const Checkpoint& source = *converter->source();
        Plan plan = tried();
        // Tuning takes minutes, which no mere preview may cost.
        std::string standIn;
        if (draft && asksToTune(plan)) {
            standIn = describeTuning(converter->prepared(plan));
            plan = untuned(std::move(plan));
        }
        std::optional<Conversion> withoutDraft;
        if (draft && draft->scheme && scope.size() < source.tensors.size()) {
            withoutDraft = converter->decideUnchecked(base);
        }
        const std::vector<std::size_t> checked = withOffspring(source, *converter->prepared(plan), scope);
        const bool isPlanned = planned && planned->isExact && planned->conversion.plan == plan;
        const auto effect = makeLarge<Effect>(
            isPlanned ? planned : makeLarge<Forecast>(converter->decideChecked(plan, std::span(checked))), scope,
            withoutDraft ? &*withoutDraft : nullptr, catalog->tree);
        effect->standIn = standIn;
        post([this, effect] { showEffect(effect); });
        if (!effect->changed.empty() && effect->refusal.empty()) {
            measure(effect, *meter, post);
        }
    };
    task().stream("Previewing", std::move(work));
}

void PreviewPage::showEffect(const std::shared_ptr<const Effect>& effect) {
    if (!effect->refusal.empty()) {
        showNotice("This could not be exported, so there is nothing to preview.\n" + sentence(effect->refusal));
        return;
    }
    QStringList facts{status()};
    if (effect->listed.size() == 1) {
        facts << describeOne(*effect);
    } else if (effect->changed.empty() && effect->kept > 0) {
        showNotice("Nothing here would be converted: " + sentence(effect->reasons), "See What Applies",
                   [this] { document().reveal(PageId::Schemes); });
    } else {
        if (effect->converted > 0 || effect->changed.empty()) {
            facts << textOf("{} converted{}", countOf(effect->converted, "tensor"),
                            effect->kept > 0 ? ", " + formatWhole(effect->kept) + " kept" : "");
        }
        if (const std::size_t adjusted = effect->changed.size() - effect->converted; adjusted > 0) {
            facts << textOf("{} {}", countOf(adjusted, "tensor"),
                            effect->forecast->conversion.plan.merges.empty() ? "adjusted" : "merged");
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

QString PreviewPage::describeOne(const Effect& effect) {
    const std::size_t index = effect.listed.front();
    const Conversion& conversion = effect.forecast->conversion;
    const std::string& kept = conversion.decisions[index].kept;
    if (conversion.decisions[index].action == Decision::Action::Drop) {
        const std::string& cause = conversion.source->tensors[index].notes().leftOut;
        showNotice(cause.empty() ? "The plan drops this tensor." : "The export has no such tensor: " + sentence(cause));
    } else if (!conversion.isChanged(index)) {
        showNotice(kept.empty() ? "This tensor stays as it is." : "This tensor is kept as it is: " + sentence(kept));
    } else {
        return textOf("{}{}", conversion.isConverted(index) ? conversion.before(index).typeLabel() + " → " : "",
                      effect.fateOf(index));
    }
    return {};
}

void PreviewPage::measure(const std::shared_ptr<const Effect>& effect, ErrorMeter& meter, const Task::Post& post) {
    const Conversion& conversion = effect->forecast->conversion;
    const std::vector<std::size_t>& changed = effect->changed;
    if (changed.size() == 1 ||
        (changed.size() <= histogramSamples && effect->values <= histogramSamples * sampleSize)) {
        post([this, effect, measured = meter.preview(conversion, changed),
              after = TensorMaker(conversion).make(changed.front())] {
            fillTable(effect, measured.each);
            pair_->setPreview(measured);
            if (effect->listed.size() == 1) {
                pair_->setPair(effect->forecast->conversion.before(effect->changed.front()), after);
            }
        });
        return;
    }
    post([this, sampled = previewOfSamples(conversion, changed)] {
        pair_->setFigures(sampled.total, true);
        pair_->setHistograms(sampled, true);
    });
    std::vector<Difference> errors;
    std::ranges::transform(meter.measure(conversion, changed), std::back_inserter(errors), &Reading::error);
    post([this, effect, total = sumOf(errors), errors] {
        pair_->setFigures(total);
        fillTable(effect, errors);
    });
}

void PreviewPage::fillTable(const std::shared_ptr<const Effect>& effect, std::vector<Difference> differences) {
    prepared_ = effect->forecast->conversion.source;
    table_->setItems(effect->listed,
                     [catalog = document().catalog, effect, differences = std::move(differences)](std::size_t i,
                                                                                                  int column) -> Cell {
                         const Conversion& conversion = effect->forecast->conversion;
                         switch (column) {
                         case 0:
                             return {i < catalog->listed().size() ? catalog->nameOf(i)
                                                                  : conversion.source->tensors[i].name};
                         case 3:
                             return {effect->fateOf(i)};
                         default:
                             if (differences.empty() || !conversion.isChanged(i)) {
                                 return {};
                             }
                             const auto at = std::ranges::lower_bound(effect->changed, i) - effect->changed.begin();
                             const Difference& difference = differences[static_cast<std::size_t>(at)];
                             return column == 1 ? decibelCell(difference.sqnrDb()) : numberCell(difference.maxAbsError);
                         }
                     });
}

} // namespace ingot::ui
