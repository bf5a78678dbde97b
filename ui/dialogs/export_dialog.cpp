#include "ui/dialogs/export_dialog.h"

#include "core/archive/compression.h"
#include "core/convert/export.h"
#include "core/convert/file_choices.h"
#include "core/convert/loading.h"
#include "core/convert/plan_edits.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "ui/dialogs/export_quote.h"
#include "ui/dialogs/file_list.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/widgets/task_bar.h"

#include <QClipboard>
#include <QDesktopServices>
#include <QEvent>
#include <QFileDialog>
#include <QFontDatabase>
#include <QFormLayout>
#include <QGuiApplication>
#include <QLineEdit>
#include <QProgressBar>

namespace ingot::ui {
namespace {

constexpr int progressSteps = 1000;

QString bulleted(const std::vector<std::string>& notices) {
    QStringList lines;
    for (const std::string& notice : notices) {
        lines << "• " + sentence(notice);
    }
    return lines.join('\n');
}

} // namespace

ExportDialog::ExportDialog(Document& document, QWidget* parent)
    : QDialog(parent), document_(document), destination_(new QLineEdit),
      shardSize_(makeChoice("Shard size", {"as in the source", "500MB", "2GB", "5GB", "50GB"})),
      compression_(makeChoice("Compression")),
      replace_(makeCheckBox("Re&place what is there", "A file that the source reads is never replaced.")),
      form_(makeForm()), scope_(makeParagraph()),
      scopeBanner_(widgetOf(row({Grow{scope_}, makeButton("&Apply to All", this,
                                                          [this] {
                                                              scopeBanner_->hide();
                                                              idleness_.clear();
                                                              document_.editor.addRule(*previewed_, {});
                                                              requestQuote();
                                                          })},
                                {10, 6, 6, 6}))),
      headline_(makeLabel({}, Tone::Heading)), details_(makeParagraph({}, Tone::Muted)),
      files_(new FileList([this](const std::string& name, bool isWritten) {
          document_.editor.editPlan("choice of files", [&](Plan& plan) { chooseFile(plan, name, isWritten); });
      })),
      advice_(makeParagraph()), code_(new QLineEdit), loading_(makeLoading()), notices_(makeParagraph()),
      problem_(makeParagraph({}, Tone::Danger)), progress_(new QProgressBar),
      export_(makeButton("&Export", this, [this] { start(); })),
      compare_(makeButton("&Compare with Source", this,
                          [this] {
                              document_.compareWith(destination());
                              accept();
                          })),
      reveal_(makeButton(
          "&Show in Folder", this,
          [this] { QDesktopServices::openUrl(QUrl::fromLocalFile(fromPath(destination().parent_path()))); })),
      close_(makeButton({}, this, [this] { reject(); })) {
    setWindowTitle("Export");
    headline_->setObjectName("Headline");
    details_->setObjectName("Details");
    notices_->setObjectName("Notices");
    problem_->setObjectName("Problem");
    progress_->setAccessibleName("Export progress");
    progress_->setMaximum(progressSteps);
    scope_->setObjectName("Scope");
    setBackground(scopeBanner_, QPalette::Highlight);
    setLayout(column({scopeBanner_, form_, makeDivider(),
                      column({row({headline_, Stretch{}, new TaskBar(quoteTask_)}), details_}, {}, 4), progress_,
                      problem_, loading_, Grow{files_}, notices_, row({reveal_, Stretch{}, close_, compare_, export_})},
                     {18, 18, 18, 16}, 12));
    resize(fontMetrics().horizontalAdvance('0') * 86, fontMetrics().height() * 36);
    takeDraft();
    destination_->setFocus();
    setStage(Stage::Choosing);
    requestQuote();

    connect(&document.editor, &PlanEditor::planChanged, this, &ExportDialog::requestQuote);
    connect(&document.editor, &PlanEditor::draftChanged, this, &ExportDialog::requestQuote);
    connect(&document.analysis, &PlanAnalysis::forecastChanged, this, &ExportDialog::followForecast);
    connect(&document.editor, &PlanEditor::ruleRefused, this, [this](const QString& reason) {
        idleness_ = reason;
        scope_->setText(reason);
        requestQuote();
    });
    connect(&ticker_, &QTimer::timeout, this, &ExportDialog::showProgress);
    connect(&quoteTask_, &Task::failed, this, &ExportDialog::showProblem);
    connect(&exportTask_, &Task::failed, this, [this](const QString& message) {
        setStage(Stage::Choosing);
        showProblem(message);
        isQuoted_ = true;
        enableExport();
    });
    connect(&exportTask_, &Task::stopped, this, [this] {
        setStage(Stage::Choosing);
        headline_->setText("Cancelled");
        details_->setText("Nothing was written.");
    });
}

void ExportDialog::takeDraft() {
    previewed_ = document_.editor.draft();
    const std::vector<std::size_t>& selected = document_.selector.selected();
    scopeBanner_->setHidden(!previewed_ || selected.empty() ||
                            selected.size() == document_.checkpoint().tensors.size());
    if (previewed_) {
        scope_->setText(textOf("As previewed, {} is applied only to the {}.", previewed_->effect(),
                               countOf(selected.size(), "selected tensor")));
        document_.editor.applyDraft(selected);
    }
}

QWidget* ExportDialog::makeLoading() {
    advice_->setObjectName("Advice");
    code_->setAccessibleName("Line that loads it");
    code_->setReadOnly(true);
    code_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    QPushButton* copy = makeButton("Cop&y", this, [this] { QGuiApplication::clipboard()->setText(code_->text()); });
    return widgetOf(column({advice_, widgetOf(row({Grow{code_}, copy}))}, {}, 4));
}

QWidget* ExportDialog::makeForm() {
    destination_->setAccessibleName("Destination");
    shardSize_->setEditable(true);
    shardSize_->setInsertPolicy(QComboBox::NoInsert);
    if (const auto size = document_.editor.plan().shardSize) {
        shardSize_->setEditText(QString::number(*size));
    }
    for (const CompressionInfo& choice : allCompressions()) {
        compression_->addItem(textOf(choice.title), static_cast<int>(choice.compression));
        compression_->setItemData(compression_->count() - 1, textOf(choice.summary), Qt::ToolTipRole);
    }
    auto* form = new QFormLayout;
    form->setContentsMargins({});
    form->addRow(makeCaption("Export &to", destination_),
                 row({Grow{destination_}, makeButton("&Browse…", this, [this] { browse(); })}));
    form->addRow(QString(), replace_);
    form->addRow(makeCaption("Shard si&ze", shardSize_), row({shardSize_, Stretch{}}));
    form->addRow(makeCaption("Co&mpression", compression_), row({compression_, Stretch{}}));
    form->setRowVisible(2, document_.editor.target().writer().shards && !document_.editor.target().loadsOneFile());
    replace_->hide();

    connect(destination_, &QLineEdit::textChanged, this, [this] {
        wantsSuggestion_ = false;
        replace_->setChecked(false);
        compression_->setCurrentIndex(compression_->findData(static_cast<int>(compressionOf(destination()))));
        requestQuote();
    });
    connect(compression_, &QComboBox::activated, this, [this] {
        const auto chosen = static_cast<Compression>(compression_->currentData().toInt());
        destination_->setText(fromPath(withCompression(destination(), chosen)));
    });
    connect(replace_, &QCheckBox::toggled, this, &ExportDialog::enableExport);
    connect(shardSize_, &QComboBox::activated, this, &ExportDialog::readShardSize);
    connect(shardSize_->lineEdit(), &QLineEdit::editingFinished, this, &ExportDialog::readShardSize);
    return widgetOf(form);
}

void ExportDialog::setStage(Stage stage) {
    const Stage previous = std::exchange(stage_, stage);
    form_->setEnabled(stage == Stage::Choosing);
    files_->setEnabled(stage == Stage::Choosing);
    scopeBanner_->setHidden(scopeBanner_->isHidden() || stage != Stage::Choosing);
    loading_->setVisible(stage == Stage::Done);
    progress_->setVisible(stage == Stage::Writing);
    export_->setVisible(stage == Stage::Choosing);
    compare_->setVisible(stage == Stage::Done);
    reveal_->setVisible(stage == Stage::Done);
    close_->setText(stage == Stage::Done ? "Close" : "Cancel");
    (stage == Stage::Done ? compare_ : export_)->setDefault(true);
    if (stage == Stage::Writing) {
        document_.pauseWork();
        ticker_.start(100);
    } else if (previous == Stage::Writing) {
        document_.resumeWork();
        ticker_.stop();
    }
}

fs::path ExportDialog::destination() const {
    QString text = QDir::fromNativeSeparators(destination_->text().trimmed());
    if (text.startsWith("~/")) {
        text.replace(0, 1, QDir::homePath());
    }
    return text.isEmpty() ? fs::path() : toPath(QDir::cleanPath(QFileInfo(text).absoluteFilePath()));
}

void ExportDialog::browse() {
    const QString path = QFileDialog::getSaveFileName(this, "Export As", destination_->text(), {}, nullptr,
                                                      QFileDialog::DontConfirmOverwrite);
    if (!path.isEmpty()) {
        destination_->setText(QDir::toNativeSeparators(path));
    }
}

void ExportDialog::readShardSize() {
    const QString text = shardSize_->currentText();
    try {
        const bool isDefault = text.isEmpty() || text == shardSize_->itemText(0);
        const auto size = isDefault ? std::nullopt : std::optional(parseSize(text.toStdString()));
        document_.editor.editPlan("shard size", [&](Plan& plan) { plan.shardSize = size; });
        if (!isQuoted_) {
            requestQuote();
        }
    } catch (const Error& error) {
        quoteTask_.abandon();
        showProblem(sentence(error.what()));
    }
}

/// Gives the size from headers at once, and again to the byte when the values that decide it have been read.
void ExportDialog::requestQuote() {
    quoteTask_.abandon();
    showProblem({});
    if (document_.editor.isAddingRule()) {
        return;
    }
    if (destination().empty() && !wantsSuggestion_) {
        details_->setText("Say where to export to.");
        return;
    }
    quoteTask_.stream("Checking values", [this, converter = document_.converter, plan = document_.editor.plan(),
                                          forecast = document_.analysis.forecast(),
                                          wanted =
                                              wantsSuggestion_ ? fs::path() : destination()](const Task::Post& post) {
        const ExportQuote first = forecast ? ExportQuote(Outcome(forecast->conversion), wanted)
                                           : ExportQuote(converter->applyUnchecked(plan), wanted);
        post([this, first] { showQuote(first); });
        if (!first.isExact && !asksToTune(plan)) {
            post([this, exact = ExportQuote(converter->applyChecked(plan), first.destination)] { showQuote(exact); });
        }
    });
}

void ExportDialog::showQuote(const ExportQuote& quote) {
    if (wantsSuggestion_ && destination_->text() != fromPath(quote.destination)) {
        replace_->setChecked(false);
        const QSignalBlocker quiet(destination_);
        destination_->setText(fromPath(quote.destination));
    }
    headline_->setText(textOf("{} → {}", formatBytes(document_.catalog->fileSize), quote.headline));
    details_->setText(textOf(quote.details) + '\n' + textOf(quote.memory));
    showText(notices_, bulleted(quote.notices));
    files_->setFiles(quote.files);
    replace_->setVisible(quote.replaces);
    // An unconverted copy is not what was previewed.
    const QString obstacle = quote.changesNothing && !idleness_.isEmpty() ? idleness_ : sentence(quote.obstacle);
    showText(problem_, obstacle);
    isQuoted_ = obstacle.isEmpty();
    enableExport();
}

void ExportDialog::showProblem(const QString& message) {
    headline_->setText(message.isEmpty() ? "…" : "Not exported");
    details_->clear();
    if (!message.isEmpty()) {
        files_->setFiles({});
    }
    notices_->hide();
    showText(problem_, message);
    isQuoted_ = false;
    enableExport();
}

bool ExportDialog::event(QEvent* event) {
    // A window does not grow by itself for text that wraps.
    if (event->type() == QEvent::LayoutRequest) {
        resize(width(), std::max(height(), heightForWidth(width())));
    }
    return QDialog::event(event);
}

void ExportDialog::enableExport() {
    export_->setEnabled(isQuoted_ && (replace_->isHidden() || replace_->isChecked()));
}

void ExportDialog::start() {
    quoteTask_.abandon();
    problem_->hide();
    setStage(Stage::Writing);
    close_->setFocus();
    elapsed_.start();
    if (document_.analysis.awaitsTuning()) {
        showProgress();
    } else {
        write();
    }
}

/// An export of a tuned plan waits for the document's tuning, which may be well on its way.
void ExportDialog::followForecast() {
    if (document_.analysis.awaitsTuning() || exportTask_.isRunning() || stage_ == Stage::Done) {
        return;
    }
    if (!document_.analysis.problem().isEmpty()) {
        setStage(Stage::Choosing);
        showProblem(document_.analysis.problem());
    } else if (stage_ == Stage::Writing) {
        document_.pauseWork();
        write();
    } else if (asksToTune(document_.editor.plan())) {
        requestQuote();
    }
}

void ExportDialog::write() {
    elapsed_.start();
    exportTask_.run(
        {},
        [converter = document_.converter, plan = document_.editor.plan(), path = destination(),
         replace = replace_->isChecked()] {
            Exported exported = exportCheckpoint(*converter, plan, path, replace);
            return std::tuple(exported.modelSize, std::move(exported.notices), howToLoad(exported.outcome, path));
        },
        [this](const auto& result) { std::apply(std::bind_front(&ExportDialog::finish, this), result); });
    showProgress();
}

void ExportDialog::showProgress() {
    if (!exportTask_.isRunning()) {
        const double fraction = document_.analysis.task().isRunning() ? document_.analysis.task().job().fraction() : 0;
        progress_->setValue(static_cast<int>(fraction * progressSteps));
        headline_->setText("Tuning…");
        details_->setText("The model is being run on a text. The export starts when that ends.");
        return;
    }
    const Job& job = exportTask_.job();
    const double seconds = static_cast<double>(std::max<qint64>(1, elapsed_.elapsed())) / 1000;
    const double speed = static_cast<double>(job.done()) / seconds;
    progress_->setValue(static_cast<int>(job.fraction() * progressSteps));
    headline_->setText(job.isCancelled() ? "Cancelling…" : "Exporting…");
    details_->setText(job.done() == 0 ? "Starting"
                                      : textOf("{} of {} · {}/s · {} left", formatBytes(job.done()),
                                               formatBytes(job.total()), formatBytes(static_cast<std::uint64_t>(speed)),
                                               formatDuration(seconds / job.fraction() - seconds)));
}

void ExportDialog::finish(std::uint64_t size, const std::vector<std::string>& notices, const LoadingHint& hint) {
    setStage(Stage::Done);
    showText(advice_, textOf(hint.advice));
    code_->setText(QFile::decodeName(hint.code.c_str()));
    code_->setCursorPosition(0);
    code_->parentWidget()->setHidden(hint.code.empty());
    compare_->setFocus();
    headline_->setText(textOf("Exported {}", formatBytes(size)));
    details_->setText(textOf("{} bytes in {:.1f} s.", formatWhole(size),
                             std::max(0.1, static_cast<double>(elapsed_.elapsed()) / 1000)));
    showText(notices_, bulleted(notices));
    document_.editor.markExported(destination());
}

void ExportDialog::reject() {
    if (stage_ == Stage::Writing && !exportTask_.isRunning()) {
        document_.analysis.task().stop();
        setStage(Stage::Choosing);
        requestQuote();
    } else if (stage_ == Stage::Writing) {
        exportTask_.stop();
    } else {
        QDialog::reject();
    }
}

} // namespace ingot::ui
