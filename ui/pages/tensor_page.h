#pragma once

#include "ui/pages/page.h"

class QStackedWidget;

namespace ingot::ui {

class Figures;
class HistogramChart;
class MatrixView;
class SpectrumChart;
class TableView;

/// One tensor's statistics, histogram and heat map; for several, a table of their statistics.
class TensorPage : public Page {
public:
    explicit TensorPage(Document& document);

private:
    void refresh() override;
    void showTensor(const Tensor& tensor);
    void showStatistics(Statistics statistics);
    void showTable();

    QStackedWidget* views_;
    Figures* figures_;
    Figures* quantiles_;
    HistogramChart* histogram_;
    SpectrumChart* spectrum_;
    QCheckBox* showsSpectrum_;
    MatrixView* matrix_;
    TableView* table_;
};

} // namespace ingot::ui
