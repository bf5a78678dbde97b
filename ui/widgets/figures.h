#pragma once

#include <QWidget>

class QLabel;

namespace ingot::ui {

/// Numbers under their captions, in a row.
class Figures : public QWidget {
public:
    /// Each takes the room that its text needs, unless their shares of the row are given, so that rows line up.
    explicit Figures(const QStringList& captions, const QList<int>& shares = {}, double scale = 1.1);

    /// In the order of the captions. Those left out show a dash.
    void setValues(const std::vector<std::string>& values);
    void setValue(std::size_t index, const std::string& value);

private:
    std::vector<QLabel*> values_;
};

} // namespace ingot::ui
