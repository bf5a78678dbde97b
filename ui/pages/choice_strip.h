#pragma once

#include "core/convert/choices.h"
#include "ui/document/document.h"

#include <QWidget>

class QBoxLayout;
class QLabel;

namespace ingot::ui {

class Card;

/// The runtime's named choices for the whole model. A click makes one the plan's conversion.
class ChoiceStrip : public QWidget {
public:
    explicit ChoiceStrip(Document& document);

private:
    void followPlan();
    void showChoices(std::vector<Choice> choices);
    void markChosen();
    void choose(const Choice& choice);

    Document& document_;
    std::optional<Plan> base_; ///< What the choices were worked out for.
    std::vector<Choice> choices_;
    std::vector<Card*> cards_;
    Card* fit_;
    Card* forComfyUi_; ///< For an image model that is still under another runtime.
    QLabel* none_;
    QBoxLayout* row_;
    Task task_{this};
};

} // namespace ingot::ui
