#include "ui/pages/disk_banner.h"

#include "ui/document/text.h"
#include "ui/widgets/controls.h"

namespace ingot::ui {

DiskBanner::DiskBanner(const CheckpointPtr& model, std::function<void()> reload) {
    constexpr int intervalMs = 1500;
    QLabel* message = makeParagraph();
    setLayout(row({Grow{message}, makeButton("Reload", this, std::move(reload))}, {14, 6, 14, 6}));
    setObjectName("Changed on disk");
    setBackground(this, QPalette::Highlight);
    hide();

    const auto tell = [this, message](const std::optional<fs::path>& changed) {
        if (changed) {
            timer_.stop();
            message->setText(textOf("{} has changed on disk. Reload to see it and to export; your plan is kept.",
                                    changed->filename().string()));
            show();
        }
    };
    connect(&timer_, &QTimer::timeout, this,
            [this, model, tell] { task_.run({}, [model] { return model->changedFile(); }, tell); });
    timer_.start(intervalMs);
}

} // namespace ingot::ui
