#include "ui/widgets/form_dialog.h"

#include "core/io/error.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>

namespace ingot::ui {

FormDialog::FormDialog(QWidget* parent, const QString& title, const QString& explanation)
    : QDialog(parent), form_(new QFormLayout), problem_(makeParagraph({}, Tone::Danger)) {
    setWindowTitle(title);
    setMinimumWidth(fontMetrics().horizontalAdvance('0') * 66);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    setLayout(column({makeParagraph(explanation, Tone::Muted), form_, problem_, buttons}, {16, 16, 16, 16}, 12));
    problem_->hide();
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
}

void FormDialog::addField(const QString& label, QWidget* field) {
    field->setAccessibleName(QString(label).remove('&'));
    form_->addRow(label, field);
    if (form_->rowCount() == 1) {
        field->setFocus();
    }
}

QLineEdit* FormDialog::addLine(const QString& label, const QString& text) {
    auto* line = new QLineEdit(text);
    addField(label, line);
    return line;
}

QPlainTextEdit* FormDialog::addLines(const QString& label, const QString& text) {
    auto* lines = new QPlainTextEdit(text);
    lines->setTabChangesFocus(true);
    addField(label, lines);
    return lines;
}

bool FormDialog::ask(std::function<void()> read) {
    read_ = std::move(read);
    return exec() == Accepted;
}

void FormDialog::accept() {
    try {
        read_();
        QDialog::accept();
    } catch (const Error& error) {
        showText(problem_, sentence(error.what()));
    }
}

void warn(QWidget* parent, const QString& title, const QString& message) {
    auto* box = new QMessageBox(QMessageBox::Warning, title, message, QMessageBox::Ok, parent);
    box->setTextFormat(Qt::PlainText);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
}

} // namespace ingot::ui
