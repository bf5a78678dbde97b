#include "ui/pages/preview_page.h"

#include "core/convert/evaluate.h"
#include "core/convert/prepare.h"
#include "core/convert/samples.h"
#include "core/convert/tensor_maker.h"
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

/// The histograms of more values than this are those of a sample, so that no tensor need be measured again for them.
constexpr std::size_t histogramSamples = 1024;

/// What becomes of a tensor, and whatever else there is to say of it.
std::string fateOf(const Forecast& forecast, std::size_t index) {
    const Decision& decision = forecast.conversion.decisions[index];
    const Notes& notes = forecast.conversion.source->tensors[index].notes();
    if (!notes.leftOut.empty()) {
        return "left out: " + notes.leftOut;
    }
    std::string fate = decision.kept.empty() || forecast.conversion.isConverted(index) ? forecast.types[index] : "";
    const std::string remark = decision.remark();
    for (const std::string& more :
         {remark, remark.find(notes.adjustment) == std::string::npos ? notes.adjustment : ""}) {
        fate += (fate.empty() || more.empty() ? "" : " · ") + more;
    }
    return fate;
}

Preview previewOfSamples(const Conversion& conversion, std::span<const std::size_t> indexes) {
    const std::vector<Sample> samples = samplesOf(conversion, spreadOver(conversion, indexes, histogramSamples));
    std::vector<TensorPair> pairs;
    std::ranges::transform(samples, std::back_inserter(pairs),
                           [](const Sample& sample) { return TensorPair{&sample.before, &sample.after}; });
    return preview(pairs);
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
        fail("Ingot cannot run this model, so it cannot tune it: {}. Choose another fit", cause);
    }
    return fmt::format("shown untuned; Apply tunes it, in about {}", formatDuration(secondsToTune(*model)));
}

} // namespace

/// A forecast, seen from the tensors being previewed.
struct PreviewPage::Effect {
    Effect(ForecastPtr whole, const std::vector<std::size_t>& selected, const Conversion* withoutDraft,
           const NameTree& tree)
        : forecast(std::move(whole)), listed(tree.inOrder(selected)) {
        const Conversion& conversion = forecast->conversion;
        const std::vector<std::size_t> scope = withOffspring(*conversion.original, *conversion.source, selected);
        listed.insert(listed.end(), scope.begin() + std::ssize(selected), scope.end());
        for (std::size_t i = 0; withoutDraft && i < conversion.original->tensors.size(); ++i) {
            const bool changes =
                conversion.isConverted(i) && conversion.decisions[i].scheme != withoutDraft->decisions[i].scheme;
            along += changes && !std::ranges::binary_search(scope, i) ? 1 : 0;
        }
        for (const std::size_t i : selected) {
            bytesBefore += conversion.original->tensors[i].storedSize();
        }
        std::vector<Decision> keptOnes;
        for (const std::size_t i : scope) {
            bytesAfter += forecast->sizes[i];
            converted += conversion.isConverted(i) ? 1 : 0;
            if (!conversion.decisions[i].kept.empty()) {
                keptOnes.push_back(conversion.decisions[i]);
            }
            if (conversion.isChanged(i)) {
                changed.push_back(i);
                values += conversion.before(i).count();
            }
        }
        kept = keptOnes.size();
        reasons = summarizeReasons(keptOnes);
        // Damage is left to the findings, so that the rest can be tried.
        const bool isDamaged =
            std::ranges::count(conversion.original->findings, Severity::Error, &Finding::severity) > 0;
        refusal = changed.empty() || isDamaged ? "" : forecast->refusal;
        std::ranges::stable_partition(listed, [&](std::size_t i) { return conversion.isChanged(i); });
    }

    ForecastPtr forecast;
    std::vector<std::size_t> listed;  ///< The changed ones first.
    std::vector<std::size_t> changed; ///< Ascending.
    std::uint64_t values = 0;         ///< Of those.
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
      pair_(new PairView(document.catalog(), table_)), outputs_(new OutputsView) {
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
                 planned = document().forecast(), scope = document().scope()](const Task::Post& post) {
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
        facts << describeOne(*effect->forecast, effect->listed.front());
    } else if (effect->changed.empty() && effect->kept > 0) {
        showNotice("None of these tensors would be converted. Why each is kept: " + sentence(effect->reasons),
                   "See What Applies", [this] { document().reveal(PageId::Schemes); });
    } else {
        if (effect->converted > 0 || effect->changed.empty()) {
            facts << textOf("{} converted, {} kept", countOf(effect->converted, "tensor"), formatWhole(effect->kept));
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

QString PreviewPage::describeOne(const Forecast& forecast, std::size_t index) {
    const Conversion& conversion = forecast.conversion;
    const std::string& kept = conversion.decisions[index].kept;
    if (conversion.decisions[index].action == Decision::Action::Drop) {
        const std::string& cause = conversion.source->tensors[index].notes().leftOut;
        showNotice(cause.empty() ? "The plan drops this tensor." : "This tensor is left out: " + sentence(cause));
    } else if (!conversion.isChanged(index)) {
        showNotice(kept.empty() ? "This tensor stays as it is." : "This tensor is kept as it is: " + sentence(kept));
    } else {
        return textOf("{}{}", conversion.isConverted(index) ? conversion.before(index).typeLabel() + " → " : "",
                      fateOf(forecast, index));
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
                     [catalog = document().catalog(), effect,
                      differences = std::move(differences)](std::size_t i, int column) -> Cell {
                         const Conversion& conversion = effect->forecast->conversion;
                         switch (column) {
                         case 0:
                             return {i < catalog->listed().size() ? catalog->nameOf(i)
                                                                  : conversion.source->tensors[i].name};
                         case 3:
                             return {fateOf(*effect->forecast, i)};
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
