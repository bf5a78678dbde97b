#include "ui/pages/choice_strip.h"

#include "ui/document/text.h"
#include "ui/widgets/card.h"
#include "ui/widgets/controls.h"

#include <QTimer>

#include <cmath>

namespace ingot::ui {
namespace {

constexpr int firstDelayMs = 100; // Lets the first paint have the processors.

QString tipOf(const Choice& choice, const Target& target) {
    const std::string_view advice = choice.rule.scheme ? target.adviceOn(*choice.rule.scheme) : "";
    const double percent = 100 * std::pow(10, -choice.sqnrDb / 20);
    return textOf("Convert the whole model to {}. Its converted weights change by about {:.2g}%, judged from a sample.",
                  choice.rule.effect(), percent) +
           (advice.empty() ? QString() : "\n" + textOf(advice));
}

} // namespace

ChoiceStrip::ChoiceStrip(Document& document)
    : document_(document), fit_(new Card("Fit to a size…", "the best mix that fits")), row_(row({fit_}, {}, 8)) {
    setLayout(row_);
    fit_->hide();
    QSizePolicy policy = fit_->sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    fit_->setSizePolicy(policy);
    connect(fit_, &Card::clicked, this, [this] { document_.reveal(PageId::Budget); });
    connect(&document, &Document::planChanged, this, &ChoiceStrip::followPlan);
    connect(&document, &Document::draftChanged, this, &ChoiceStrip::markChosen);
    QTimer::singleShot(firstDelayMs, this, &ChoiceStrip::followPlan);
}

void ChoiceStrip::followPlan() {
    const Plan base = withoutConversions(document_.plan());
    if (const std::optional<Plan> was = std::exchange(base_, base); was != base) {
        if (was && was->target != base.target) {
            showChoices({});
        }
        task_.run(
            {}, [converter = document_.converter(), base] { return namedChoices(*converter, base); },
            [this](std::vector<Choice> choices) { showChoices(std::move(choices)); });
    }
    markChosen();
}

/// The cards are kept, so that one with the focus does not lose it.
void ChoiceStrip::showChoices(std::vector<Choice> choices) {
    choices_ = std::move(choices);
    while (cards_.size() < choices_.size()) {
        Card* card = cards_.emplace_back(new Card);
        card->setCheckable(true);
        row_->insertWidget(row_->count() - 1, card);
        setTabOrder(fit_->previousInFocusChain(), card);
        connect(card, &Card::clicked, this, [this, at = cards_.size() - 1] { choose(choices_[at]); });
    }
    for (std::size_t at = 0; at < cards_.size(); ++at) {
        cards_[at]->setVisible(at < choices_.size());
        if (at < choices_.size()) {
            const Choice& choice = choices_[at];
            const std::string error = std::isinf(choice.sqnrDb) ? "exact" : fmt::format("{:.0f} dB", choice.sqnrDb);
            cards_[at]->setContent(textOf(choice.title),
                                   textOf("{} · {} · {}", choice.rule.effect(), formatBytes(choice.bytes), error),
                                   choice.isRecommended ? "recommended" : "");
            cards_[at]->setToolTip(tipOf(choice, document_.target()));
        }
    }
    fit_->setHidden(choices_.empty());
    markChosen();
}

void ChoiceStrip::markChosen() {
    std::vector<Rule> conversions = document_.plan().rules;
    std::erase_if(conversions, [](const Rule& rule) { return rule.action != Rule::Action::Convert; });
    for (std::size_t at = 0; at < choices_.size(); ++at) {
        cards_[at]->setChecked(!document_.draft() && conversions == std::vector{choices_[at].rule});
    }
}

void ChoiceStrip::choose(const Choice& choice) {
    const Rule rule = choice.rule;
    document_.setDraft(std::nullopt);
    document_.select({});
    document_.editPlan(textOf(rule.effect()), [&](Plan& plan) {
        plan = withoutConversions(std::move(plan));
        addRule(plan, rule);
    });
    markChosen();
    document_.reveal(PageId::Preview);
}

} // namespace ingot::ui
