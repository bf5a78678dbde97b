#include "ui/pages/choice_strip.h"

#include "core/convert/plan_edits.h"
#include "core/targets/comfyui.h"
#include "ui/document/text.h"
#include "ui/widgets/card.h"
#include "ui/widgets/controls.h"

#include <QTimer>

namespace ingot::ui {
namespace {

constexpr int firstDelayMs = 100; // Lets the first paint have the processors.

QString tipOf(const Choice& choice, const Target& target) {
    const std::string_view advice = choice.rule.scheme ? target.adviceOn(*choice.rule.scheme) : "";
    return textOf("Convert the whole model to {}. Judged from a sample, the weights' error is {}.",
                  choice.rule.effect(), formatError(choice.sqnrDb)) +
           (advice.empty() ? QString() : "\n" + textOf(advice));
}

} // namespace

ChoiceStrip::ChoiceStrip(Document& document)
    : document_(document), fit_(new Card("Fit to a size…", "with the best mix")),
      forComfyUi_(new Card("For ComfyUI", "see the choices for this image model")), none_(makeLine(Tone::Muted)),
      row_(row({forComfyUi_, none_, fit_}, {}, 6)) {
    setLayout(row_);
    none_->setText("No named choice makes this model smaller for this runtime.");
    none_->hide();
    forComfyUi_->hide();
    connect(forComfyUi_, &Card::clicked, this, [this] { document_.editor.setTarget(comfyUiTarget()); });
    fit_->hide();
    QSizePolicy policy = fit_->sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    fit_->setSizePolicy(policy);
    connect(fit_, &Card::clicked, this, [this] { document_.reveal(PageId::Budget); });
    connect(&document.editor, &PlanEditor::planChanged, this, &ChoiceStrip::followPlan);
    connect(&document.editor, &PlanEditor::draftChanged, this, &ChoiceStrip::markChosen);
    QTimer::singleShot(firstDelayMs, this, &ChoiceStrip::followPlan);
}

void ChoiceStrip::followPlan() {
    const Plan base = withoutConversions(document_.editor.plan());
    if (const std::optional<Plan> was = std::exchange(base_, base); was != base) {
        if (was && was->target != base.target) {
            showChoices({});
        }
        none_->hide();
        forComfyUi_->setVisible(document_.catalog->identity.isDenoiser &&
                                !document_.editor.target().name().starts_with(comfyUiTarget().name()));
        task_.run(
            {}, [converter = document_.converter, base] { return namedChoices(*converter, base); },
            [this](std::vector<Choice> choices) {
                none_->setVisible(choices.empty() && forComfyUi_->isHidden());
                showChoices(std::move(choices));
            });
    }
    markChosen();
}

/// The cards are kept, so that one with the focus does not lose it.
void ChoiceStrip::showChoices(std::vector<Choice> choices) {
    choices_ = std::move(choices);
    while (cards_.size() < choices_.size()) {
        Card* card = cards_.emplace_back(new Card);
        card->setCheckable(true);
        row_->insertWidget(row_->indexOf(forComfyUi_), card);
        setTabOrder(fit_->previousInFocusChain(), card);
        connect(card, &Card::clicked, this, [this, at = cards_.size() - 1] { choose(choices_[at]); });
    }
    for (std::size_t at = 0; at < cards_.size(); ++at) {
        cards_[at]->setVisible(at < choices_.size());
        if (at < choices_.size()) {
            const Choice& choice = choices_[at];
            const Rule main = choice.rule.scheme ? Rule{.scheme = choice.rule.scheme} : choice.rule;
            cards_[at]->setContent(
                textOf(choice.title),
                textOf("{} · {} · {} error", main.effect(), formatBytes(choice.bytes), formatLoss(choice.sqnrDb, 1)),
                choice.isRecommended ? "recommended" : "");
            cards_[at]->setToolTip(tipOf(choice, document_.editor.target()));
        }
    }
    fit_->setHidden(choices_.empty());
    markChosen();
}

void ChoiceStrip::markChosen() {
    std::vector<Rule> conversions = document_.editor.plan().rules;
    std::erase_if(conversions, [](const Rule& rule) { return rule.action != Rule::Action::Convert; });
    for (std::size_t at = 0; at < choices_.size(); ++at) {
        cards_[at]->setChecked(!document_.editor.draft() && conversions == std::vector{choices_[at].rule});
    }
}

void ChoiceStrip::choose(const Choice& choice) {
    const Rule rule = choice.rule;
    document_.editor.setDraft(std::nullopt);
    document_.selector.select({});
    document_.editor.editPlan(textOf(rule.effect()), [&](Plan& plan) {
        plan = withoutConversions(std::move(plan));
        addRule(plan, rule);
    });
    markChosen();
    document_.reveal(PageId::Preview);
}

} // namespace ingot::ui
