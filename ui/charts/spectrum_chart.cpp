#include "ui/charts/spectrum_chart.h"

#include "ui/document/text.h"

#include <cmath>

namespace ingot::ui {
namespace {

constexpr std::size_t valuesShown = 64;
constexpr double leastShare = 1e-4; ///< Of the largest value; smaller ones are drawn there.

} // namespace

SpectrumChart::SpectrumChart() : XyChart("Singular values", Style::Lines) {
    setObjectName("Spectrum");
    connect(&task_, &Task::failed, this, &SpectrumChart::setEmptyText);
}

void SpectrumChart::clear() {
    task_.abandon();
    tensor_.reset();
    setTitle("Singular values");
    setEmptyText({});
    setSeries({});
}

void SpectrumChart::setTensors(const Tensor& tensor, const Tensor* base) {
    clear();
    if (!hasSpectrum(tensor)) {
        setEmptyText(tensor.shape.size() < 2 ? "Only a matrix has singular values." : "This matrix is too large.");
        return;
    }
    tensor_ = tensor;
    base_ = base ? std::optional(*base) : std::nullopt;
    if (isVisible()) {
        showEvent(nullptr);
    }
}

void SpectrumChart::showEvent(QShowEvent* /*event*/) {
    if (!tensor_) {
        return;
    }
    setEmptyText("Working…");
    task_.run(
        {},
        [tensor = *std::exchange(tensor_, {}), base = base_] {
            return spectrumOf(tensor, valuesShown, base ? &*base : nullptr);
        },
        [this, title = base_ ? "The change's singular values" : "Singular values"](
            const std::optional<Spectrum>& spectrum) { showSpectrum(title, spectrum); });
}

void SpectrumChart::showSpectrum(const QString& title, const std::optional<Spectrum>& spectrum) {
    if (!spectrum || spectrum->stableRank == 0) {
        setEmptyText(spectrum ? "There are none, since every value here is zero."
                              : "They cannot be worked out, since a value is NaN or Inf.");
        return;
    }
    // On a linear scale, a steep fall would hide the step at an update's rank.
    const double largest = spectrum->singularValues.front();
    const bool isLog = largest > 10 * spectrum->singularValues.back();
    const Axis powers{.format = [](double exponent) { return formatNumber(std::pow(10, exponent)); }, .whole = true};
    setAxes(wholeAxis(), isLog ? powers : numberAxis());
    Series series;
    for (const double value : spectrum->singularValues) {
        const double height = isLog ? std::log10(std::max(value, largest * leastShare)) : value;
        series.points.push_back({static_cast<double>(series.points.size() + 1), height, series.points.size()});
    }
    setTitle(textOf("{} · stable rank {:.1f}", title.toStdString(), spectrum->stableRank));
    setSeries({series}, [values = spectrum->singularValues](std::size_t at) {
        return textOf("Number {}: {}", at + 1, formatNumber(values[at]));
    });
}

} // namespace ingot::ui
