#include "ui/pages/option_row.h"

#include "core/convert/plan_edits.h"
#include "ui/dialogs/files.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"

namespace ingot::ui {

bool isAim(const TargetOption& option, std::span<const Rule> rules) {
    return option.name == "compute" && std::ranges::any_of(rules, [&](const Rule& rule) {
               return rule.scheme && option.suits(std::nullopt, rule.scheme);
           });
}

OptionRow::OptionRow(Document& document) : document_(document) {
    setLayout(row({}));
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    follow();
    connect(&document.editor, &PlanEditor::planChanged, this, &OptionRow::follow);
    connect(&document.editor, &PlanEditor::draftChanged, this, &OptionRow::follow);
}

void OptionRow::follow() {
    if (std::exchange(target_, &document_.editor.target()) != &document_.editor.target()) {
        rebuild();
    }
    for (const std::function<void()>& follower : followers_) {
        follower();
    }
}

void OptionRow::rebuild() {
    followers_.clear();
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    for (const TargetOption& option : target_->options()) {
        if (option.choices) {
            addChoice(option);
        } else {
            option.takesFile ? addFile(option) : addSwitch(option);
        }
    }
}

std::vector<Rule> OptionRow::rulesFor(const TargetOption& option) const {
    std::vector<Rule> rules = document_.editor.plan().rules;
    if (document_.editor.draft()) {
        rules.push_back(*document_.editor.draft());
    }
    std::erase_if(rules, [&](const Rule& rule) {
        return rule.action != Rule::Action::Convert || !suitsAnyRule(option, {&rule, 1});
    });
    return rules;
}

void OptionRow::addSwitch(const TargetOption& option) {
    QCheckBox* box = makeCheckBox(textOf(option.title), sentence(option.help));
    QComboBox* aim = makeChoice("Aim", {"Most accurate", "Fastest"});
    aim->setToolTip("Most accurate rounds only the weights.\n"
                    "Fastest also rounds the activations to 8 bits as the model runs.");
    layout()->addWidget(box);
    layout()->addWidget(aim);
    const auto set = [this, &option](bool on) {
        document_.editor.setOption(option, on ? std::optional<std::string>("") : std::nullopt);
    };
    connect(box, &QCheckBox::clicked, this, set);
    connect(aim, &QComboBox::activated, this, [set](int index) { set(index == 1); });
    followers_.emplace_back([this, &option, box, aim] {
        const std::vector<Rule> rules = rulesFor(option);
        box->setVisible(!rules.empty() && !isAim(option, rules));
        aim->setVisible(isAim(option, rules));
        box->setChecked(document_.editor.options().contains(option.name));
        aim->setCurrentIndex(box->isChecked() ? 1 : 0);
    });
}

void OptionRow::addChoice(const TargetOption& option) {
    const Metadata choices = option.choices(document_.checkpoint());
    if (choices.empty()) {
        return;
    }
    QComboBox* box = makeChoice(textOf(option.title));
    box->setToolTip(sentence(option.help));
    for (const auto& [value, title] : choices) {
        box->addItem(textOf(title), textOf(value));
    }
    layout()->addWidget(makeCaption(textOf(option.title), box));
    layout()->addWidget(box);
    connect(box, &QComboBox::activated, this, [this, &option, choices](int index) {
        document_.editor.setOption(option, index == 0 ? std::nullopt
                                                      : std::optional(choices[static_cast<std::size_t>(index)].first));
    });
    followers_.emplace_back([this, &option, box] {
        const auto chosen = document_.editor.options().find(option.name);
        box->setCurrentIndex(chosen == document_.editor.options().end() ? 0 : box->findData(textOf(chosen->second)));
    });
}

void OptionRow::addFile(const TargetOption& option) {
    const QString title = textOf(option.title);
    QPushButton* button = makeButton({}, this, [this, &option, title] {
        if (document_.editor.options().contains(option.name)) {
            document_.editor.setOption(option, std::nullopt);
        } else if (const QString path = askForFile(this, title, "All files (*)"); !path.isEmpty()) {
            document_.editor.setOption(option, toPath(path).string());
        }
    });
    button->setAccessibleName(title);
    layout()->addWidget(button);
    followers_.emplace_back([this, &option, button, title] {
        const auto chosen = document_.editor.options().find(option.name);
        const bool isSet = chosen != document_.editor.options().end();
        const QString name = isSet ? textOf(fs::path(chosen->second).filename().string()) : QString();
        const int room = fontMetrics().horizontalAdvance(title);
        button->setText(isSet ? withoutMnemonics(fontMetrics().elidedText(name, Qt::ElideMiddle, room)) + "  ×"
                              : title + "…");
        button->setToolTip(isSet ? plainTip(title + ": " + name + ". Click to remove it.") : sentence(option.help));
        button->setHidden(rulesFor(option).empty());
    });
}

} // namespace ingot::ui
