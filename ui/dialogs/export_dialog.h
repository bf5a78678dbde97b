#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

#include <QDialog>
#include <QElapsedTimer>
#include <QTimer>

class QLineEdit;
class QProgressBar;

namespace ingot {
struct LoadingHint;
}

namespace ingot::ui {

class FileList;
struct ExportQuote;

/// Where to export and what will be written; then its progress; then what to do with the result.
/// A conversion that is being previewed joins the plan first.
class ExportDialog : public QDialog {
public:
    ExportDialog(Document& document, QWidget* parent);

    /// During an export, cancels that and stays open.
    void reject() override;

protected:
    bool event(QEvent* event) override;

private:
    enum class Stage : std::uint8_t { Choosing, Writing, Done };

    QWidget* makeForm();
    QWidget* makeLoading();
    void takeDraft();
    void setStage(Stage stage);
    [[nodiscard]] fs::path destination() const;
    void browse();
    void readShardSize();
    void requestQuote();
    void showQuote(const ExportQuote& quote);
    void showProblem(const QString& message);
    void enableExport();
    void start();
    void followForecast();
    void write();
    void showProgress();
    void finish(std::uint64_t size, const std::vector<std::string>& notices, const LoadingHint& hint);

    Document& document_;
    Stage stage_ = Stage::Choosing;
    bool isQuoted_ = false;
    bool wantsSuggestion_ = true;   ///< Until the user names a destination.
    std::optional<Rule> previewed_; ///< The draft that the dialog put into the plan.
    QString idleness_;              ///< Why it could not, as it converts nothing.
    QLineEdit* destination_;
    QComboBox* shardSize_;
    QComboBox* compression_;
    QCheckBox* replace_;
    QWidget* form_;
    QLabel* scope_;
    QWidget* scopeBanner_;
    QLabel* headline_;
    QLabel* details_;
    FileList* files_;
    QLabel* advice_;
    QLineEdit* code_;
    QWidget* loading_;
    QLabel* notices_;
    QLabel* problem_;
    QProgressBar* progress_;
    QPushButton* export_;
    QPushButton* compare_;
    QPushButton* reveal_;
    QPushButton* close_;
    QTimer ticker_;
    QElapsedTimer elapsed_;
    Task quoteTask_{this};
    Task exportTask_{this};
};

} // namespace ingot::ui
