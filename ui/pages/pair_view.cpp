#include "ui/pages/pair_view.h"

#include "core/analysis/diff.h"
#include "ui/charts/histogram_chart.h"
#include "ui/charts/spectrum_chart.h"
#include "ui/document/text.h"
#include "ui/pages/matrix_view.h"
#include "ui/widgets/figures.h"

#include <QSplitter>
#include <QStackedWidget>

namespace ingot::ui {

PairView::PairView(const CatalogPtr& catalog, QWidget* list)
    : spectrum_(list ? nullptr : new SpectrumChart),
      figures_(
          new Figures(list ? QStringList{"Weight error (SQNR)", "Largest error", "Size", "Clipped", "Flushed to zero"}
                           : QStringList{"Relative change (SQNR)", "Largest change", "Size", "Cosine"})),
      values_(new HistogramChart("Values")), errors_(new HistogramChart(list ? "Error" : "Change")),
      matrix_(new MatrixView(catalog->checkpoint,
                             list ? MatrixView::DifferenceIs::Error : MatrixView::DifferenceIs::Change)),
      lower_(new QStackedWidget) {
    figures_->setToolTip(
        "The percentage is the size of the difference beside that of the weights. SQNR says the same in "
        "decibels:\n6 dB more halves the error. Neither measures the model's outputs.");
    lower_->addWidget(widgetOf(column({matrix_}, {0, 8, 0, 0})));
    if (list) {
        lower_->addWidget(list);
    }
    QWidget* histograms = widgetOf(row({Grow{values_, 4}, Grow{errors_, 3}}, {0, 0, 0, 6}, 16));
    if (spectrum_) {
        values_->hide();
        static_cast<QBoxLayout*>(histograms->layout())->insertWidget(0, spectrum_, 4);
    }
    const QString name = list ? "preview" : "compare";
    setLayout(column({figures_, Grow{makeSplitter(name, Qt::Vertical, histograms, lower_, {370, 630})}}, {}, 10));
    connect(matrix_, &MatrixView::levelsChanged, values_, &HistogramChart::setLevels);
}

void PairView::clear(bool showList) {
    figures_->setValues({});
    values_->setSeries({});
    errors_->setSeries({});
    matrix_->clear();
    if (spectrum_) {
        spectrum_->clear();
    }
    lower_->setCurrentIndex(showList ? 1 : 0);
}

void PairView::setSizes(std::uint64_t before, std::uint64_t after) {
    figures_->setValue(2, formatChange(before, after));
}

void PairView::setPreview(Preview preview) {
    setFigures(preview.total);
    setHistograms(std::move(preview));
}

void PairView::setFigures(const Difference& total, bool isEstimate) {
    if (isEstimate) {
        figures_->setValue(0, formatError(total.sqnrDb(), true));
        return;
    }
    const auto tally = [&](std::uint64_t count) {
        const std::string share = formatShare(count, total.count);
        if (count == 0) {
            return std::string("0");
        }
        return count < 1000 ? fmt::format("{} ({})", count, share) : share;
    };
    figures_->setValue(0, formatError(total));
    figures_->setValue(1, formatNumber(total.maxAbsError));
    if (spectrum_) {
        figures_->setValue(3, formatCosine(cosineOf(total)));
    } else {
        figures_->setValue(3, tally(total.clipped));
        figures_->setValue(4, tally(total.flushed));
    }
}

void PairView::setHistograms(Preview preview, bool isSample) {
    values_->setTitle(isSample ? "Values, sampled" : "Values");
    values_->setSeries({{"Before", 0, std::move(preview.before)}, {"After", 1, std::move(preview.after)}});
    errors_->setSeries({{spectrum_ ? "Changes" : "Errors", 3, std::move(preview.error)}});
}

void PairView::setPair(const Tensor& before, const Tensor& after) {
    matrix_->setTensors(before, &after);
    if (spectrum_) {
        spectrum_->setTensors(after, &before);
        spectrum_->setVisible(hasSpectrum(after));
        values_->setHidden(hasSpectrum(after));
    }
}

} // namespace ingot::ui
