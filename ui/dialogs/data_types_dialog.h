#pragma once

#include <QDialog>

namespace ingot::ui {

/// The dtype table, searchable by any spelling.
class DataTypesDialog : public QDialog {
public:
    explicit DataTypesDialog(QWidget* parent);
};

} // namespace ingot::ui
