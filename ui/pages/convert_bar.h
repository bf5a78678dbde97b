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
    QLabel* hint_;
    QPushButton* applyToSelection_;
    QPushButton* applyToAll_;
};

} // namespace ingot::ui
