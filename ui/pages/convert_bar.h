#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

namespace ingot::ui {

class ConversionEditor;

/// Where a conversion is picked, for a runtime, and applied to the plan.
class ConvertBar : public QWidget {
public:
    explicit ConvertBar(Document& document);

    void chooseConversion();

private:
    void followPlan();
    void followDraft();

    Document& document_;
    const Target* offered_ = nullptr;
    QComboBox* target_;
    ConversionEditor* editor_;
    QCheckBox* option_;
    const TargetOption* switch_ = nullptr; ///< The switch that bears on the conversion, if there is one.
    QLabel* hint_;
    QPushButton* applyToSelection_;
    QPushButton* applyToAll_;
};

} // namespace ingot::ui
