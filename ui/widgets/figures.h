#pragma once

#include <QWidget>

class QBoxLayout;
class QLabel;

namespace ingot::ui {

/// Numbers under their captions, in a row.
class Figures : public QWidget {
public:
    Figures(const QStringList& captions, double scale);

    /// In the order of the captions. Those left out show a dash.
    void setValues(const std::vector<std::string>& values);
    void setValue(std::size_t index, const std::string& value);
    /// Gives one figure this many more thirds of the others' room.
    void widen(int index, int thirds = 3);

private:
    QBoxLayout* row_;
    std::vector<QLabel*> values_;
};

} // namespace ingot::ui
