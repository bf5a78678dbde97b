#pragma once

#include "core/analysis/spectrum.h"
#include "ui/charts/xy_chart.h"
#include "ui/document/task.h"

namespace ingot::ui {

/// The largest singular values of a matrix, or of its change, with the stable rank. It works only while it shows.
class SpectrumChart : public XyChart {
public:
    SpectrumChart();

    /// Of `tensor` less `base`, if there is one.
    void setTensors(const Tensor& tensor, const Tensor* base = nullptr);
    void clear();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showSpectrum(const QString& title, const std::optional<Spectrum>& spectrum);

    std::optional<Tensor> tensor_; ///< Until its work starts, as is the next.
    std::optional<Tensor> base_;
    Task task_{this};
};

} // namespace ingot::ui
