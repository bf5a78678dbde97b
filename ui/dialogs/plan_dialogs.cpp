#include "ui/dialogs/plan_dialogs.h"

#include "core/io/error.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/models/value_item.h"
#include "ui/widgets/conversion_editor.h"
#include "ui/widgets/form_dialog.h"

#include <QDoubleSpinBox>
#include <QLineEdit>
#include <QPlainTextEdit>

namespace ingot::ui {
namespace {

QString oneToALine(const std::vector<std::string>& globs) {
    QStringList lines;
    std::ranges::transform(globs, std::back_inserter(lines), QString::fromStdString);
    return lines.join('\n');
}

std::vector<std::string> globsIn(const QPlainTextEdit& field) {
    std::vector<std::string> globs;
    for (const QString& line : field.toPlainText().split('\n', Qt::SkipEmptyParts)) {
        globs.push_back(line.toStdString());
    }
    return globs;
}

} // namespace

std::optional<Rule> askRule(QWidget* parent, const Rule& rule, std::vector<Scheme> schemes) {
    FormDialog dialog(parent, "Edit Rule",
                      "Write one glob a line, such as *.mlp.*; none means every tensor. "
                      "Of the rules that match a tensor, the last wins.");
    QComboBox* action = makeChoice("Action", {"Convert", "Keep as it is", "Drop"});
    auto* editor = new ConversionEditor;
    dialog.addField("&Action", action);
    dialog.addField({}, editor);
    editor->offer(std::move(schemes));
    editor->setConversion(rule);
    QObject::connect(editor, &ConversionEditor::edited, editor,
                     [editor] { editor->setConversion(editor->conversion()); });
    QObject::connect(action, &QComboBox::currentIndexChanged, editor,
                     [editor](int index) { editor->setEnabled(index == 0); });
    action->setCurrentIndex(static_cast<int>(rule.action));
    const QPlainTextEdit* only = dialog.addLines("&Only", oneToALine(rule.only));
    const QPlainTextEdit* except = dialog.addLines("&Except", oneToALine(rule.except));
    dialog.resize(dialog.minimumWidth() * 4 / 3, 380);

    Rule edited;
    const auto read = [&] {
        if (editor->isEnabled() && !editor->conversion()) {
            fail("Choose what to convert to");
        }
        edited = editor->isEnabled() ? *editor->conversion() : Rule{static_cast<Rule::Action>(action->currentIndex())};
        edited.only = globsIn(*only);
        edited.except = globsIn(*except);
    };
    return dialog.ask(read) ? std::optional(edited) : std::nullopt;
}

std::optional<Rename> askRename(QWidget* parent, const std::string& prefix) {
    FormDialog dialog(parent, "Rename Prefix",
                      "Changes the start of every name that has this prefix. Leave the new one empty to strip it.");
    const QLineEdit* from = dialog.addLine("&Prefix", QString::fromStdString(prefix));
    const QLineEdit* to = dialog.addLine("&New prefix");
    const auto check = [&] {
        if (from->text() == to->text()) {
            fail("The two prefixes are the same");
        }
    };
    return dialog.ask(check) ? std::optional(Rename{from->text().toStdString(), to->text().toStdString()})
                             : std::nullopt;
}

std::optional<double> askStrength(QWidget* parent, const Merge& merge) {
    FormDialog dialog(parent, "Strength",
                      textOf("How much of {} to merge. At 1 it is as trained; a negative strength takes it away.",
                             modelName(merge.adapter)));
    auto* strength = new QDoubleSpinBox;
    strength->setRange(std::min(merge.strength, -100.0), std::max(merge.strength, 100.0));
    strength->setDecimals(3);
    strength->setSingleStep(0.05);
    strength->setValue(merge.strength);
    strength->selectAll();
    dialog.addField("&Strength", strength);
    return dialog.ask() ? std::optional(strength->value()) : std::nullopt;
}

std::optional<MetadataEdit> askMetadata(QWidget* parent, const MetadataEdit& entry, const Checkpoint& checkpoint) {
    const bool isNew = entry.key.empty();
    const bool wasJson = isJsonTree(entry.value.value_or(""));
    QString explanation = wasJson ? "This value is JSON." : "A value is any text. One that is JSON is shown as a tree.";
    if (const TypedValue* typed = findTyped(checkpoint, entry.key)) {
        explanation = textOf("This value keeps its type, {}.", typed->typeLabel());
    }
    FormDialog dialog(parent, isNew ? "Add Metadata" : "Edit Metadata", explanation);
    QLineEdit* key = dialog.addLine("&Key", QString::fromStdString(entry.key));
    QPlainTextEdit* value = dialog.addLines("&Value", QString::fromStdString(entry.value.value_or("")));
    if (!isNew) {
        key->setEnabled(false);
        value->setFocus();
    }
    MetadataEdit edited;
    const auto read = [&] {
        edited = {isNew ? key->text().toStdString() : entry.key, value->toPlainText().toStdString()};
        if (edited.key.empty()) {
            fail("The key is empty");
        }
        if (const TypedValue* typed = findTyped(checkpoint, edited.key)) {
            (void)typed->withText(*edited.value);
        }
        if (wasJson && edited.value->find_first_of("{[") == 0 && !isJsonTree(*edited.value)) {
            fail("The value is no longer valid JSON");
        }
    };
    return dialog.ask(read) ? std::optional(edited) : std::nullopt;
}

} // namespace ingot::ui
