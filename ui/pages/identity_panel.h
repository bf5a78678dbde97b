#pragma once

#include "ui/document/catalog.h"

class QWidget;

namespace ingot::ui {

/// What the model is: its family and dimensions, how it is stored, and the memory that it needs.
QWidget* makeIdentityPanel(const Catalog& catalog);

} // namespace ingot::ui
