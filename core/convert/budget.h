#pragma once

#include "core/convert/error_meter.h"

namespace ingot {

/// The plans of least error for each size, among the target's schemes.
class BudgetCurve {
public:
    struct Point {
        std::uint64_t bytes = 0; ///< About the size of the export; planFor() checks the exact one.
        double sqnrDb = 0;       ///< The weighted weight error of the whole model; +Inf for none.
    };

    /// Measures the schemes on the tensors that `scope` selects, with its fit and its cast for what is left over.
    /// The rest of `base` (its target, edits, and rules, which come after and so win) holds in every plan.
    /// The converter must outlive the curve.
    BudgetCurve(const Converter& converter, Plan base, Rule scope = {});

    /// Makes the same curve for someone who is watching: it gives `report` estimates at once, and better ones as it
    /// goes. Sizes are those of exportSizeOf().
    static BudgetCurve refine(const Converter& converter, ErrorMeter& meter, Plan base, Rule scope,
                              const std::function<void(BudgetCurve)>& report);

    /// Whether some of its errors are judged from samples.
    [[nodiscard]] bool isEstimate() const;
    /// False for a curve that only has points: the first sketch of a crowded model, or an estimate of a tuned curve.
    [[nodiscard]] bool hasPlans() const;
    /// Smallest first.
    [[nodiscard]] std::span<const Point> points() const;
    /// The plan of least error whose export takes at most `bytes`. Throws Error, naming the smallest size there is.
    [[nodiscard]] Plan planFor(std::uint64_t bytes, const fs::path& destination = {}) const;

private:
    struct State;
    class Survey;

    explicit BudgetCurve(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    std::shared_ptr<const State> state_;
};

} // namespace ingot
