#include "tests/ui/window_fixture.h"
#include "ui/charts/heat_map.h"
#include "ui/charts/histogram_chart.h"
#include "ui/charts/treemap.h"
#include "ui/widgets/theme.h"

#include <QSpinBox>
#include <QTest>
#include <fmt/core.h>

namespace ingot::ui {
namespace {

int countPixels(QWidget& widget, const QColor& color) {
    const QImage image = widget.grab().toImage().convertToFormat(QImage::Format_RGB32);
    const std::span pixels(reinterpret_cast<const QRgb*>(image.constBits()),
                           static_cast<std::size_t>(image.sizeInBytes()) / 4);
    return static_cast<int>(std::ranges::count(pixels, color.rgb()));
}

TEST_F(Window, KeepsOneNanVisibleInALargeHeatMapInBothThemes) {
    std::vector<float> values = test::randomValues(std::size_t{1500} * 1500);
    values[777 * 1500 + 1234] = NAN;
    openFile({test::makeTensor("w", {1500, 1500}, values)});
    select("w");
    trigger("Tensor");
    for (const char* choice : {"Dark Theme", "Light Theme"}) {
        trigger(choice);
        EXPECT_GE(countPixels(find("Heat map"), theme().nan), 4);
        EXPECT_GT(countPixels(window, theme().base), 1280 * 720 / 4);
    }
}

TEST_F(Window, JumpsToTheExtremeValueInAnySlice) {
    std::vector<float> values = test::randomValues(std::size_t{3} * 200 * 300);
    values[(2 * 200 + 150) * 300 + 7] = -8;
    openFile({test::makeTensor("w", {3, 200, 300}, values, DType::BF16)});
    select("w");
    trigger("Tensor");
    click("Extreme");
    EXPECT_EQ(find<QSpinBox>("Index in dimension 0").value(), 2);
    EXPECT_EQ(text("Readout"), "[2, 150, 7] = -8 (0xC100)");
    EXPECT_THAT(find<HeatMap>("Heat map").scene().elements.at(0), Contains(testing::Field(&Element::value, -8)));
}

TEST_F(Window, FlipsBeforeAndAfterWhileAKeyIsHeld) {
    openFile(layers());
    select("net.0.fc");
    choose("Convert to", "int8");
    auto& map = find<HeatMap>("Heat map");
    EXPECT_THAT(map.layers(), ElementsAre(Layer::Before, Layer::After, Layer::Error));
    EXPECT_EQ(map.scene().colorLimit(Layer::Error), map.scene().colorLimit(Layer::Before));
    choose("Layers shown", "After");
    QTest::keyPress(&map, Qt::Key_Space);
    EXPECT_THAT(map.layers(), ElementsAre(Layer::Before));
    QTest::keyRelease(&map, Qt::Key_Space);
    EXPECT_THAT(map.layers(), ElementsAre(Layer::After));
}

TEST_F(Window, ZoomsAHistogramFromTheKeyboard) {
    openFile(layers());
    select("net.0.fc");
    trigger("Tensor");
    const auto& histogram = find<HistogramChart>("Values");
    const double whole = histogram.range().span();
    press("Values", Qt::Key_Plus);
    EXPECT_LT(histogram.range().span(), whole);
    press("Values", Qt::Key_0);
    EXPECT_DOUBLE_EQ(histogram.range().span(), whole);
}

TEST_F(Window, LinksTheOverviewsChartsWithTheTree) {
    openFile({test::randomTensor("large", {100, 100}), test::randomTensor("small", {10}, DType::F16)});
    QTest::mouseClick(&find("Size map"), Qt::LeftButton);
    EXPECT_EQ(find<QAbstractItemView>("Tensors").currentIndex().data().toString(), "large");
    QWidget& types = find("Data types");
    QTest::mouseClick(&types, Qt::LeftButton, {}, {20, types.height() - 12});
    EXPECT_THAT(rows("Tensors"), ElementsAre(HasSubstr("small | f16")));
    EXPECT_THAT(document().selector.selected(), IsEmpty());
}

TEST_F(Window, SelectsFromTheChartByLayer) {
    openFile(layers());
    trigger("Layers");
    press("Largest magnitude", Qt::Key_Right);
    press("Largest magnitude", Qt::Key_Right);
    EXPECT_EQ(document().selector.current()->name, "net.1.fc.weight");
}

TEST(Treemap, GivesEachTensorItsShareWithoutOverlap) {
    std::vector<Tensor> tensors;
    for (std::uint64_t i = 1; i <= 20; ++i) {
        tensors.push_back(test::randomTensor(fmt::format("g{}.t{}", i % 3, i), {i}));
    }
    const NameTree tree(tensors);
    const QRectF room(10, 10, 420, 200);
    const std::vector<Tile> tiles = layOutTreemap(tree, room).tiles;
    ASSERT_EQ(tiles.size(), 20);
    for (const Tile& tile : tiles) {
        EXPECT_NEAR(tile.rect.width() * tile.rect.height(), 400.0 * (tile.sample + 1), 1e-6);
        const QRectF inner = tile.rect.adjusted(0.01, 0.01, -0.01, -0.01);
        EXPECT_TRUE(room.contains(inner));
        EXPECT_EQ(std::ranges::count_if(tiles, [&](const Tile& other) { return other.rect.intersects(inner); }), 1);
    }
}

TEST(Treemap, MarksALayerThatHoldsOnlyOneGroup) {
    std::vector<Tensor> tensors;
    for (const char* name : {"h.0.mlp.up", "h.0.mlp.down", "h.1.mlp.up", "h.1.mlp.down"}) {
        tensors.push_back(test::randomTensor(name, {4}));
    }
    EXPECT_EQ(layOutTreemap(NameTree(tensors), {0, 0, 100, 100}).layers.size(), 2);
}

TEST(Viewport, ZoomsAboutThePointerAndSamplesNoFinerThanTheScreen) {
    Viewport viewport(128'000, 8192);
    viewport.resize({600, 400});
    const QPointF pointer(123, 321);
    const Rect under = viewport.elementAt(pointer);
    for (int step = 0; step < 40; ++step) {
        EXPECT_LE(viewport.sampling().rows(), 202);
        EXPECT_LE(viewport.sampling().cols(), 302);
        viewport.zoom(1.5, pointer);
    }
    EXPECT_NEAR(static_cast<double>(viewport.elementAt(pointer).row), static_cast<double>(under.row), 1);
    EXPECT_EQ(viewport.elementAt(pointer).col, under.col);
    EXPECT_EQ(viewport.sampling().stepRows, 1);
    viewport.showAll();
    EXPECT_EQ(viewport.sampling().area.count(), std::uint64_t{128'000} * 8192);
}

} // namespace
} // namespace ingot::ui
