#include "ui/charts/picture.h"

#include "core/convert/publication.h"
#include "core/io/error.h"
#include "ui/dialogs/files.h"
#include "ui/document/task.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/theme.h"

#include <QBuffer>
#include <QWidget>

namespace ingot::ui {

QImage pictureOf(QWidget& widget) {
    constexpr int scale = 2;
    constexpr QPoint margin(12, 12);
    QImage image((widget.size() + QSize(2 * margin.x(), 2 * margin.y())) * scale, QImage::Format_RGB32);
    image.setDevicePixelRatio(scale);
    image.fill(theme().base);
    widget.render(&image, margin, {}, QWidget::DrawChildren);
    return image;
}

void savePicture(QWidget& widget) {
    const QImage picture = pictureOf(widget);
    std::optional<Destination> place =
        askWhereToSave(&widget, "Save as Picture", widget.accessibleName() + ".png", "Pictures (*.png)");
    if (!place) {
        return;
    }
    place->content = Content::Picture;
    QWidget* window = widget.window();
    auto* task = new Task(window);
    task->stream({}, [picture, place](const Task::Post& /*post*/) {
        QBuffer png;
        if (!picture.save(&png, "png")) {
            fail("{}: the picture is too large to save", place->path.string());
        }
        publish({Bytes::fromString(png.data().toStdString())}, *place);
    });
    QObject::connect(task, &Task::failed, window, [window](const QString& cause) { warn(window, "Not Saved", cause); });
    QObject::connect(task, &Task::runningChanged, task, &QObject::deleteLater);
}

} // namespace ingot::ui
