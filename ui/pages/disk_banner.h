#pragma once

#include "core/model/checkpoint.h"
#include "ui/document/task.h"

#include <QTimer>
#include <QWidget>

namespace ingot::ui {

/// Watches a model's files, and shows itself to offer a reload once one of them has changed.
class DiskBanner : public QWidget {
public:
    DiskBanner(const CheckpointPtr& model, std::function<void()> reload);

private:
    QTimer timer_;
    Task task_{this};
};

} // namespace ingot::ui
