#pragma once

#include "core/convert/plan.h"
#include "core/model/checkpoint.h"

class QWidget;

/// Each asks for one piece of a plan, and gives nothing if the user cancels.
namespace ingot::ui {

std::optional<Rule> askRule(QWidget* parent, const Rule& rule, std::vector<Scheme> schemes);
std::optional<Rename> askRename(QWidget* parent, const std::string& prefix);
std::optional<double> askStrength(QWidget* parent, const Merge& merge);
/// An entry with no key is a new one. A key that has a type in the checkpoint takes only values of that type.
std::optional<MetadataEdit> askMetadata(QWidget* parent, const MetadataEdit& entry, const Checkpoint& checkpoint);

} // namespace ingot::ui
