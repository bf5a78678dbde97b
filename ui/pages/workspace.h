#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

#include <QTimer>

class QStackedWidget;
class QTabBar;

namespace ingot::ui {

class ConvertBar;
class TreePanel;

struct PageType {
    PageId id;
    const char* title;
    QWidget* (*make)(Document&);
};

/// In the order of their tabs, which is that of PageId.
std::span<const PageType> pageTypes();

/// All that the window shows of one open model.
class Workspace : public QWidget {
    Q_OBJECT

public:
    Workspace(CatalogPtr catalog, const QList<QAction*>& tensorActions);
    ~Workspace() override;

    [[nodiscard]] Document& document() { return document_; }
    [[nodiscard]] TreePanel& tree() const { return *tree_; }
    [[nodiscard]] ConvertBar& convertBar() const { return *convertBar_; }
    [[nodiscard]] QWidget& currentPage() const;
    /// Says in the footer, for a few seconds, that something was done.
    void announce(const QString& message);
    /// Runs a command's work in the background, with its progress in the footer and any failure in a message box.
    void perform(const QString& label, std::function<void(const Task::Post&)> work);
    void exportPlan();

Q_SIGNALS:
    void reloadRequested();

private:
    QLayout* makeHeader();
    QLayout* makeFooter();
    void showPage(PageId id);
    void showFindingCount();
    void showPlanSummary();

    Document document_;
    QTimer announcementTimer_;
    QString refusal_;                  ///< Why the last rule was not applied.
    std::map<PageId, QWidget*> pages_; ///< Each is made when it is first shown.
    ConvertBar* convertBar_;
    TreePanel* tree_;
    QTabBar* tabs_;
    QStackedWidget* stack_;
    QPushButton* findings_;
    QBoxLayout* footer_ = nullptr;
    QLabel* announcement_;
    QLabel* planSummary_;
    QPushButton* export_;
};

} // namespace ingot::ui
