#pragma once

#include "ui/document/document.h"

class QWidget;

namespace ingot::ui {

/// What the model is: its family and dimensions, how it is stored, and the memory that it needs.
QWidget* makeIdentityPanel(Document& document);

} // namespace ingot::ui
