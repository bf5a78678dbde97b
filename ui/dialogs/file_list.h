#pragma once

#include "ui/dialogs/export_quote.h"

#include <QTreeWidget>

namespace ingot::ui {

/// What an export writes and what it leaves out, with a tick that the user can change wherever that is safe.
class FileList : public QTreeWidget {
public:
    explicit FileList(std::function<void(const std::string& name, bool isWritten)> choose);

    /// Keeps its place in the list.
    void setFiles(std::vector<QuotedFile> files);

private:
    std::vector<QuotedFile> files_;
};

} // namespace ingot::ui
