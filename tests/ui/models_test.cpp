#include "core/convert/layer_series.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/model/folder.h"
#include "tests/ui/window_fixture.h"
#include "ui/models/tensor_model.h"
#include "ui/widgets/table_model.h"

#include <QAbstractItemModelTester>
#include <QSemaphore>
#include <QSignalSpy>

namespace ingot::ui {
namespace {

CatalogPtr catalogOf(const std::vector<std::string>& names) {
    Checkpoint checkpoint{.format = "safetensors",
                          .folder =
                              std::make_shared<ModelFolder>(ModelFolder{.components = {{}}, .componentOfFile = {0}})};
    for (const std::string& name : names) {
        checkpoint.tensors.push_back(test::randomTensor(name, {checkpoint.tensors.size() + 1}));
    }
    return std::make_shared<Catalog>(std::make_shared<Checkpoint>(std::move(checkpoint)));
}

/// "a(b c) d"
std::string outline(const QAbstractItemModel& model, const QModelIndex& parent = {}) {
    std::string text;
    for (int row = 0; row < model.rowCount(parent); ++row) {
        const QModelIndex index = model.index(row, 0, parent);
        text += (row > 0 ? " " : "") + index.data().toString().toStdString();
        text += model.hasChildren(index) ? "(" + outline(model, index) + ")" : "";
    }
    return text;
}

struct Tree : testing::Test {
    Document document{catalogOf({"m.h.10.w", "m.h.2.w", "m.h.2.b", "Head", "m.h.1.up.w"})};
    TensorModel model{document, nullptr};
    QAbstractItemModelTester tester{&model, QAbstractItemModelTester::FailureReportingMode::Fatal};
};

TEST_F(Tree, GroupsInNaturalOrderWithTotals) {
    EXPECT_EQ(outline(model), "Head m.h(1.up.w 2(b w) 10.w)");
    EXPECT_EQ(model.index(1, TensorModel::Dimensions).data().toString(), "4 tensors");
    EXPECT_EQ(model.index(1, TensorModel::Parameters).data().toString(), "11");
}

TEST_F(Tree, FiltersByWordsInAnyCaseOrByAGlob) {
    document.selector.setFilter({"W 2"});
    EXPECT_EQ(outline(model), "m.h(2(w))");
    EXPECT_EQ(model.index(0, TensorModel::Parameters).data().toString(), "2");
    document.selector.setFilter({"m.h.?.*"});
    EXPECT_EQ(outline(model), "m.h(1.up.w 2(b w))");
    document.selector.select({{3}});
    EXPECT_TRUE(document.selector.filter().isEmpty());
}

TEST_F(Tree, SortsGroupedOrFlatAndKeepsItsIndexes) {
    const QPersistentModelIndex head = model.index(0, 0);
    model.sort(TensorModel::Size, Qt::DescendingOrder);
    EXPECT_EQ(outline(model), "m.h(1.up.w 2(b w) 10.w) Head");
    EXPECT_EQ(head.row(), 1);
    model.setGrouped(false);
    EXPECT_EQ(outline(model), "m.h.1.up.w Head m.h.2.b m.h.2.w m.h.10.w");
}

TEST_F(Tree, TurnsEverySelectionIntoRowsAndBack) {
    for (const bool grouped : {true, false}) {
        model.setGrouped(grouped);
        for (unsigned mask = 0; mask < 32; ++mask) {
            Selection selection;
            for (std::size_t i = 0; i < 5; ++i) {
                selection.tensors.insert(selection.tensors.end(), mask >> i & 1, i);
            }
            EXPECT_THAT(model.tensorsIn(model.rowsFor(selection)).tensors,
                        testing::UnorderedElementsAreArray(selection.tensors));
        }
    }
}

TEST(NameTree, HoldsEveryOddNameOnce) {
    std::vector<std::string> names{"", ".", "..", "a", "a.", "a..b", "a.b", "a/b", "/x/y", "/x/z"};
    for (std::string deep; deep.size() < 200;) {
        names.push_back((deep += "d.") + "w");
    }
    const CatalogPtr catalog = catalogOf(names);
    for (std::size_t i = 0; i < names.size(); ++i) {
        EXPECT_EQ(catalog->tree[catalog->tree.nodeOf(i)].path, names[i]);
    }
    EXPECT_EQ(catalog->tree[0].bytes, catalog->checkpoint->storedSize());
}

TEST_F(Window, ListsAndInspectsTheStoredPartsOfAQuantizedWeight) {
    openFile({test::makeTensor("l.weight", {2, 2}, {1, 1, 1, 1}, DType::F8E4M3FN),
              test::makeTensor("l.weight_scale", {}, {0.5})});
    auto& tree = find<QAbstractItemView>("Tensors");
    EXPECT_EQ(outline(*tree.model()), "l.weight(weight weight_scale)");
    select("l.weight");
    trigger("Tensor");
    EXPECT_EQ(text("Maximum"), "0.5");
    tree.setCurrentIndex(tree.model()->index(0, 0, tree.model()->index(0, 0)));
    settle();
    EXPECT_EQ(text("Maximum"), "1");
}

TEST(TableModel, SortsNumbersWithBlanksLast) {
    TableModel model({{"Value", 5, true}}, nullptr);
    const QAbstractItemModelTester tester(&model, QAbstractItemModelTester::FailureReportingMode::Fatal);
    model.setItems({0, 1, 2}, [](std::size_t i, int) { return numberCell(std::array<double, 3>{10, NAN, 9}[i]); });
    model.sort(0, Qt::AscendingOrder);
    EXPECT_EQ(outline(model), "9 10 –");
    model.sort(0, Qt::DescendingOrder);
    EXPECT_EQ(outline(model), "10 9 –");
}

TEST(LayerSeries, FollowEachTensorThroughTheLayers) {
    const CatalogPtr catalog = catalogOf({"h.10.fc1.weight", "h.9.fc1.weight", "h.9.only", "fc2.weight"});
    const std::vector<LayerSeries> series = seriesByLayer(catalog->checkpoint->tensors);
    ASSERT_EQ(series.size(), 1);
    EXPECT_EQ(series[0].name, "fc1");
    EXPECT_THAT(series[0].members, ElementsAre(testing::FieldsAre(9, 1), testing::FieldsAre(10, 0)));
}

TEST(Task, DropsAResultThatWasOvertakenEvenIfItIsAlreadyOnItsWay) {
    Task task;
    std::vector<int> delivered;
    const auto posted = std::make_shared<QSemaphore>();
    task.stream({}, [&delivered, posted](const Task::Post& post) {
        post([&delivered] { delivered.push_back(1); });
        posted->release();
    });
    posted->acquire();
    task.run({}, [] { return 2; }, [&](int result) { delivered.push_back(result); });
    Driver::waitUntil([&] { return !task.isRunning(); });
    EXPECT_THAT(delivered, ElementsAre(2));
}

TEST(Task, ReportsAStopAndAFailure) {
    Task task;
    const QSignalSpy stopped(&task, &Task::stopped);
    const QSignalSpy failed(&task, &Task::failed);
    task.stream({}, [](const Task::Post&) {
        while (true) {
            Job::current().throwIfCancelled();
        }
    });
    task.stop();
    Driver::waitUntil([&] { return !task.isRunning(); });
    EXPECT_EQ(stopped.size(), 1);
    task.stream({}, [](const Task::Post&) { fail("The disk is full"); });
    Driver::waitUntil([&] { return !task.isRunning(); });
    EXPECT_EQ(failed.at(0).at(0).toString(), "The disk is full.");
}

} // namespace
} // namespace ingot::ui
