#pragma once

#include "core/analysis/preview.h"
#include "ui/document/catalog.h"

#include <QWidget>

class QStackedWidget;

namespace ingot::ui {

class Figures;
class HistogramChart;
class MatrixView;
class SpectrumChart;

/// How some tensors differ from others: figures and histograms, over the heat maps of one pair or a list of many.
class PairView : public QWidget {
public:
    /// For a conversion: `list` stands in place of the heat maps while there is no single pair.
    PairView(const CatalogPtr& catalog, QWidget* list);
    /// For a comparison, which also gives the relative change, the cosine and the change's singular values.
    explicit PairView(const CatalogPtr& catalog) : PairView(catalog, nullptr) {}

    void clear(bool showList);
    void setSizes(std::uint64_t before, std::uint64_t after);
    /// With both figures and histograms.
    void setPreview(Preview preview);
    void setFigures(const Difference& total, bool isEstimate = false);
    void setHistograms(Preview preview, bool isSample = false);
    void setPair(const Tensor& before, const Tensor& after);

private:
    SpectrumChart* spectrum_; ///< Null for a conversion.
    Figures* figures_;
    HistogramChart* values_;
    HistogramChart* errors_;
    MatrixView* matrix_;
    QStackedWidget* lower_;
};

} // namespace ingot::ui
