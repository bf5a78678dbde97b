#pragma once

#include "core/convert/plan.h"
#include "ui/widgets/controls.h"

namespace ingot::ui {

/// The controls for what a rule converts to: a scheme or a cast, and their options.
class ConversionEditor : public QWidget {
    Q_OBJECT

public:
    ConversionEditor();

    void offer(std::vector<Scheme> schemes);
    /// A rule for every tensor; empty if no conversion is chosen.
    [[nodiscard]] std::optional<Rule> conversion() const;
    /// With none, the options stay as they are for the next one.
    void setConversion(const std::optional<Rule>& rule);
    void openList();

Q_SIGNALS:
    /// By the user.
    void edited();

private:
    void fillList();
    void choose(int index);
    void showOptions();

    std::vector<Scheme> schemes_;
    std::optional<Rule> chosen_; ///< Only its scheme or its cast.
    std::vector<Rule> choices_;
    QComboBox* list_;
    QComboBox* fit_;
    QComboBox* rest_;
    QCheckBox* clamp_;
    QWidget* schemeOptions_;
};

/// The choice of a cast for the floats that a scheme leaves over.
QComboBox* makeRestChoice();
std::optional<DType> chosenRest(const QComboBox& choice);

} // namespace ingot::ui
