#include "ui/document/forecast.h"

#include "core/convert/export_size.h"
#include "core/convert/prepare.h"
#include "core/convert/tensor_maker.h"
#include "core/io/error.h"
#include "core/io/job.h"

#include <algorithm>

namespace ingot::ui {

namespace {

/// As totalsByType() would give them for the result.
std::vector<TypeTotal> totalsOf(const Forecast& forecast) {
    std::map<std::string_view, TypeTotal> byLabel;
    for (const Tensor& tensor : forecast.conversion.source->tensors) {
        if (forecast.conversion.decisions[tensor.id].action != Decision::Action::Drop) {
            TypeTotal& total = byLabel[forecast.types[tensor.id]];
            ++total.tensors;
            total.parameters += tensor.notes().aliasOf ? 0 : tensor.count();
            total.bytes += tensor.notes().aliasOf ? 0 : forecast.sizes[tensor.id];
        }
    }
    std::vector<TypeTotal> totals;
    for (const auto& [label, total] : byLabel) {
        totals.emplace_back(total).label = label;
    }
    std::ranges::stable_sort(totals, std::greater(), &TypeTotal::bytes);
    return totals;
}

} // namespace

Forecast::Forecast(Conversion decided)
    : conversion(std::move(decided)), isExact(conversion.isChecked()), types(conversion.decisions.size(), "dropped"),
      sizes(types.size()), converted(conversion.convertedCount()) {
    try {
        const ExportSize whole = exportSizeOf(conversion);
        size = whole.bytes;
        isLaidOut = whole.isLaidOut;
    } catch (const Error& error) {
        refusal = error.what();
    }
    const TensorMaker maker(conversion);
    parallelFor(types.size(), [&](std::size_t i) {
        if (conversion.decisions[i].action != Decision::Action::Drop) {
            const Tensor after = maker.make(i);
            types[i] = after.typeLabel();
            sizes[i] = after.storedSize();
        }
    });
    totals = totalsOf(*this);
    for (std::size_t i = 0; i < types.size(); ++i) {
        if (const std::optional<std::uint32_t> parent = conversion.source->tensors[i].notes().parent;
            parent && *parent < i) {
            sizes[*parent] += std::exchange(sizes[i], 0);
        }
        dropped += conversion.decisions[i].action == Decision::Action::Drop ? 1 : 0;
        kept += conversion.decisions[i].kept.empty() ? 0 : 1;
    }
}

std::string whyIdle(const Converter& converter, const Plan& base, const Plan& plan, const Rule& rule,
                    std::span<const std::size_t> tensors) try {
    if (rule.action != Rule::Action::Convert) {
        return {};
    }
    const Conversion conversion = converter.decideUnchecked(plan);
    std::vector<Decision> decisions = tensors.empty() ? conversion.decisions : std::vector<Decision>();
    for (const std::size_t i : withOffspring(*conversion.original, *conversion.source, tensors)) {
        decisions.push_back(conversion.decisions[i]);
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
    if (converter.decideUnchecked(base).convertedCount() != conversion.convertedCount()) {
        return {};
    }
    return fmt::format("{} was not applied, as it would change nothing", rule.effect());
} catch (const Error&) {
    return {}; // It is the plan's problem, and is shown as that.
}

} // namespace ingot::ui
