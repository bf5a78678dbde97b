#include "ui/dialogs/files.h"

#include "core/archive/compression.h"
#include "core/formats/registry.h"
#include "ui/dialogs/form_dialog.h"
#include "ui/document/document.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QFileDialog>
#include <QImageWriter>
#include <QSettings>

namespace ingot::ui {
namespace {

constexpr qsizetype mostRecent = 8;

QString lastFolder() {
    return QSettings().value("folder").toString();
}

QString noteFolder(const QString& path) {
    if (!path.isEmpty()) {
        QSettings().setValue("folder", QFileInfo(path).path());
    }
    return path;
}

QString modelFilter() {
    QStringList patterns{"*.index.json"};
    for (const Format* format : allFormats()) {
        for (const CompressionInfo& compression : allCompressions()) {
            patterns << textOf("*{}{}", format->extension(), compression.extension);
        }
    }
    return "Models (" + patterns.join(' ') + ");;All files (*)";
}

} // namespace

QString askForModel(QWidget* parent, PathKind kind, const QString& title) {
    return kind == PathKind::File ? askForFile(parent, title, modelFilter())
                                  : noteFolder(QFileDialog::getExistingDirectory(parent, title, lastFolder()));
}

void askToCompare(QWidget* parent, Document& document, PathKind kind) {
    if (const QString path = askForModel(parent, kind, "Compare With"); !path.isEmpty()) {
        document.compareWith(toPath(path));
    }
}

QString askWhereToSave(QWidget* parent, const QString& title, const QString& name, const QString& filter) {
    const QString safeName = QString(name).replace('/', '_');
    return noteFolder(QFileDialog::getSaveFileName(parent, title, QDir(lastFolder()).filePath(safeName), filter));
}

QString askForFile(QWidget* parent, const QString& title, const QString& filter) {
    return noteFolder(QFileDialog::getOpenFileName(parent, title, lastFolder(), filter));
}

QStringList recentModels() {
    return QSettings().value("recent").toStringList();
}

void rememberModel(const QString& path) {
    QStringList paths = recentModels();
    paths.removeAll(path);
    paths.prepend(path);
    QSettings().setValue("recent", paths.mid(0, mostRecent));
}

QString describeModel(const QString& path) {
    QString folder = QFileInfo(path).path();
    if (folder.startsWith(QDir::homePath() + '/')) {
        folder.replace(0, QDir::homePath().size(), '~');
    }
    return textOf("{}  —  {}", modelName(toPath(path)), folder.toStdString());
}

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
