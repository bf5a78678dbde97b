#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

class QStackedLayout;

namespace ingot::ui {

/// One tab of the workspace: a heading over either its content or a notice. It does no work while hidden, and
/// catches up when shown.
class Page : public QWidget {
public:
    static constexpr QMargins margins{14, 10, 14, 8};

    /// Calls `proceed`, which opens the export dialog, once the plan is what the page shows. A page that is refining
    /// estimates stops, to free the processors.
    virtual void prepareExport(const std::function<void()>& proceed);

protected:
    explicit Page(Document& document);

    /// Brings the page up to date, usually by clearing it and starting task().
    virtual void refresh() = 0;
    /// Abandons task(), and refreshes now or when next shown.
    void invalidate();
    /// Refreshes when next shown, and lets task() run on.
    void markStale() { isStale_ = true; }
    template <typename Part>
    void refreshOn(const Part& part, void (Part::*change)()) {
        connect(&part, change, this, &Page::invalidate);
    }

    [[nodiscard]] Document& document() const { return document_; }
    [[nodiscard]] Task& task() { return task_; }

    void setContent(QWidget* content);
    void addToHeading(QWidget* control);
    /// Adds a button that leads from a selection back to every tensor.
    void offerWayBack();
    /// For a page that refines estimates: Stop then leaves what it has, if it has anything, and leaving the page stops
    /// it.
    void keepResultsWhenStopped(std::function<bool()> hasResults) { hasResults_ = std::move(hasResults); }
    void setHeading(const QString& title, const QString& detail);
    /// "The whole model", "3 selected tensors", or the one tensor's name.
    [[nodiscard]] QString scopeName() const;
    /// Shows a message, and perhaps a button, in place of the content until the next refresh.
    void showNotice(const QString& message, const QString& button = {}, std::function<void()> action = {});
    void showContent();

    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    Document& document_;
    Task task_{this};
    bool isStale_ = true;
    std::function<bool()> hasResults_;
    QLabel* title_;
    QLabel* detail_;
    QLabel* notice_;
    QPushButton* noticeButton_;
    std::function<void()> noticeAction_;
    QBoxLayout* heading_;
    QStackedLayout* stack_;
};

} // namespace ingot::ui
