#pragma once

#include "ui/document/plan_analysis.h"
#include "ui/document/plan_editor.h"
#include "ui/document/scanner.h"
#include "ui/document/selector.h"

namespace ingot::ui {

enum class PageId : std::uint8_t { Overview, Tensor, Layers, Preview, Schemes, Budget, Compare, Metadata };

/// One open model and all that the user has done with it. Widgets talk to this and its parts, and never to each other.
class Document : public QObject {
    Q_OBJECT

public:
    explicit Document(CatalogPtr opened, QObject* parent = nullptr);

    const CatalogPtr catalog;
    const std::shared_ptr<const Converter> converter;
    const std::shared_ptr<ErrorMeter> meter;
    PlanEditor editor;
    PlanAnalysis analysis;
    Selector selector;
    Scanner scanner;

    [[nodiscard]] const Checkpoint& checkpoint() const { return *catalog->checkpoint; }

    /// Frees the disk and the processors of the scan and the plan's analysis, for an export.
    void pauseWork();
    /// Starts whichever of the two is neither done nor running.
    void resumeWork();
    [[nodiscard]] bool canResumeWork() const { return scanner.canStart() || analysis.canStart(); }

    [[nodiscard]] const fs::path& comparedPath() const { return comparedPath_; }
    void compareWith(const fs::path& path);
    /// Asks for a page to be brought to the front.
    void reveal(PageId page) { Q_EMIT pageRequested(page); }
    /// Selects one tensor and shows its values.
    void inspect(std::size_t tensor);
    /// Asks the window to open these in this model's place, as it would if they were dropped on the start page.
    void openInstead(const std::vector<fs::path>& paths) { Q_EMIT openRequested(paths); }

Q_SIGNALS:
    void comparedPathChanged();
    void pageRequested(ingot::ui::PageId page);
    void openRequested(const std::vector<std::filesystem::path>& paths);

private:
    fs::path comparedPath_;
};

} // namespace ingot::ui
