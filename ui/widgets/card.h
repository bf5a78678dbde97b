#pragma once

#include <QAbstractButton>

namespace ingot::ui {

/// A button with a title, a line of detail beneath it, and perhaps a mark beside it.
class Card : public QAbstractButton {
public:
    explicit Card(const QString& title = {}, const QString& detail = {});

    void setContent(const QString& title, const QString& detail, const QString& mark = {});
    [[nodiscard]] QSize sizeHint() const override;
    [[nodiscard]] QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QString detail_;
    QString mark_;
};

} // namespace ingot::ui
