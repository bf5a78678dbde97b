#pragma once

#include "ui/document/document.h"

#include <QWidget>

namespace ingot::ui {

/// Whether the option has these rules compute in a scheme's integers, which trades accuracy for speed.
bool isAim(const TargetOption& option, std::span<const Rule> rules);

/// The options that only the plan's runtime has. Each shows while it bears on the draft or on a rule.
class OptionRow : public QWidget {
public:
    explicit OptionRow(Document& document);

private:
    void rebuild();
    void follow();
    void addSwitch(const TargetOption& option);
    void addFile(const TargetOption& option);
    void addChoice(const TargetOption& option);
    /// The draft and the rules that an option bears on.
    [[nodiscard]] std::vector<Rule> rulesFor(const TargetOption& option) const;

    Document& document_;
    const Target* target_ = nullptr;
    std::vector<std::function<void()>> followers_; ///< Each brings one option's controls up to date.
};

} // namespace ingot::ui
