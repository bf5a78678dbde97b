#pragma once

#include "ui/models/tensor_model.h"
#include "ui/widgets/controls.h"

class QLineEdit;
class QTreeView;

namespace ingot::ui {

/// The tensor tree under its filter. It keeps its selection and the document's the same.
class TreePanel : public QWidget {
public:
    /// `actions` make up the rows' context menu.
    TreePanel(Document& document, const QList<QAction*>& actions);

    void focusFilter();
    void setGrouped(bool grouped);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void setUpView(const QList<QAction*>& actions);
    void followFilter();
    void fitColumns();
    void expandUsefully();
    void showSelection();
    void takeSelection();

    Document& document_;
    TensorModel* model_;
    QLineEdit* filter_;
    QPushButton* typeFilter_;
    QLabel* count_;
    QLabel* empty_;
    QTreeView* view_;
    bool isSyncing_ = false;
};

} // namespace ingot::ui
