#pragma once

#include "core/model/checkpoint.h"
#include "ui/charts/heat_map.h"
#include "ui/widgets/controls.h"

class QSlider;
class QSpinBox;

namespace ingot::ui {

/// A heat map with its controls: slice selectors, contrast, overlays, and the value under the pointer.
class MatrixView : public QWidget {
    Q_OBJECT

public:
    /// The difference of two tensors is an error, to be seen beside the values, or a change, which is magnified.
    enum class DifferenceIs : std::uint8_t { Error, Change };

    explicit MatrixView(CheckpointPtr model, DifferenceIs difference = DifferenceIs::Error);

    /// Shows a readable tensor, or compares two of one shape.
    void setTensors(const Tensor& before, const Tensor* after = nullptr);
    void clear();

Q_SIGNALS:
    /// What the element under the pointer could hold; none while that overlay is off.
    void levelsChanged(const std::vector<double>& levels);

private:
    struct Subject {
        Tensor before;
        std::optional<Tensor> after;
    };

    void makeSelectors();
    void showTokens(const Tensor& tensor);
    void showSlice();
    void applyLook();
    void jumpToExtreme();
    void readOut(std::uint64_t row, std::uint64_t col);
    void readLevels();

    CheckpointPtr model_;
    bool offersLevels_ = true; ///< Beside a change, its singular values take the place of the histogram.
    std::shared_ptr<const std::vector<std::string>> tokens_; ///< The last that were read.
    std::shared_ptr<const Subject> subject_;
    Shape shape_; ///< Of the last subject, so that the next one of that shape keeps its slice.
    std::uint64_t pointed_ = 0;
    HeatMap* map_;
    QComboBox* layer_;
    QSlider* contrast_;
    QCheckBox* magnify_;
    QCheckBox* groups_;
    QCheckBox* levels_;
    QCheckBox* flatten_;
    QBoxLayout* selectorRow_;
    std::vector<QSpinBox*> selectors_;
    QLabel* readout_;
    Task extremeTask_{this};
    Task readoutTask_{this};
    Task levelsTask_{this};
    Task tokensTask_{this};
};

} // namespace ingot::ui
