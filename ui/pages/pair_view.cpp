#include "ui/pages/pair_view.h"

#include "ui/charts/histogram_chart.h"
#include "ui/document/text.h"
#include "ui/pages/matrix_view.h"
#include "ui/widgets/figures.h"

#include <QSplitter>
#include <QStackedWidget>

namespace ingot::ui {

PairView::PairView(const QString& name, QWidget* list)
    : figures_(new Figures({"Weight error (SQNR)", "Largest error", "Clipped", "Flushed to zero", "Size"}, 1.1)),
      values_(new HistogramChart("Values")), errors_(new HistogramChart("Error")), matrix_(new MatrixView),
      lower_(new QStackedWidget) {
    figures_->widen(4);
    figures_->setToolTip("SQNR is signal over noise in the weights: higher is better, and 6 dB more halves the error.\n"
                         "It does not measure the model's outputs.");
    lower_->addWidget(widgetOf(column({matrix_}, {0, 8, 0, 0})));
    if (list) {
        lower_->addWidget(list);
    }
    QWidget* histograms = widgetOf(row({Grow{values_, 4}, Grow{errors_, 3}}, {0, 0, 0, 6}, 16));
    setLayout(column({figures_, Grow{makeSplitter(name, Qt::Vertical, histograms, lower_, {370, 630})}}, {}, 10));
    connect(matrix_, &MatrixView::levelsChanged, values_, &HistogramChart::setLevels);
}

void PairView::clear(bool showList) {
    figures_->setValues({});
    values_->setSeries({});
    errors_->setSeries({});
    matrix_->clear();
    lower_->setCurrentIndex(showList ? 1 : 0);
}

void PairView::setSizes(std::uint64_t before, std::uint64_t after) {
    figures_->setValue(4, formatChange(before, after));
}

void PairView::setPreview(Preview preview) {
    const Difference& total = preview.total;
    const auto tally = [&](std::uint64_t count) {
        return count == 0 ? "0" : fmt::format("{} ({})", formatCount(count), formatShare(count, total.count));
    };
    figures_->setValue(0, formatDecibels(total.sqnrDb()));
    figures_->setValue(1, formatNumber(total.maxAbsError));
    figures_->setValue(2, tally(total.clipped));
    figures_->setValue(3, tally(total.flushed));
    values_->setSeries({{"Before", 0, std::move(preview.before)}, {"After", 1, std::move(preview.after)}});
    errors_->setSeries({{"Errors", 3, std::move(preview.error)}});
}

void PairView::setPair(const Tensor& before, const Tensor& after) {
    matrix_->setTensors(before, &after);
}

} // namespace ingot::ui
