#include "ui/pages/convert_bar.h"

#include "core/targets/target.h"
#include "ui/document/text.h"
#include "ui/pages/choice_strip.h"
#include "ui/pages/option_row.h"
#include "ui/widgets/conversion_editor.h"

namespace ingot::ui {
namespace {

/// The choice among a training checkpoint's sets of weights; hidden if there is none to make.
QWidget* makeWeightsChoice(Document& document) {
    const std::vector<std::string>& names = document.catalog->weightChoices;
    QComboBox* choice = makeChoice("Weights");
    choice->setToolTip("Which of this file's sets of weights to export. With all, tied weights are copied too.");
    choice->setMaximumWidth(choice->fontMetrics().horizontalAdvance('0') * 24);
    for (const std::string& name : names) {
        choice->addItem(name.empty() ? "the model" : textOf(name));
    }
    QObject::connect(choice, &QComboBox::activated, &document, [&document, &names](int index) {
        document.editor.editPlan("choice of weights", [&](Plan& plan) {
            plan.weights = index == 0 ? "" : names[static_cast<std::size_t>(index)];
        });
    });
    QObject::connect(&document.editor, &PlanEditor::planChanged, choice, [choice, &document, &names] {
        const std::string& chosen = document.editor.plan().weights;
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
    std::vector<Rule> rules = document.editor.plan().rules;
    if (document.editor.draft()) {
        rules = {*document.editor.draft()};
    }
    if (rules.empty()) {
        return "Nothing is written until you export.";
    }
    const auto rule = std::ranges::find_if(rules, [](const Rule& each) { return each.scheme.has_value(); });
    return rule == rules.end() ? QString() : textOf(document.editor.target().adviceOn(*rule->scheme));
}

} // namespace

ConvertBar::ConvertBar(Document& document)
    : document_(document), target_(makeChoice("Runtime")), editor_(new ConversionEditor),
      hint_(makeLine(Tone::Muted, Qt::ElideRight)),
      applyToSelection_(makeButton({}, this, [this] { document_.editor.applyDraft(document_.selector.selected()); })),
      applyToAll_(makeButton("Apply to A&ll", this, [this] { document_.editor.applyDraft({}); })) {
    for (const Target* target : document.catalog->targets) {
        target_->addItem(textOf(target->title()), textOf(target->name()));
    }
    target_->setToolTip("The runtime that must load the export. It decides the schemes, and which tensors are safe.");
    applyToSelection_->setObjectName("Apply to selection");
    applyToSelection_->setDefault(true);
    setLayout(column({row({makeCaption("&Runtime", target_), target_, new ChoiceStrip(document), Stretch{}}, {}, 10),
                      row({makeWeightsChoice(document), editor_, new OptionRow(document), Grow{hint_},
                           applyToSelection_, applyToAll_},
                          {}, 10)},
                     {14, 0, 14, 8}, 6));
    followPlan();

    connect(&document.editor, &PlanEditor::planChanged, this, &ConvertBar::followPlan);
    connect(&document.editor, &PlanEditor::draftChanged, this, &ConvertBar::followDraft);
    connect(&document.selector, &Selector::selectionChanged, this, &ConvertBar::followDraft);
    connect(editor_, &ConversionEditor::edited, this, [this] {
        document_.editor.setDraft(editor_->conversion());
        if (document_.editor.draft()) {
            document_.reveal(PageId::Preview);
        }
    });
    connect(target_, &QComboBox::activated, this, [this](int index) {
        document_.editor.setTarget(*document_.catalog->targets[static_cast<std::size_t>(index)]);
    });
}

void ConvertBar::chooseConversion() {
    editor_->openList();
}

void ConvertBar::followPlan() {
    if (const Target* target = &document_.editor.target(); std::exchange(offered_, target) != target) {
        target_->setCurrentIndex(target_->findData(textOf(target->name())));
        editor_->offer(target->schemes());
    }
    followDraft();
}

void ConvertBar::followDraft() {
    const std::optional<Rule>& draft = document_.editor.draft();
    editor_->setConversion(draft);

    const std::size_t selected = document_.selector.selected().size();
    applyToSelection_->setText(textOf("&Apply to {} Selected", formatWhole(selected)));
    applyToSelection_->setVisible(draft && selected > 0);
    applyToAll_->setVisible(draft.has_value());
    applyToAll_->setDefault(selected == 0);
    hint_->setText(hintFor(document_));
}

} // namespace ingot::ui
