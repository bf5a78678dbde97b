#pragma once

#include "ui/document/document.h"

#include <QWidget>

class QListWidget;
class QTabWidget;

namespace ingot::ui {

class TypeChart;

/// The model at a glance: what it is, its dtypes, where its bytes are, its findings, its training run, and the
/// tables that its format has.
class OverviewPage : public QWidget {
public:
    explicit OverviewPage(Document& document);

protected:
    void changeEvent(QEvent* event) override;

private:
    void showTypes();
    void showFindings();
    void goToFinding(int row);

    Document& document_;
    TypeChart* types_;
    QListWidget* findings_;
    QTabWidget* tabs_;
    Task runTask_{this};
};

} // namespace ingot::ui
