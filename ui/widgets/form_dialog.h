#pragma once

#include <QDialog>

class QFormLayout;
class QLabel;
class QLineEdit;
class QPlainTextEdit;

namespace ingot::ui {

/// A few labelled fields over OK and Cancel.
class FormDialog : public QDialog {
public:
    FormDialog(QWidget* parent, const QString& title, const QString& explanation);

    void addField(const QString& label, QWidget* field);
    QLineEdit* addLine(const QString& label, const QString& text = {});
    QPlainTextEdit* addLines(const QString& label, const QString& text);

    /// Runs the dialog. OK calls `read`; if that throws Error, the dialog shows it and stays open.
    bool ask(std::function<void()> read = [] {});
    void accept() override;

private:
    QFormLayout* form_;
    QLabel* problem_;
    std::function<void()> read_;
};

/// A message box for text that may come from a file.
void warn(QWidget* parent, const QString& title, const QString& message);

} // namespace ingot::ui
