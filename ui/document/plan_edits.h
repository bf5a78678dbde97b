#pragma once

#include "core/convert/plan.h"
#include "core/targets/target.h"

namespace ingot::ui {

/// The plan's runtime or, if a recipe named one that does not exist, the usual one.
const Target& targetOf(const Plan& plan, const Checkpoint& checkpoint);
/// A choice of runtime alone changes nothing.
bool changesAnything(const Plan& plan);

bool castsToHalf(const Rule& rule);
/// Turns off computing in f16 once no rule casts to it.
void dropIdleCompute(Plan& plan);

/// The plan with a rule added for these tensors, which are ascending; none means all.
Plan withRule(Plan plan, Rule rule, const Checkpoint& checkpoint, std::span<const std::size_t> tensors);

} // namespace ingot::ui
