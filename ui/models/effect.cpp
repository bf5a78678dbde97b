#include "ui/models/effect.h"

#include "core/convert/prepare.h"

#include <algorithm>

namespace ingot::ui {

Effect::Effect(ForecastPtr whole, const std::vector<std::size_t>& selected, const Conversion* withoutDraft,
               const NameTree& tree)
    : forecast(std::move(whole)), listed(tree.inOrder(selected)) {
    const Conversion& conversion = forecast->conversion;
    const std::vector<std::size_t> scope = withOffspring(*conversion.original, *conversion.source, selected);
    listed.insert(listed.end(), scope.begin() + std::ssize(selected), scope.end());
    for (std::size_t i = 0; withoutDraft && i < conversion.original->tensors.size(); ++i) {
        const bool changes =
            conversion.isConverted(i) && conversion.decisions[i].scheme != withoutDraft->decisions[i].scheme;
        along += changes && !std::ranges::binary_search(scope, i) ? 1 : 0;
    }
    for (const std::size_t i : selected) {
        bytesBefore += conversion.original->tensors[i].storedSize();
    }
    std::vector<Decision> keptOnes;
    for (const std::size_t i : scope) {
        bytesAfter += forecast->sizes[i];
        converted += conversion.isConverted(i) ? 1 : 0;
        if (!conversion.decisions[i].kept.empty()) {
            keptOnes.push_back(conversion.decisions[i]);
        }
        if (conversion.isChanged(i)) {
            changed.push_back(i);
            values += conversion.before(i).count();
        }
    }
    kept = keptOnes.size();
    reasons = summarizeReasons(keptOnes);
    // Damage is left to the findings, so that the rest can be tried.
    const bool isDamaged = std::ranges::count(conversion.original->findings, Severity::Error, &Finding::severity) > 0;
    refusal = changed.empty() || isDamaged ? "" : forecast->refusal;
    std::ranges::stable_partition(listed, [&](std::size_t i) { return conversion.isChanged(i); });
}

std::string Effect::fateOf(std::size_t index) const {
    const Conversion& conversion = forecast->conversion;
    const Decision& decision = conversion.decisions[index];
    const Notes& notes = conversion.source->tensors[index].notes();
    const std::string& type = forecast->types[index];
    if (!notes.leftOut.empty()) {
        return type == Forecast::fusedType ? notes.leftOut : "left out: " + notes.leftOut;
    }
    const std::string remark = decision.remark();
    const bool namesType = (decision.kept.empty() || conversion.isConverted(index)) && !remark.starts_with(type + " ");
    std::string fate = namesType ? type : "";
    for (const std::string& more :
         {remark, remark.find(notes.adjustment) == std::string::npos ? notes.adjustment : ""}) {
        fate += (fate.empty() || more.empty() ? "" : " · ") + more;
    }
    return fate;
}

} // namespace ingot::ui
