#include "ui/pages/outputs_view.h"

#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/texts.h"
#include "ui/charts/xy_chart.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/figures.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/task_bar.h"
#include "ui/widgets/theme.h"

#include <QHideEvent>
#include <QPlainTextEdit>

namespace ingot::ui {
namespace {

constexpr std::size_t mostTokensShown = 4096;

bool continuesLetter(const std::string& token) {
    return !token.empty() && (static_cast<unsigned char>(token.front()) & 0xC0) == 0x80;
}

/// Marks each token after which the two models would go on differently.
void writeTokens(QTextCursor cursor, std::span<const TokenComparison> tokens) {
    cursor.beginEditBlock();
    for (std::size_t at = 0; at < tokens.size();) {
        std::string text;
        QTextCharFormat format;
        do {
            const TokenComparison& token = tokens[at];
            text += token.text;
            if (!token.isSameTop) {
                format.setBackground(translucent(theme().seriesColor(1), 0.4F));
                format.setToolTip(
                    plainTip(textOf("The next token was “{}”, and is now “{}”", token.nextBefore, token.nextAfter)));
            }
            ++at;
        } while (at < tokens.size() && continuesLetter(tokens[at].text));
        cursor.insertText(linesOf(text), format);
    }
    cursor.endEditBlock();
}

} // namespace

OutputsView::OutputsView()
    : verdict_(makeLine(Tone::Heading)), problem_(makeParagraph({}, Tone::Danger)),
      again_(makeButton("Start Again", this, [this] { start(); })), advice_(makeParagraph()),
      tuneButton_(makeButton("Tune It", this, [this] { std::exchange(tune_, nullptr)(); })),
      figures_(new Figures({"Same next token", "KL divergence", "Perplexity", "Tokens"})), text_(new QPlainTextEdit),
      layers_(new XyChart("Error after each layer", XyChart::Style::Lines)) {
    verdict_->setObjectName("Verdict");
    problem_->setObjectName("Outputs problem");
    figures_->setToolTip(
        "How often both models would choose the same next token, and how far apart their predictions are.\n"
        "Lower KL divergence is better; the figure after ± is its standard error.");
    text_->setAccessibleName("Text");
    text_->setReadOnly(true);
    text_->setUndoRedoEnabled(false);
    text_->setTabChangesFocus(true);
    layers_->setAxes(wholeAxis(), {.format = formatPercent});
    QLabel* key = makeLine(Tone::Muted);
    key->setText("After a marked token, the two would go on differently.");
    setLayout(column(
        {row({Grow{verdict_}, new TaskBar(task_), again_, tuneButton_,
              makeButton("Own Text…", this, [this] { askForText(); })}),
         problem_, advice_, figures_,
         Grow{widgetOf(row({Grow{widgetOf(column({key, text_}, {0, 4, 0, 0}, 4)), 3}, Grow{layers_, 2}}, {}, 16))}}));
    setRun({});

    connect(&task_, &Task::failed, this, [this](const QString& message) {
        verdict_->setText("Not run");
        showText(problem_, message);
    });
    connect(&task_, &Task::stopped, this, [this] {
        verdict_->setText("Stopped");
        again_->show();
    });
}

void OutputsView::whenRunnable(CheckpointPtr model, std::function<void()> offer) {
    runnableTask_.run(
        {}, [model = std::move(model)] { return whyNotRunnable(model).empty(); },
        [offer = std::move(offer)](bool isRunnable) {
            if (isRunnable) {
                offer();
            }
        });
}

void OutputsView::setRun(Run run) {
    run_ = std::move(run);
    tune_ = nullptr;
    advice_->hide();
    tuneButton_->hide();
    task_.abandon();
    verdict_->clear();
    problem_->hide();
    again_->hide();
    figures_->setValues({});
    text_->clear();
    layers_->setSeries({});
    isStale_ = true;
    if (isVisible()) {
        start();
    }
}

void OutputsView::showEvent(QShowEvent* /*event*/) {
    if (isStale_) {
        start();
    }
}

void OutputsView::hideEvent(QHideEvent* event) {
    if (!event->spontaneous() && task_.isRunning()) {
        task_.abandon();
        isStale_ = true;
    }
}

void OutputsView::start() {
    if (!run_) {
        return;
    }
    isStale_ = false;
    again_->hide();
    verdict_->setText("Running both models…");
    task_.run(
        "Running", [run = run_, own = ownText_] { return run(own.empty() ? evaluationText : own); },
        [this](const OutputComparison& outputs) { showOutputs(outputs); });
}

void OutputsView::askForText() {
    FormDialog dialog(this, "Own Text",
                      "Paste a text like those that the model will see. With none, the built-in one is used.");
    const QPlainTextEdit* field = dialog.addLines("&Text", QString::fromStdString(ownText_));
    dialog.resize(dialog.minimumWidth() * 3 / 2, 420);
    std::string text;
    const auto read = [&] {
        text = field->toPlainText().toStdString();
        if (text.size() > longestText) {
            fail("The text is longer than the limit of {}", formatBytes(longestText));
        }
    };
    if (dialog.ask(read)) {
        ownText_ = std::move(text);
        const std::function<void()> tune = tune_;
        setRun(run_);
        tune_ = tune;
    }
}

void OutputsView::showOutputs(const OutputComparison& outputs) {
    verdict_->setText(textOf(outputs.verdict()));
    if (outputs.isWorthImproving() && tune_) {
        showText(advice_, "Tuning would bring it closer, in the same size. So would a choice with more bits.");
        tuneButton_->show();
    }
    figures_->setValues({fmt::format("{:.1f}%", 100 * outputs.sameTop),
                         fmt::format("{} ± {}", formatNumber(outputs.kl, 3), formatNumber(outputs.klUncertainty, 2)),
                         formatNumber(outputs.perplexityBefore) + " → " + formatNumber(outputs.perplexityAfter),
                         formatWhole(outputs.tokens.size())});
    writeTokens(QTextCursor(text_->document()),
                std::span(outputs.tokens).first(std::min(outputs.tokens.size(), mostTokensShown)));
    text_->moveCursor(QTextCursor::Start);
    XyChart::Series series;
    for (const double error : outputs.layerErrors) {
        series.points.push_back({static_cast<double>(series.points.size()), error, series.points.size()});
    }
    layers_->setSeries({series}, [errors = outputs.layerErrors](std::size_t layer) {
        return textOf("After layer {}, the activations are off by {}", layer, formatPercent(errors[layer]));
    });
}

} // namespace ingot::ui
