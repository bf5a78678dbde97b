#pragma once

#include "ui/pages/page.h"

class QStackedWidget;
class QTabWidget;

namespace ingot::ui {

class Figures;
class OutputsView;
class PairView;
class TableView;
class XyChart;
struct Changes;
struct Comparison;

/// The open model against another checkpoint: every difference, or the selected tensor's in full.
class ComparePage : public Page {
public:
    explicit ComparePage(Document& document);

private:
    void refresh() override;
    [[nodiscard]] bool isTunedExport() const;
    void open();
    void showSummary();
    void listTensors();
    void plotLayers();
    void showSelection();
    void showPair(std::size_t tensor);

    std::shared_ptr<const Comparison> comparison_;
    std::shared_ptr<const Changes> changes_;
    QStackedWidget* views_;
    Figures* figures_;
    QTabWidget* tabs_;
    QCheckBox* showsIdentical_;
    TableView* tensors_;
    XyChart* layers_;
    TableView* metadata_;
    PairView* pair_;
    OutputsView* outputs_;
    Task pairTask_{this};
};

} // namespace ingot::ui
