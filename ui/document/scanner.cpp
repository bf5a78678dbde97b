#include "ui/document/scanner.h"

#include <QTimer>

namespace ingot::ui {

Scanner::Scanner(CheckpointPtr model, QObject* parent) : QObject(parent), model_(std::move(model)) {
    constexpr int delayMs = 250; // Lets the first paint have the processors.
    addFindings(model_->findings);
    connect(&task_, &Task::failed, this, [this](const QString& message) {
        finish({std::vector<std::optional<Summary>>(model_->tensors.size()),
                {{Severity::Error, "The values could not be scanned: " + message.toStdString()}}});
    });
    QTimer::singleShot(delayMs, this, &Scanner::start);
}

void Scanner::start() {
    if (canStart()) {
        task_.run(
            "Scanning", [model = model_] { return scanValues(*model); },
            [this](Scan scan) { finish(std::move(scan)); });
    }
}

void Scanner::finish(Scan scan) {
    scan_ = std::make_shared<Scan>(std::move(scan));
    addFindings(scan_->findings);
}

void Scanner::addFindings(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
        findings_.push_back(&finding);
    }
    std::ranges::stable_sort(findings_, std::greater(), &Finding::severity);
    Q_EMIT scanChanged();
}

} // namespace ingot::ui
