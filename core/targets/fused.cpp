#include "core/targets/fused.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;

void holdBack(Decision& decision, const Tensor& blocker, std::string_view why) {
    decision.keep(fmt::format("{} is kept, and {}", blocker.name, why));
}

void bringAlong(Decision& decision, const Decision& lead, const Tensor& leader, std::string_view why) {
    decision = lead;
    decision.note = fmt::format("converted together with {}, since {}", leader.name, why);
}

} // namespace

std::size_t SchemeGroup::leader(std::span<const Decision> decisions) const {
    return std::ranges::max(members, {}, [&](std::size_t i) {
        return std::pair(decisions[i].action == Action::Quantize ? info(decisions[i].scheme->element()).bits : 0,
                         decisions[i].rule);
    });
}

void SchemeGroup::quantizeTogether(const Checkpoint& source, const WhyKept& whyKept,
                                   std::span<Decision> decisions) const {
    const std::size_t first = leader(decisions);
    const Decision lead = decisions[first];
    if (lead.action != Action::Quantize) {
        return;
    }
    const auto differs = [&](std::size_t i) {
        return decisions[i].action != Action::Drop &&
               (decisions[i].action != Action::Quantize || decisions[i].scheme != lead.scheme);
    };
    const auto blocker = std::ranges::find_if(members, [&](std::size_t i) {
        const Tensor& tensor = source.tensors[i];
        return differs(i) && (!decisions[i].kept.empty() || !info(tensor.valueType()).isFloat() ||
                              !tensor.notes().pinned.empty() || !whyKept(tensor, *lead.scheme).empty());
    });
    for (const std::size_t i : members) {
        if (blocker != members.end() && decisions[i].action == Action::Quantize) {
            holdBack(decisions[i], source.tensors[*blocker], why);
        } else if (blocker == members.end() && differs(i)) {
            bringAlong(decisions[i], lead, source.tensors[first], why);
        }
    }
}

void SchemeGroup::dequantizeTogether(const Checkpoint& source, std::span<Decision> decisions) const {
    const auto stays = [&](std::size_t i) {
        return source.tensors[i].quantized != nullptr && decisions[i].action == Action::Copy;
    };
    const auto goes = [&](std::size_t i) { return isDequantized(source.tensors[i], decisions[i]); };
    const auto first = std::ranges::find_if(members, goes);
    if (first == members.end()) {
        return;
    }
    const Decision lead = decisions[*first];
    const auto blocker =
        std::ranges::find_if(members, [&](std::size_t i) { return stays(i) && !decisions[i].kept.empty(); });
    for (const std::size_t i : members) {
        if (blocker != members.end() && goes(i)) {
            holdBack(decisions[i], source.tensors[*blocker], why);
        } else if (blocker == members.end() && stays(i)) {
            bringAlong(decisions[i], lead, source.tensors[*first], why);
        }
    }
}

bool isDequantized(const Tensor& tensor, const Decision& decision) {
    return tensor.quantized != nullptr && decision.action == Action::Cast;
}

std::vector<bool> withFused(const Target& target, const Checkpoint& source, std::span<const std::size_t> indexes) {
    std::vector<bool> marks(source.tensors.size());
    const auto mark = [&](std::size_t i) { marks[i] = true; };
    std::ranges::for_each(indexes, mark);
    if (!indexes.empty() && indexes.size() < marks.size()) {
        for (const auto& group : target.fusedGroups(source)) {
            if (std::ranges::any_of(group, [&](std::size_t i) { return marks[i]; })) {
                std::ranges::for_each(group, mark);
            }
        }
    }
    return marks;
}

} // namespace ingot
