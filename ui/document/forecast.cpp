#include "ui/document/forecast.h"

#include "core/io/error.h"

#include <algorithm>

namespace ingot::ui {

Forecast::Forecast(Outcome resolved)
    : outcome(std::move(resolved)), isExact(outcome.isChecked()), totals(totalsByType(*outcome.result)),
      converted(outcome.convertedCount()) {
    for (std::size_t i = 0; i < outcome.after.size(); ++i) {
        types.push_back(typeAfter(outcome, i));
        sizes.push_back(outcome.after[i] ? outcome.after[i]->storedSize() : 0);
        if (const std::optional<std::uint32_t> parent = outcome.source->tensors[i].notes().parent;
            parent && *parent < i) {
            sizes[*parent] += sizes.back();
        }
        dropped += outcome.after[i] ? 0 : 1;
        kept += outcome.decisions[i].kept.empty() ? 0 : 1;
    }
    try {
        size = outcome.layOut({}).modelSize();
    } catch (const Error& error) {
        refusal = error.what();
    }
}

std::string typeAfter(const Outcome& outcome, std::size_t index) {
    return outcome.after[index] ? outcome.after[index]->typeLabel() : "dropped";
}

std::string whyIdle(const Converter& converter, const Plan& base, const Plan& plan, const Rule& rule,
                    std::span<const std::size_t> tensors) try {
    if (rule.action != Rule::Action::Convert) {
        return {};
    }
    const Outcome outcome = converter.applyUnchecked(plan);
    std::vector<Decision> decisions = tensors.empty() ? outcome.decisions : std::vector<Decision>();
    for (const std::size_t i : withOffspring(*outcome.original, *outcome.source, tensors)) {
        decisions.push_back(outcome.decisions[i]);
    }
    if (std::ranges::any_of(decisions, [&](const Decision& decision) {
            return decision.action == Decision::Action::Quantize ||
                   (rule.cast && decision.action == Decision::Action::Cast);
        })) {
        return {};
    }
    if (const std::string reasons = summarizeReasons(decisions); !reasons.empty()) {
        return fmt::format("{} was not applied, as it would convert nothing. Kept: {}", rule.effect(),
                           decisions.size() == 1 ? decisions.front().kept : reasons);
    }
    // A cast to the type that a tensor has takes it out of an earlier conversion.
    if (converter.applyUnchecked(base).convertedCount() != outcome.convertedCount()) {
        return {};
    }
    return fmt::format("{} was not applied, as it would change nothing", rule.effect());
} catch (const Error&) {
    return {}; // It is the plan's problem, and is shown as that.
}

std::vector<std::size_t> withOffspring(const Checkpoint& original, const Checkpoint& prepared,
                                       std::span<const std::size_t> tensors) {
    std::vector<std::size_t> all(tensors.begin(), tensors.end());
    for (std::size_t i = original.tensors.size(); i < prepared.tensors.size(); ++i) {
        const std::optional<std::uint32_t> parent = prepared.tensors[i].notes().parent;
        if (tensors.size() == original.tensors.size() || (parent && std::ranges::binary_search(all, *parent))) {
            all.push_back(i);
        }
    }
    return all;
}

} // namespace ingot::ui
