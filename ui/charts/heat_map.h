#pragma once

#include "ui/charts/chart.h"
#include "ui/charts/heat_scene.h"
#include "ui/document/task.h"

namespace ingot::ui {

/// A matrix as colours, from the whole of it down to single values. It reads only what is in view, at the
/// resolution of the screen. With two tensors it shows before, after and error through one viewport.
class HeatMap : public Chart {
    Q_OBJECT

public:
    /// Of two tensors, the third pane goes by `differenceName`.
    explicit HeatMap(const QString& differenceName);

    /// `owner` keeps the slice's tensors alive. The view stays where it is if the shape is the same.
    void setSlice(const Slice& slice, std::shared_ptr<const void> owner);
    void clear();
    /// Names the rows; null for none.
    void setTokens(std::shared_ptr<const std::vector<std::string>> tokens);
    /// One layer, or all of them side by side.
    void setLayer(std::optional<Layer> layer);
    void setLook(double contrast, bool magnifyError, bool showsGroups);
    void showAll();
    void focusOn(std::uint64_t row, std::uint64_t col);

    [[nodiscard]] const HeatScene& scene() const { return scene_; }
    /// The layers in the panes, from left to right, with any key that is held.
    [[nodiscard]] std::vector<Layer> layers() const;
    [[nodiscard]] Task& task() { return pictureTask_; }

Q_SIGNALS:
    void pointedAt(std::uint64_t row, std::uint64_t col);

protected:
    [[nodiscard]] bool isEmpty() const override { return scene_.whole.patches.empty(); }
    void paint(QPainter& painter) override;
    void changeEvent(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void keyReleaseEvent(QKeyEvent* event) override;
    void focusOutEvent(QFocusEvent* event) override;

private:
    [[nodiscard]] std::vector<QRectF> panes() const;
    /// A point of the widget, from the corner of the pane that it is in.
    [[nodiscard]] std::optional<QPointF> inPane(QPointF position) const;
    void pointAt(QPointF position);
    void viewChanged();
    void readPicture(const Sampling& sampling, HeatScene::Picture& picture);
    void readValuesInView(const Rect& area);
    void recolor();

    QStringList names_; ///< By Layer.
    HeatScene scene_;
    std::shared_ptr<const void> owner_;
    std::optional<Layer> layer_;
    int heldKey_ = 0;
    Sampling requested_;
    Task pictureTask_{this};
    Task elementTask_{this};
};

} // namespace ingot::ui
