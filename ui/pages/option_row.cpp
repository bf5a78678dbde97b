#include "ui/pages/option_row.h"

#include "ui/dialogs/files.h"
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
    connect(&document, &Document::planChanged, this, &OptionRow::follow);
    connect(&document, &Document::draftChanged, this, &OptionRow::follow);
}

void OptionRow::follow() {
    if (std::exchange(target_, &document_.target()) != &document_.target()) {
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
        } else if (&*std::ranges::find(target_->options(), option.name, &TargetOption::name) == &option) {
            option.takesFile ? addFile(option) : addSwitch(option);
        }
    }
}

std::vector<Rule> OptionRow::rulesFor(const TargetOption& option) const {
    std::vector<Rule> rules = document_.plan().rules;
    if (document_.draft()) {
        rules.push_back(*document_.draft());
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
        document_.setOption(option, on ? std::optional<std::string>("") : std::nullopt);
    };
    connect(box, &QCheckBox::clicked, this, set);
    connect(aim, &QComboBox::activated, this, [set](int index) { set(index == 1); });
    followers_.emplace_back([this, &option, box, aim] {
        const std::vector<Rule> rules = rulesFor(option);
        box->setVisible(!rules.empty() && !isAim(option, rules));
        aim->setVisible(isAim(option, rules));
        box->setChecked(document_.options().contains(option.name));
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
        // It says what is exported, so it goes into the plan at once, and does not wait with a draft.
        const std::optional<Rule> draft = document_.draft();
        document_.setDraft(std::nullopt);
        document_.setOption(option,
                            index == 0 ? std::nullopt : std::optional(choices[static_cast<std::size_t>(index)].first));
        document_.setDraft(draft);
    });
    followers_.emplace_back([this, &option, box] {
        const auto chosen = document_.options().find(option.name);
        box->setCurrentIndex(chosen == document_.options().end() ? 0 : box->findData(textOf(chosen->second)));
    });
}

void OptionRow::addFile(const TargetOption& option) {
    const QString title = textOf(option.title);
    QPushButton* button = makeButton({}, this, [this, &option, title] {
        if (document_.options().contains(option.name)) {
            document_.setOption(option, std::nullopt);
        } else if (const QString path = askForFile(this, title, "All files (*)"); !path.isEmpty()) {
            document_.setOption(option, toPath(path).string());
        }
    });
    button->setAccessibleName(title);
    layout()->addWidget(button);
    followers_.emplace_back([this, &option, button, title] {
        const auto chosen = document_.options().find(option.name);
        const bool isSet = chosen != document_.options().end();
        const QString name = isSet ? textOf(fs::path(chosen->second).filename().string()) : QString();
        const int room = fontMetrics().horizontalAdvance(title);
        button->setText(isSet ? fontMetrics().elidedText(name, Qt::ElideMiddle, room).replace('&', "&&") + "  ×"
                              : title + "…");
        button->setToolTip(isSet ? plainTip(title + ": " + name + ". Click to do without it.") : sentence(option.help));
        button->setHidden(rulesFor(option).empty());
    });
}

} // namespace ingot::ui
