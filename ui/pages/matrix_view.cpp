#include "ui/pages/matrix_view.h"

#include "core/analysis/token_rows.h"
#include "ui/document/text.h"
#include "ui/widgets/task_bar.h"

#include <QSlider>
#include <QSpinBox>

#include <cmath>

namespace ingot::ui {
namespace {

/// The coordinates of a row-major position.
Shape unravel(std::uint64_t index, const Shape& shape) {
    Shape coordinates(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
        coordinates[axis] = index % shape[axis];
    }
    return coordinates;
}

QString nameOf(MatrixView::DifferenceIs difference) {
    return difference == MatrixView::DifferenceIs::Error ? "Error" : "Change";
}

std::string describe(const Tensor& tensor, const Element& element) {
    return fmt::format("{} ({}{})", formatValue(tensor, element), tensor.quantized ? "code " : "",
                       formatBits(tensor, element));
}

} // namespace

MatrixView::MatrixView(CheckpointPtr model, DifferenceIs difference)
    : model_(std::move(model)), map_(new HeatMap(nameOf(difference))),
      layer_(makeChoice("Layers shown", {"Side by side", "Before", "After", nameOf(difference)})),
      contrast_(new QSlider(Qt::Horizontal)),
      magnify_(makeCheckBox("Magnify", "Give the difference a colour range of its own.")),
      groups_(makeCheckBox("Groups", "Outline the values that share a scale, where there is room.")),
      levels_(makeCheckBox("Levels", "Mark on the histogram what the value under the pointer could be.")),
      flatten_(makeCheckBox("Flatten", "Show the first dimension against all the others, not one slice.")),
      selectorRow_(row({flatten_})), readout_(makeLine(Tone::Muted)) {
    contrast_->setAccessibleName("Contrast");
    contrast_->setToolTip("Contrast: narrows the colour range, to see the bulk beneath an outlier.");
    contrast_->setRange(0, 60);
    contrast_->setFixedWidth(70);
    readout_->setObjectName("Readout");
    QPushButton* extreme = makeButton("E&xtreme", this, [this] { jumpToExtreme(); });
    extreme->setToolTip("Jump to a NaN, or else the largest value or difference.");
    QPushButton* all = makeButton("Whole", this, [this] { map_->showAll(); });
    all->setToolTip("Zoom out (0)");
    for (QPushButton* button : {extreme, all}) {
        button->setFixedWidth(fontMetrics().horizontalAdvance("Extreme") + 20);
    }
    setLayout(column({Grow{map_},
                      row({layer_, magnify_, groups_, levels_, Stretch{}, makeCaption("Contrast", contrast_), contrast_,
                           extreme, all}),
                      row({selectorRow_, Grow{readout_}, new TaskBar(map_->task()), new TaskBar(extremeTask_)})},
                     {}, 4));
    readout_->setMinimumHeight(fontMetrics().height() + 4);

    connect(layer_, &QComboBox::currentIndexChanged, this, [this](int index) {
        map_->setLayer(index == 0 ? std::nullopt : std::optional(static_cast<Layer>(index - 1)));
    });
    connect(contrast_, &QSlider::valueChanged, this, &MatrixView::applyLook);
    connect(magnify_, &QCheckBox::toggled, this, &MatrixView::applyLook);
    connect(groups_, &QCheckBox::toggled, this, &MatrixView::applyLook);
    connect(levels_, &QCheckBox::toggled, this, &MatrixView::readLevels);
    connect(flatten_, &QCheckBox::clicked, this, &MatrixView::showSlice);
    connect(map_, &HeatMap::pointedAt, this, &MatrixView::readOut);
    for (const Task* task : {&extremeTask_, &readoutTask_}) {
        connect(task, &Task::failed, readout_, &QLabel::setText);
    }
    for (QWidget* control : std::initializer_list<QWidget*>{layer_, magnify_, groups_, levels_, flatten_}) {
        control->hide();
    }
    magnify_->setChecked(difference == DifferenceIs::Change);
    offersLevels_ = difference == DifferenceIs::Error;
    clear();
}

void MatrixView::clear() {
    subject_.reset();
    map_->clear();
    readout_->clear();
    extremeTask_.abandon();
    readoutTask_.abandon();
    tokensTask_.abandon();
    map_->setTokens(nullptr);
    readLevels();
}

void MatrixView::setTensors(const Tensor& before, const Tensor* after) {
    clear();
    if (before.count() == 0) {
        map_->setEmptyText("This tensor has no elements.");
        return;
    }
    subject_ = std::make_shared<Subject>(Subject{before, after ? std::optional(*after) : std::nullopt});
    pointed_ = 0;
    const Tensor& result = after ? *after : before;
    layer_->setVisible(after != nullptr);
    magnify_->setVisible(after != nullptr);
    groups_->setVisible(result.quantized != nullptr);
    levels_->setVisible(offersLevels_ && info(result.dtype).bits <= 16);
    if (before.shape != shape_) {
        shape_ = before.shape;
        makeSelectors();
    }
    showSlice();
    showTokens(before);
    readLevels();
}

void MatrixView::showTokens(const Tensor& tensor) {
    if (!hasTokenRows(tensor)) {
        return;
    }
    if (tokens_ && tokens_->size() == tensor.shape[0]) {
        map_->setTokens(tokens_);
        return;
    }
    tokensTask_.run(
        {},
        [model = model_, rows = tensor.shape[0]] {
            return makeLarge<std::vector<std::string>>(readTokens(*model, rows));
        },
        [this](const auto& tokens) {
            tokens_ = tokens;
            map_->setTokens(tokens->empty() ? nullptr : tokens_);
        });
}

void MatrixView::makeSelectors() {
    qDeleteAll(std::exchange(selectors_, {}));
    const std::size_t rank = shape_.size();
    flatten_->setVisible(rank > 2);
    // One 3 x 3 kernel of a convolution says little.
    flatten_->setChecked(rank > 2 && std::min(shape_[rank - 1], shape_[rank - 2]) < 16);
    for (std::size_t axis = 0; axis + 2 < rank; ++axis) {
        QSpinBox* selector = selectors_.emplace_back(new QSpinBox);
        selector->setAccessibleName(QString("Index in dimension %1").arg(axis));
        selector->setToolTip(selector->accessibleName());
        selector->setMaximum(static_cast<int>(std::min<std::uint64_t>(shape_[axis] - 1, INT_MAX)));
        selector->setSuffix(QString(" of %1").arg(shape_[axis]));
        selectorRow_->addWidget(selector);
        connect(selector, &QSpinBox::valueChanged, this, &MatrixView::showSlice);
    }
}

void MatrixView::showSlice() {
    if (!subject_) {
        return;
    }
    const std::size_t rank = shape_.size();
    Slice slice{&subject_->before, subject_->after ? &*subject_->after : nullptr};
    slice.rows = rank < 2 ? 1 : shape_[flatten_->isChecked() ? 0 : rank - 2];
    slice.cols = rank < 2 || flatten_->isChecked() ? subject_->before.count() / slice.rows : shape_.back();
    std::uint64_t number = 0;
    for (std::size_t axis = 0; axis < selectors_.size(); ++axis) {
        selectors_[axis]->setVisible(!flatten_->isChecked() && shape_[axis] > 1);
        number = number * shape_[axis] + static_cast<std::uint64_t>(selectors_[axis]->value());
    }
    slice.firstRow = flatten_->isChecked() ? 0 : number * slice.rows;
    map_->setSlice(slice, subject_);
    readoutTask_.abandon();
    readout_->setText(slice.after ? "Scroll to zoom, drag to pan. Hold Space to flip the two, or E for the difference."
                                  : "Scroll to zoom down to single values, drag to pan.");
}

void MatrixView::applyLook() {
    map_->setLook(std::pow(10, contrast_->value() / 20.0), magnify_->isChecked(), groups_->isChecked());
}

void MatrixView::jumpToExtreme() {
    if (!map_->scene().slice.tensor) {
        return;
    }
    extremeTask_.run(
        "Searching", [slice = map_->scene().slice, owner = subject_] { return findExtreme(slice); },
        [this](std::uint64_t index) {
            const Shape coordinates = unravel(index, shape_);
            for (std::size_t axis = 0; axis < selectors_.size(); ++axis) {
                selectors_[axis]->setValue(static_cast<int>(coordinates[axis]));
            }
            const Slice& slice = map_->scene().slice;
            map_->focusOn(index / slice.cols - slice.firstRow, index % slice.cols);
            map_->setFocus();
        });
}

void MatrixView::readOut(std::uint64_t row, std::uint64_t col) {
    const Slice& slice = map_->scene().slice;
    if (!slice.tensor) {
        return;
    }
    pointed_ = slice.indexOf(row, col);
    readoutTask_.run(
        {},
        [slice, owner = subject_, row, col] {
            const auto elements = readElements(slice, {row, col, 1, 1});
            std::string text = formatShape(unravel(slice.indexOf(row, col), slice.tensor->shape)) + " = " +
                               describe(*slice.tensor, elements[0][0]);
            if (slice.after) {
                text += " → " + describe(*slice.after, elements[1][0]) + ", difference " +
                        formatNumber(elements[2][0].value);
            }
            return text;
        },
        [this, token = map_->scene().tokens ? formatToken((*map_->scene().tokens)[row]) + "  " : ""](
            const std::string& text) { readout_->setText(token + textOf(text)); });
    readLevels();
}

void MatrixView::readLevels() {
    if (!subject_ || !levels_->isChecked()) {
        levelsTask_.abandon();
        Q_EMIT levelsChanged({});
        return;
    }
    levelsTask_.run(
        {},
        [subject = subject_, index = pointed_] { return levelsAt(subject->after.value_or(subject->before), index); },
        [this](const std::vector<double>& levels) { Q_EMIT levelsChanged(levels); });
}

} // namespace ingot::ui
