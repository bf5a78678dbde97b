#pragma once

#include "core/convert/plan.h"
#include "core/targets/target.h"

/// How a plan grows, the same from the command line and in the window.
namespace ingot {

/// The plan's runtime or, if a recipe named one that does not exist, the usual one.
const Target& targetOf(const Plan& plan, const Checkpoint& checkpoint);

/// A choice of runtime alone changes nothing.
bool changesAnything(const Plan& plan);
/// Whether it has a rule or an adapter.
bool touchesTensors(const Plan& plan);

/// The plan without its conversions. Its keeps, drops and other edits stay.
Plan withoutConversions(Plan plan);

bool asksToTune(const Plan& plan);
/// The plan with all its schemes tuned.
Plan tuned(Plan plan);
/// The plan with the ordinary search in place of tuning, which takes minutes and changes no size.
Plan untuned(Plan plan);

/// The first of the rules' schemes that belongs to another runtime: one of ggml's types, or mxfp8. Null if none does.
const Scheme* foreignSchemeIn(std::span<const Rule> rules, const Target& target);
bool suitsAnyRule(const TargetOption& option, std::span<const Rule> rules);
/// Turns off the options that no rule is left for.
void dropIdleOptions(Plan& plan);

/// Makes this the plan's runtime. The old one's options and files go, and so do the rules of schemes that it lacks.
void changeTarget(Plan& plan, const Target& target);

/// Puts a rule where it wins over earlier conversions, but undoes no drop and no exception to them.
void addRule(Plan& plan, const Rule& rule);
/// The plan with a rule added for these tensors, which are ascending; none means all. It takes the place of an earlier
/// rule of its kind for the same tensors.
Plan withRule(Plan plan, Rule rule, const Checkpoint& checkpoint, std::span<const std::size_t> tensors);

/// If the plan names no runtime, names the one that the destination, the schemes or the model call for. Of ComfyUI's
/// two, it chooses by the same. Throws Error.
void inferTarget(Plan& plan, const Checkpoint& source, const fs::path& destination);

} // namespace ingot
