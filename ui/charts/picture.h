#pragma once

#include <QImage>

class QWidget;

namespace ingot::ui {

/// At twice the widget's size, on the pages' background.
QImage pictureOf(QWidget& widget);
/// Asks where.
void savePicture(QWidget& widget);

} // namespace ingot::ui
