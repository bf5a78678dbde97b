#include "ui/dialogs/files.h"

#include "core/archive/compression.h"
#include "core/formats/registry.h"
#include "ui/document/document.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

#include <QFileDialog>
#include <QRegularExpression>
#include <QSettings>
#include <QStandardPaths>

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
    for (const Reader* reader : allReaders()) {
        for (const std::string_view extension : reader->extensions) {
            for (const CompressionInfo& compression : allCompressions()) {
                patterns << textOf("*{}{}", extension, compression.extension);
            }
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

std::optional<Destination> askWhereToSave(QWidget* parent, const QString& title, const QString& name,
                                          const QString& filter) {
    const QString safeName = QString(name).replace(QRegularExpression(R"([<>:"/\\|?*])"), "_");
    const QString path =
        noteFolder(QFileDialog::getSaveFileName(parent, title, QDir(lastFolder()).filePath(safeName), filter));
    return path.isEmpty() ? std::nullopt : std::optional(Destination{toPath(path), QFileInfo::exists(path)});
}

QString askForFile(QWidget* parent, const QString& title, const QString& filter) {
    return noteFolder(QFileDialog::getOpenFileName(parent, title, lastFolder(), filter));
}

fs::path sampleFolder(DemoModel kind) {
    return toPath(QStandardPaths::writableLocation(QStandardPaths::CacheLocation)) /
           (kind == DemoModel::Base ? "sample" : "sample-fine-tuned");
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
    return textOf("{}  —  {}", modelName(toPath(path)), QDir::toNativeSeparators(folder).toStdString());
}

} // namespace ingot::ui
