#include "ui/commands.h"

#include "core/convert/command.h"
#include "core/convert/converter.h"
#include "core/convert/export.h"
#include "core/convert/extract.h"
#include "core/convert/recipe.h"
#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "ui/dialogs/files.h"
#include "ui/dialogs/plan_dialogs.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/pages/workspace.h"
#include "ui/widgets/form_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QLineEdit>

namespace ingot::ui {
namespace {

constexpr auto recipeFilter = "Recipes (*.json)";

/// Asks where, then writes in the background.
void saveAs(Workspace& workspace, const QString& title, const std::string& name, const QString& filter,
            std::function<void(const fs::path&, bool replace)> write) {
    if (const std::optional<Destination> place = askWhereToSave(&workspace, title, textOf(name), filter)) {
        workspace.perform("Saving", [&workspace, place, write = std::move(write)](const Task::Post& post) {
            write(place->path, place->replace);
            post([&workspace, place] { workspace.announce(textOf("Saved {}", place->path.filename().string())); });
        });
    }
}

} // namespace

void saveTensor(Workspace& workspace) {
    const Tensor* tensor = workspace.document().selector.current();
    saveAs(workspace, "Save Tensor", tensor->name + ".npy", "NumPy arrays (*.npy)",
           [source = workspace.document().catalog->checkpoint, tensor](const fs::path& path, bool replace) {
               saveNpy(*source, *tensor, path, replace);
           });
}

void saveTensorTable(Workspace& workspace) {
    saveAs(workspace, "Save Tensor Table", "tensors.csv", "Tables (*.csv)",
           [source = workspace.document().catalog->checkpoint](const fs::path& path, bool replace) {
               saveCsv(*source, path, replace);
           });
}

void savePlan(Workspace& workspace) {
    saveAs(workspace, "Save Recipe", "recipe.json", recipeFilter,
           [source = workspace.document().catalog->checkpoint, plan = workspace.document().editor.plan()](
               const fs::path& path, bool replace) { saveRecipe(plan, path, replace, source->files); });
}

void loadPlan(Workspace& workspace) {
    const fs::path path = toPath(askForFile(&workspace, "Load Recipe", recipeFilter));
    if (!path.empty()) {
        workspace.perform("Loading", [&workspace, path](const Task::Post& post) {
            post([&workspace, loaded = loadRecipe(path)] {
                workspace.document().editor.editPlan("recipe", [&](Plan& plan) { plan = loaded; });
            });
        });
    }
}

void mergeInto(Document& document, const std::vector<Merge>& merges) {
    if (!merges.empty()) {
        document.editor.editPlan("merge",
                                 [&](Plan& plan) { std::ranges::copy(merges, std::back_inserter(plan.merges)); });
        document.reveal(PageId::Preview);
    }
}

void askToMerge(Workspace& workspace) {
    const fs::path path = toPath(askForModel(&workspace, PathKind::File, "Merge Adapter"));
    if (!path.empty()) {
        workspace.perform("Opening", [&workspace, path](const Task::Post& post) {
            post([&workspace, adapter = wholeModelOf(path)] { mergeInto(workspace.document(), {{adapter.string()}}); });
        });
    }
}

void copyCommand(Workspace& workspace) {
    const Document& document = workspace.document();
    workspace.perform(
        "Copying", [&workspace, converter = document.converter, plan = document.editor.plan()](const Task::Post& post) {
            const fs::path destination = suggestDestination(converter->applyUnchecked(plan));
            post([&workspace, command = toCommand(plan, converter->source()->path, destination)] {
                QApplication::clipboard()->setText(QString::fromStdString(command));
                workspace.announce("Copied the command");
            });
        });
}

void copyNames(Workspace& workspace) {
    const Document& document = workspace.document();
    QStringList names;
    for (const std::size_t i : document.selector.selected()) {
        names << QString::fromStdString(document.selector.current() ? document.selector.current()->name
                                                                    : document.checkpoint().tensors[i].name);
    }
    QApplication::clipboard()->setText(names.join('\n'));
}

void selectByPattern(Workspace& workspace) {
    FormDialog dialog(&workspace, "Select by Pattern",
                      "Words that a name must contain, or a glob over the whole name: *.layers.?.mlp.*");
    const QLineEdit* pattern =
        dialog.addLine("&Pattern", QString::fromStdString(workspace.document().selector.filter().text));
    if (dialog.ask()) {
        workspace.document().selector.selectMatching({pattern->text().toStdString()});
    }
}

void selectInEveryLayer(Workspace& workspace) {
    Document& document = workspace.document();
    document.selector.selectMatching(
        {globAcrossLayers(document.catalog->nameOf(document.selector.selected().front()))});
}

void renamePrefix(Workspace& workspace) {
    Document& document = workspace.document();
    const NameTree& tree = document.catalog->tree;
    const std::string_view suggestion = tree.size() > 1 && tree[1].isGroup() ? tree[1].path : "";
    if (const auto rename = askRename(&workspace, std::string(suggestion))) {
        document.editor.editPlan("rename", [&](Plan& plan) { plan.renames.push_back(*rename); });
    }
}

} // namespace ingot::ui
