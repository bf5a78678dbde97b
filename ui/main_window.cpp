#include "ui/main_window.h"

#include "core/convert/demo_model.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/error.h"
#include "core/passes/merge/merge.h"
#include "ui/commands.h"
#include "ui/dialogs/files.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/menus.h"
#include "ui/pages/start_page.h"
#include "ui/pages/workspace.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/task_bar.h"

#include <QApplication>
#include <QDragEnterEvent>
#include <QMessageBox>
#include <QMimeData>
#include <QSettings>
#include <QStackedWidget>

namespace ingot::ui {
namespace {

std::vector<fs::path> pathsIn(const QMimeData& data) {
    std::vector<fs::path> paths;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) {
            paths.push_back(toPath(url.toLocalFile()));
        }
    }
    return paths;
}

/// Never as a move, after which a file manager would delete the files.
bool acceptAsCopy(QDropEvent& event) {
    event.setDropAction(Qt::CopyAction);
    event.setAccepted(!pathsIn(*event.mimeData()).empty());
    return event.isAccepted();
}

std::vector<fs::path> modelsAmong(const std::vector<fs::path>& paths) {
    std::vector<fs::path> models;
    for (const fs::path& path : paths) {
        const fs::path model = modelAt(absolutePath(path));
        if (std::ranges::find(models, model) == models.end()) {
            models.push_back(model);
        }
    }
    return models;
}

/// Takes the adapters out of a list that has a model too.
std::vector<Merge> takeAdapters(std::vector<fs::path>& paths) {
    std::vector<Merge> merges;
    std::vector<fs::path> models;
    for (const fs::path& path : paths) {
        if (paths.size() > 1 && isAdapter(path)) {
            merges.push_back({path.string()});
        } else {
            models.push_back(path);
        }
    }
    if (models.empty()) {
        return {};
    }
    paths = std::move(models);
    return merges;
}

/// Names the file that was asked for too, where that led to a whole model.
QString titleFor(const fs::path& asked, const fs::path& model) {
    const bool ledOn = isRegularFile(asked) && asked.filename() != model.filename();
    return textOf("{}{}[*] — Ingot", ledOn ? asked.filename().string() + " — " : "", modelName(model));
}

} // namespace

MainWindow::MainWindow() : stack_(new QStackedWidget), menus_(new Menus(*this)), waiting_(new TaskBar(opening_)) {
    setWindowTitle("Ingot");
    setWindowIcon(QIcon(":/icons/ingot.png"));
    setAcceptDrops(true);
    setCentralWidget(widgetOf(column({row({Stretch{}, waiting_, Stretch{}}), Grow{stack_}}, {}, 0)));
    waiting_->layout()->setContentsMargins(8, 8, 8, 8);
    if (!restoreGeometry(QSettings().value("geometry").toByteArray())) {
        resize(QSize(1400, 860).boundedTo(screen()->availableSize()));
    }
    QApplication::instance()->installEventFilter(this);
    // An edit made meanwhile would be lost unasked.
    connect(&opening_, &Task::runningChanged, this,
            [this] { stack_->setEnabled(!workspace_ || !opening_.isRunning()); });
    connect(&opening_, &Task::failed, this, &MainWindow::reportFailure);
    connect(&opening_, &Task::stopped, this, &MainWindow::showStartPage);
}

MainWindow::~MainWindow() {
    delete workspace_;
}

void MainWindow::open(const std::vector<fs::path>& paths) {
    if (mayDiscardPlan()) {
        load([paths] { return paths; });
    }
}

void MainWindow::takeDrop(const std::vector<fs::path>& paths) {
    if (!workspace_) {
        open(paths);
        return;
    }
    opening_.run(
        "Opening",
        [paths, own = workspace_->document().checkpoint().path] {
            std::vector<fs::path> models = modelsAmong(paths);
            // The open model is read again only if it matters whether it is an adapter itself.
            if (!std::ranges::all_of(models, isAdapter)) {
                return std::vector<Merge>();
            }
            models.push_back(own);
            return takeAdapters(models);
        },
        [this, paths](const std::vector<Merge>& merges) {
            if (merges.empty() || !workspace_) {
                open(paths);
            } else if (!QApplication::activeModalWidget()) {
                mergeInto(workspace_->document(), merges);
            }
        });
}

void MainWindow::openSample() {
    if (mayDiscardPlan()) {
        load([folder = sampleFolder(DemoModel::Base), fineTuned = sampleFolder(DemoModel::FineTuned)] {
            std::ignore = makeFolders(folder.parent_path());
            writeDemoModel(folder);
            writeDemoModel(fineTuned, DemoModel::FineTuned);
            return std::vector{folder};
        });
    }
}

void MainWindow::reload() {
    load([path = workspace_->document().checkpoint().path] { return std::vector{path}; },
         workspace_->document().editor.plan());
}

