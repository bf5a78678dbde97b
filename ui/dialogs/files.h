#pragma once

#include "core/convert/demo_model.h"
#include "core/convert/destination.h"

#include <QStringList>

class QWidget;

/// Choosing files, and remembering them. A path is empty if the user cancels.
namespace ingot::ui {

class Document;

enum class PathKind : std::uint8_t { File, Folder };

QString askForModel(QWidget* parent, PathKind kind, const QString& title = "Open");
void askToCompare(QWidget* parent, Document& document, PathKind kind);
/// Starts in the folder last used, and confirms before replacing a file. One that appears later is not replaced.
std::optional<Destination> askWhereToSave(QWidget* parent, const QString& title, const QString& name,
                                          const QString& filter);
QString askForFile(QWidget* parent, const QString& title, const QString& filter);

/// Where the window keeps the built-in sample.
fs::path sampleFolder(DemoModel kind);

/// Newest first.
QStringList recentModels();
void rememberModel(const QString& path);
/// A model's name and where it is, for a list.
QString describeModel(const QString& path);

} // namespace ingot::ui
