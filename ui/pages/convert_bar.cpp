#include "ui/pages/convert_bar.h"

#include "core/targets/registry.h"
#include "ui/document/text.h"
#include "ui/pages/choice_strip.h"
#include "ui/pages/option_row.h"
#include "ui/widgets/conversion_editor.h"

namespace ingot::ui {
namespace {

/// The old runtime's options and files go, and so do the rules of schemes that the new one lacks.
void changeRuntime(Plan& plan, const std::string& name, const Checkpoint& checkpoint) {
    plan.target = name;
    plan.options.clear();
    plan.leaveOut.clear();
    plan.takeAlong.clear();
    const std::vector<Scheme> offered = targetOf(plan, checkpoint).schemes();
    std::erase_if(plan.rules, [&](const Rule& rule) {
        return rule.scheme && std::ranges::count(offered, rule.scheme->family, &Scheme::family) == 0;
    });
}

/// The choice among a training checkpoint's sets of weights; hidden if there is none to make.
QWidget* makeWeightsChoice(Document& document) {
    const std::vector<std::string>& names = document.catalog()->weightChoices;
    QComboBox* choice = makeChoice("Weights");
    choice->setToolTip("Which of this training checkpoint's sets of weights to export.");
    choice->setMaximumWidth(choice->fontMetrics().horizontalAdvance('0') * 24);
    for (const std::string& name : names) {
        choice->addItem(name.empty() ? "the model" : textOf(name));
    }
    QObject::connect(choice, &QComboBox::activated, &document, [&document, &names](int index) {
        document.editPlan("choice of weights",
                          [&](Plan& plan) { plan.weights = index == 0 ? "" : names[static_cast<std::size_t>(index)]; });
    });
    QObject::connect(&document, &Document::planChanged, choice, [choice, &document, &names] {
        const std::string& chosen = document.plan().weights;
        choice->setCurrentIndex(chosen.empty() ? 0
                                               : static_cast<int>(std::ranges::find(names, chosen) - names.begin()));
    });
    QWidget* both = widgetOf(row({makeCaption("&Weights", choice), choice}));
    if (names.empty()) {
        both->hide();
    }
    return both;
}

/// What the scheme in hand calls for, if its runtime has something to say.
QString hintFor(const Document& document) {
    std::vector<Rule> rules = document.plan().rules;
    if (document.draft()) {
        rules = {*document.draft()};
    }
    if (rules.empty()) {
        return "Nothing is written until you export.";
    }
    const auto rule = std::ranges::find_if(rules, [](const Rule& each) { return each.scheme.has_value(); });
    return rule == rules.end() ? QString() : textOf(document.target().adviceOn(*rule->scheme));
}

} // namespace

ConvertBar::ConvertBar(Document& document)
    : document_(document), target_(makeChoice("Runtime")), editor_(new ConversionEditor), hint_(makeLine(Tone::Muted)),
      applyToSelection_(makeButton({}, this, [this] { document_.applyDraft(document_.selection().tensors); })),
      applyToAll_(makeButton("Apply to A&ll", this, [this] { document_.applyDraft({}); })) {
    for (const Target* target : allTargets()) {
        if (target->takes(document.checkpoint())) {
            target_->addItem(textOf(target->title()), textOf(target->name()));
        }
    }
    target_->setToolTip("The runtime that must load the export. It decides the schemes, and which tensors are safe.");
    applyToSelection_->setObjectName("Apply to selection");
    setLayout(column({row({makeCaption("&Runtime", target_), target_, new ChoiceStrip(document), Stretch{}}, {}, 10),
                      row({makeWeightsChoice(document), editor_, new OptionRow(document), Grow{hint_},
                           applyToSelection_, applyToAll_},
                          {}, 10)},
                     {14, 0, 14, 8}, 6));
    followPlan();

    connect(&document, &Document::planChanged, this, &ConvertBar::followPlan);
    connect(&document, &Document::draftChanged, this, &ConvertBar::followDraft);
    connect(&document, &Document::selectionChanged, this, &ConvertBar::followDraft);
    connect(editor_, &ConversionEditor::edited, this, [this] {
        document_.setDraft(editor_->conversion());
        if (document_.draft()) {
            document_.reveal(PageId::Preview);
        }
    });
    connect(target_, &QComboBox::activated, this, [this] {
        if (const std::string name = target_->currentData().toString().toStdString();
            name != document_.target().name()) {
            document_.setDraft(std::nullopt);
            document_.editPlan("runtime", [&](Plan& plan) { changeRuntime(plan, name, document_.checkpoint()); });
        }
    });
}

void ConvertBar::chooseConversion() {
    editor_->openList();
}

void ConvertBar::followPlan() {
    if (const Target* target = &document_.target(); std::exchange(offered_, target) != target) {
        target_->setCurrentIndex(target_->findData(textOf(target->name())));
        editor_->offer(target->schemes());
    }
    followDraft();
}

void ConvertBar::followDraft() {
    const std::optional<Rule>& draft = document_.draft();
    editor_->setConversion(draft);

    const std::size_t selected = document_.selection().tensors.size();
    applyToSelection_->setText(selected == 0 ? "&Apply to Selection"
                                             : textOf("&Apply to {} Selected", formatWhole(selected)));
    applyToSelection_->setEnabled(draft && selected > 0);
    applyToSelection_->setDefault(selected > 0);
    applyToAll_->setEnabled(draft.has_value());
    applyToAll_->setDefault(selected == 0);
    hint_->setText(hintFor(document_));
    hint_->setToolTip(hint_->text());
}

} // namespace ingot::ui