void MainWindow::load(std::function<std::vector<fs::path>()> locate, const Plan& plan) {
    if (start_) {
        start_->showProblem({});
    }
    opening_.stream("Opening", [this, locate = std::move(locate), plan](const Task::Post& post) {
        const std::vector<fs::path> paths = locate();
        std::vector<fs::path> models = modelsAmong(paths);
        const std::vector<Merge> merges = takeAdapters(models);
        if (models.size() > 2) {
            fail("These are {} different models. Open one, or two to compare them", models.size());
        }
        post([this, models, merges, plan,
              title = titleFor(merges.empty() ? paths.front() : models.front(), models.front()),
              catalog = makeLarge<Catalog>(openCheckpoint(models.front()))] {
            // A dialog or menu that is open belongs to the model that is open.
            if (workspace_ && (QApplication::activeModalWidget() || QApplication::activePopupWidget())) {
                workspace_->announce("The other model was not opened, since this one was in use");
                return;
            }
            showWorkspace(catalog);
            setWindowTitle(title);
            workspace_->document().editor.editPlan("restore plan", [&](Plan& fresh) { fresh = plan; });
            mergeInto(workspace_->document(), merges);
            if (models.size() > 1) {
                workspace_->document().compareWith(models.back());
            }
            rememberModel(fromPath(models.front()));
        });
    });
}

void MainWindow::showWorkspace(const CatalogPtr& catalog) {
    discardWorkspace();
    workspace_ = new Workspace(catalog, menus_->tensorActions());
    menus_->follow(workspace_);
    stack_->setCurrentIndex(stack_->addWidget(workspace_));
    stack_->setEnabled(true);
    workspace_->setFocus();

    const Document& document = workspace_->document();
    for (const auto signal : {&PlanEditor::planChanged, &PlanEditor::exported}) {
        connect(&document.editor, signal, this,
                [this, &document] { setWindowModified(document.editor.hasUnexportedPlan()); });
    }
    connect(&document, &Document::openRequested, this, &MainWindow::open);
    connect(workspace_, &Workspace::reloadRequested, this, &MainWindow::reload);
}

/// It is made only when needed, since most launches go straight to a model.
void MainWindow::showStartPage() {
    if (workspace_) {
        return;
    }
    if (!start_) {
        start_ = new StartPage;
        stack_->addWidget(start_);
        connect(start_, &StartPage::pathChosen, this, [this](const QString& path) { open({toPath(path)}); });
        connect(start_, &StartPage::sampleChosen, this, &MainWindow::openSample);
    }
    stack_->setCurrentWidget(start_);
}

void MainWindow::discardWorkspace() {
    menus_->follow(nullptr);
    delete std::exchange(workspace_, nullptr);
    setWindowModified(false);
    setWindowTitle("Ingot");
}

void MainWindow::closeModel() {
    if (mayDiscardPlan()) {
        discardWorkspace();
        showStartPage();
    }
}

void MainWindow::reportFailure(const QString& message) {
    if (workspace_) {
        warn(this, "Not Opened", message);
    } else {
        showStartPage();
        start_->showProblem(message);
    }
}

bool MainWindow::mayDiscardPlan() {
    if (!workspace_ || !workspace_->document().editor.hasUnexportedPlan()) {
        return true;
    }
    QMessageBox box(QMessageBox::NoIcon, "Unexported Plan", "The plan has not been exported. Discard it?",
                    QMessageBox::Cancel, this);
    const QPushButton* discard = box.addButton("&Discard", QMessageBox::DestructiveRole);
    const QPushButton* exportFirst = box.addButton("&Export…", QMessageBox::AcceptRole);
    box.exec();
    if (box.clickedButton() == exportFirst) {
        workspace_->exportPlan();
    }
    return box.clickedButton() == discard;
}

bool MainWindow::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::FileOpen) {
        open({toPath(static_cast<QFileOpenEvent*>(event)->file())});
        return true;
    }
    // On X11 a text field would claim Export's and Compare's shortcuts as Emacs keys.
    if (event->type() == QEvent::ShortcutOverride) {
        const QKeyCombination keys = static_cast<QKeyEvent*>(event)->keyCombination();
        return keys == (Qt::CTRL | Qt::Key_E) || keys == (Qt::CTRL | Qt::Key_D);
    }
    return QMainWindow::eventFilter(watched, event);
}

void MainWindow::showEvent(QShowEvent* /*event*/) {
    if (!opening_.isRunning()) {
        showStartPage();
    }
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(mayDiscardPlan());
    QSettings().setValue("geometry", saveGeometry());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    acceptAsCopy(*event);
}

void MainWindow::dropEvent(QDropEvent* event) {
    if (acceptAsCopy(*event)) {
        // Later, so that the program dragged from does not wait while this one asks a question.
        QTimer::singleShot(0, this, [this, paths = pathsIn(*event->mimeData())] { takeDrop(paths); });
    }
}

} // namespace ingot::ui
