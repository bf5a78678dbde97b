#pragma once

#include "core/convert/plan.h"

class QWidget;

/// Each asks for one piece of a plan, and gives nothing if the user cancels.
namespace ingot::ui {

std::optional<Rule> askRule(QWidget* parent, const Rule& rule, std::vector<Scheme> schemes);
std::optional<Rename> askRename(QWidget* parent, const std::string& prefix);
/// An entry with no key is a new one.
std::optional<MetadataEdit> askMetadata(QWidget* parent, const MetadataEdit& entry);

} // namespace ingot::ui
