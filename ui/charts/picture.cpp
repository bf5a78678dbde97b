#include "ui/charts/picture.h"

#include "ui/dialogs/files.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/theme.h"

#include <QImageWriter>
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
    const QString path =
        askWhereToSave(&widget, "Save as Picture", widget.accessibleName() + ".png", "Pictures (*.png)");
    if (QImageWriter writer(path, "png"); !path.isEmpty() && !writer.write(picture)) {
        warn(&widget, "Not Saved", path + ": " + writer.errorString());
    }
}

} // namespace ingot::ui
