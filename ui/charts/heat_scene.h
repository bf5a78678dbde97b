#pragma once

#include "ui/charts/viewport.h"

#include <QImage>

namespace ingot::ui {

/// The order of samplePatches() and readElements().
enum class Layer : std::uint8_t { Before, After, Error };

/// What a heat map has read of its slice so far, and how that is painted.
struct HeatScene {
    struct Picture {
        Sampling sampling;
        std::vector<Patch> patches; ///< One for each layer, as are the images.
        std::vector<QImage> images;
    };

    Slice slice;
    Viewport viewport;
    Picture whole;  ///< Stands in for what `detail` does not cover yet.
    Picture detail; ///< Of what was last in view.
    Rect elementArea;
    std::vector<std::vector<Element>> elements;
    std::shared_ptr<const std::vector<std::string>> tokens; ///< One for each row; may be null.
    std::optional<Rect> marked;
    double contrast = 1; ///< The colours end at the largest magnitude divided by this.
    bool magnifyError = false;
    bool showsGroups = false;

    /// The magnitude at the ends of a layer's colours.
    [[nodiscard]] double colorLimit(Layer layer) const;
    /// Makes a picture's images from its patches.
    void colorize(Picture& picture) const;
    [[nodiscard]] bool hasRoomForValues() const;

    /// Paints a layer in `pane`, with its column profile above and its row profile to the right.
    void paint(QPainter& painter, const QRectF& pane, Layer layer) const;
    /// Paints the numbers of the first and last row or column in view beside the pane, and the rows' tokens.
    void paintIndexes(QPainter& painter, const QRectF& pane, bool withRows) const;
    void paintColorBar(QPainter& painter, const QRectF& rect, Layer layer) const;

    static constexpr double profileSize = 22;
};

/// An element's value, with all the digits that tell it from its neighbours in the tensor's type.
std::string formatValue(const Tensor& tensor, const Element& element);
/// In quotation marks, which show its spaces.
QString formatToken(std::string_view token);
/// "0x3F80"
std::string formatBits(const Tensor& tensor, const Element& element);

} // namespace ingot::ui
