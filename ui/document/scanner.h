#pragma once

#include "core/analysis/scan.h"
#include "ui/document/task.h"

namespace ingot::ui {

/// Reads all of a model's values in the background, starting a moment after it is made, and gathers the findings.
class Scanner : public QObject {
    Q_OBJECT

public:
    Scanner(CheckpointPtr model, QObject* parent);

    /// Null until every value has been read.
    [[nodiscard]] const std::shared_ptr<const Scan>& scan() const { return scan_; }
    /// From headers and values, gravest first.
    [[nodiscard]] const std::vector<const Finding*>& findings() const { return findings_; }

    [[nodiscard]] Task& task() { return task_; }
    [[nodiscard]] bool canStart() const { return !scan_ && !task_.isRunning(); }
    void start();

Q_SIGNALS:
    void scanChanged();

private:
    void finish(Scan scan);
    void addFindings(const std::vector<Finding>& findings);

    CheckpointPtr model_;
    std::shared_ptr<const Scan> scan_;
    std::vector<const Finding*> findings_;
    Task task_{this};
};

} // namespace ingot::ui
