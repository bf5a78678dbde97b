#include "ui/menus.h"

#include "core/targets/target.h"
#include "ui/charts/picture.h"
#include "ui/commands.h"
#include "ui/dialogs/data_types_dialog.h"
#include "ui/dialogs/files.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/main_window.h"
#include "ui/pages/convert_bar.h"
#include "ui/pages/tree_panel.h"
#include "ui/pages/workspace.h"
#include "ui/widgets/theme.h"

#include <QActionGroup>
#include <QApplication>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>

namespace ingot::ui {
namespace {

std::function<void(Workspace&)> ruleForSelection(Rule::Action action) {
    return [action](Workspace& workspace) {
        workspace.document().editor.addRule({action}, workspace.document().selector.selected());
    };
}

} // namespace

Menus::Menus(MainWindow& window) : QObject(&window), window_(window) {
    addFileMenu(window.menuBar()->addMenu("&File"));
    addEditMenu(window.menuBar()->addMenu("&Edit"));
    addViewMenu(window.menuBar()->addMenu("&View"));
    addConvertMenu(window.menuBar()->addMenu("&Convert"));
    addHelpMenu(window.menuBar()->addMenu("&Help"));
    enableActions();
}

void Menus::follow(Workspace* workspace) {
    workspace_ = workspace;
    if (workspace) {
        Document& document = workspace->document();
        undo_.addStack(&document.editor.undoStack());
        undo_.setActiveStack(&document.editor.undoStack());
        workspace->tree().setGrouped(grouped_->isChecked());
        connect(&document.selector, &Selector::selectionChanged, this, &Menus::enableActions);
        connect(&document.editor, &PlanEditor::draftChanged, this, &Menus::enableActions);
        connect(&document.editor, &PlanEditor::planChanged, this, &Menus::enableActions);
    }
    enableActions();
}

QAction* Menus::add(QMenu* menu, const QString& text, const QKeySequence& key, Needs needs,
                    std::function<void(Workspace&)> command) {
    QAction* action = menu->addAction(text, key, this, [this, command = std::move(command)] { command(*workspace_); });
    actions_.emplace_back(action, needs);
    if (needs == Needs::Selection || needs == Needs::OneTensor) {
        tensorActions_.prepend(action);
    }
    return action;
}

bool Menus::has(const Document& document, Needs needs) {
    switch (needs) {
    case Needs::Selection:
        return !document.selector.selected().empty();
    case Needs::OneTensor:
        return document.selector.current() != nullptr;
    case Needs::FreeNames:
        return document.editor.target().writer().renames;
    case Needs::Draft:
        return document.editor.draft().has_value();
    case Needs::Plan:
        return document.editor.plan() != Plan();
    default:
        return true;
    }
}

void Menus::enableActions() {
    for (const auto& [action, needs] : actions_) {
        action->setEnabled(workspace_ != nullptr && has(workspace_->document(), needs));
    }
}

void Menus::addFileMenu(QMenu* menu) {
    const auto open = [this](PathKind kind) {
        if (const QString path = askForModel(&window_, kind); !path.isEmpty()) {
            window_.open({toPath(path)});
        }
    };
    menu->addAction("&Open File…", QKeySequence::Open, this, [open] { open(PathKind::File); });
    menu->addAction("Open &Folder…", QKeySequence("Ctrl+Shift+O"), this, [open] { open(PathKind::Folder); });
    QMenu* recent = menu->addMenu("Open &Recent");
    connect(menu, &QMenu::aboutToShow, this, [this, recent] {
        recent->clear();
        for (const QString& path : recentModels()) {
            recent->addAction(withoutMnemonics(describeModel(path)), this,
                              [this, path] { window_.open({toPath(path)}); });
        }
        recent->setEnabled(!recent->isEmpty());
    });
    menu->addAction("Open the &Sample", &window_, &MainWindow::openSample);
    add(menu, "Re&load", Qt::Key_F5, Needs::Model, [this](Workspace&) { window_.reload(); });
    menu->addSeparator();
    add(menu, "Co&mpare with File…", QKeySequence("Ctrl+D"), Needs::Model,
        [](Workspace& w) { askToCompare(&w, w.document(), PathKind::File); });
    add(menu, "Compare with Fol&der…", QKeySequence("Ctrl+Shift+D"), Needs::Model,
        [](Workspace& w) { askToCompare(&w, w.document(), PathKind::Folder); });
    menu->addSeparator();
    add(menu, "&Export…", QKeySequence("Ctrl+E"), Needs::Model, &Workspace::exportPlan);
    add(menu, "Save Tensor as .&npy…", {}, Needs::OneTensor, saveTensor);
    add(menu, "Save &Table as CSV…", {}, Needs::Model, saveTensorTable);
    add(menu, "Save Page as &Picture…", QKeySequence("Ctrl+P"), Needs::Model,
        [](Workspace& w) { savePicture(w.currentPage()); });
    menu->addSeparator();
    add(menu, "&Close", QKeySequence("Ctrl+W"), Needs::Model, [this](Workspace&) { window_.closeModel(); });
    menu->addAction("&Quit", QKeySequence("Ctrl+Q"), &window_, &QWidget::close);
}

void Menus::addEditMenu(QMenu* menu) {
    menu->addAction(undo_.createUndoAction(this));
    menu->actions().back()->setShortcut(QKeySequence::Undo);
    menu->addAction(undo_.createRedoAction(this));
    menu->actions().back()->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
    menu->addSeparator();
    add(menu, "&Copy Names", QKeySequence("Ctrl+Shift+C"), Needs::Selection, copyNames);
    add(menu, "&Filter", QKeySequence::Find, Needs::Model, [](Workspace& w) { w.tree().focusFilter(); });
    menu->addSeparator();
    add(menu, "Select by &Pattern…", QKeySequence("Ctrl+Shift+F"), Needs::Model, selectByPattern);
    QMenu* types = menu->addMenu("Select by &Type");
    actions_.emplace_back(types->menuAction(), Needs::Model);
    connect(types, &QMenu::aboutToShow, this, [this, types] { listTypes(types); });
    add(menu, "Select in Every &Layer", QKeySequence("Ctrl+L"), Needs::OneTensor, selectInEveryLayer);
    add(menu, "Select &None", Qt::Key_Escape, Needs::Model, [](Workspace& w) {
        // A second press lifts the filter.
        if (w.document().selector.selected().empty()) {
            w.document().selector.setFilter({});
        }
        w.document().selector.select({});
    });
}

void Menus::listTypes(QMenu* menu) {
    menu->clear();
    for (const TypeTotal& total : workspace_->document().catalog->totals) {
        menu->addAction(withoutMnemonics(textOf(total.label)), this,
                        [this, type = total.label] { workspace_->document().selector.selectMatching({.type = type}); });
    }
}

void Menus::addViewMenu(QMenu* menu) {
    for (int number = 1; const PageType& page : pageTypes()) {
        add(menu, page.title, QKeySequence(QString("Ctrl+%1").arg(number++)), Needs::Model,
            [id = page.id](Workspace& w) { w.document().reveal(id); });
    }
    menu->addSeparator();
    grouped_ = add(menu, "&Group by Name", QKeySequence("Ctrl+G"), Needs::Model, [this](Workspace& w) {
        w.tree().setGrouped(grouped_->isChecked());
        QSettings().setValue("grouped", grouped_->isChecked());
    });
    grouped_->setCheckable(true);
    grouped_->setChecked(QSettings().value("grouped", true).toBool());
    menu->addSeparator();
    auto* themes = new QActionGroup(this);
    for (const auto& [text, choice] : {std::pair{"&System Theme", ThemeChoice::System},
                                       {"&Light Theme", ThemeChoice::Light},
                                       {"&Dark Theme", ThemeChoice::Dark}}) {
        QAction* action = themes->addAction(menu->addAction(text, this, [chosen = choice] { chooseTheme(chosen); }));
        action->setCheckable(true);
        action->setChecked(choice == themeChoice());
    }
}

void Menus::addConvertMenu(QMenu* menu) {
    add(menu, "Choose a &Conversion", QKeySequence("Ctrl+K"), Needs::Model,
        [](Workspace& w) { w.convertBar().chooseConversion(); });
    add(menu, "&Apply", QKeySequence("Ctrl+Return"), Needs::Draft,
        [](Workspace& w) { w.document().editor.applyDraft(w.document().selector.selected()); });
    add(menu, "Apply to A&ll", QKeySequence("Ctrl+Shift+Return"), Needs::Draft,
        [](Workspace& w) { w.document().editor.applyDraft({}); });
    menu->addSeparator();
    add(menu, "Merge an Adap&ter…", {}, Needs::Model, askToMerge);
    add(menu, "&Drop from the Export", QKeySequence("Shift+Del"), Needs::Selection,
        ruleForSelection(Rule::Action::Drop));
    add(menu, "&Keep Unconverted", QKeySequence("Ctrl+Shift+K"), Needs::Selection,
        ruleForSelection(Rule::Action::Keep));
    add(menu, "&Rename Prefix…", QKeySequence("Ctrl+R"), Needs::FreeNames, renamePrefix);
    menu->addSeparator();
    add(menu, "L&oad Recipe…", {}, Needs::Model, loadPlan);
    add(menu, "&Save Recipe…", QKeySequence::Save, Needs::Plan, savePlan);
    add(menu, "Copy as Co&mmand", QKeySequence("Ctrl+M"), Needs::Model, copyCommand);
    add(menu, "Clear the &Plan", {}, Needs::Plan,
        [](Workspace& w) { w.document().editor.editPlan("clear plan", [](Plan& plan) { plan = {}; }); });
}

void Menus::addHelpMenu(QMenu* menu) {
    menu->addAction("&Data Types", QKeySequence::HelpContents, this, [this] {
        auto* dialog = new DataTypesDialog(&window_);
        dialog->setAttribute(Qt::WA_DeleteOnClose);
        dialog->show();
    });
    menu->addAction("&About Ingot", this, [this] {
        QMessageBox::about(
            &window_, "About Ingot",
            "Ingot " + QApplication::applicationVersion() +
                "\nExplore, re-cast and requantize model checkpoints.\nFree software under the MIT licence.");
    });
}

} // namespace ingot::ui
