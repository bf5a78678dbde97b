#pragma once

#include "core/convert/plan.h"
#include "ui/document/catalog.h"
#include "ui/document/task.h"

#include <QMainWindow>

class QStackedWidget;

namespace ingot::ui {

class Menus;
class StartPage;
class Workspace;

/// Opens and closes models. It shows the start page, or the open model's workspace.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    /// Opens one model, or the first of two and compares it with the second. Shards of a model count once.
    /// Adapters that come with a model are merged into it.
    void open(const std::vector<fs::path>& paths);
    /// The same, but adapters are merged into the model that is open.
    void takeDrop(const std::vector<fs::path>& paths);
    void openSample();
    /// Opens the model again, with its plan.
    void reload();
    void closeModel();

    /// Null on the start page.
    [[nodiscard]] Workspace* workspace() const { return workspace_; }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    /// `locate` runs on the worker, and gives the paths to open.
    void load(std::function<std::vector<fs::path>()> locate, const Plan& plan = {});
    void showWorkspace(const CatalogPtr& catalog);
    void showStartPage();
    void discardWorkspace();
    void reportFailure(const QString& message);
    [[nodiscard]] bool mayDiscardPlan();

    Task opening_{this};
    QStackedWidget* stack_;
    Menus* menus_;
    QWidget* waiting_;
    StartPage* start_ = nullptr;
    Workspace* workspace_ = nullptr;
};

} // namespace ingot::ui
