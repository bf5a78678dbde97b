#pragma once

#include "core/convert/budget.h"
#include "ui/charts/axis.h"
#include "ui/pages/page.h"

class QLineEdit;
class QSlider;

namespace ingot::ui {

class TypeChart;
class XyChart;

/// Fit to size: the curve of size against error, and the plan for the point that the user picks on it.
class BudgetPage : public Page {
public:
    explicit BudgetPage(Document& document);

    /// Makes the mix on show the plan, unless the user only came to look.
    void prepareExport(const std::function<void()>& proceed) override;

private:
    void refresh() override;
    [[nodiscard]] Plan basePlan() const;
    void showCurve(const BudgetCurve& curve);
    /// Of the curve's points, one in so many is drawn.
    [[nodiscard]] std::size_t stride() const;
    [[nodiscard]] std::string errorAt(std::size_t point) const;
    [[nodiscard]] Range sizeRange() const;
    /// The last point of the curve that is no larger, or else the first.
    [[nodiscard]] std::size_t pointWithin(std::uint64_t bytes) const;
    void pick(std::uint64_t bytes);
    void readSize();
    void fit(std::uint64_t bytes);
    void clearFit();
    void showFit(const Forecast& forecast);

    std::optional<BudgetCurve> curve_;
    Plan base_;
    std::optional<Plan> fitted_;
    std::optional<Plan> applied_;
    std::optional<std::uint64_t> budget_;
    std::uint64_t suggested_ = 0;
    std::function<void()> waitingExport_;
    QComboBox* rest_;
    QCheckBox* tuned_;
    Task tuningTask_{this};
    XyChart* chart_;
    QSlider* slider_;
    QLineEdit* size_;
    QLabel* result_;
    QPushButton* apply_;
    TypeChart* mix_;
    Task fitTask_{this};
};

} // namespace ingot::ui
