#include "ui/widgets/flat_style.h"

#include "ui/widgets/theme.h"

#include <QPainter>
#include <QStyleOption>

namespace ingot::ui {
namespace {

bool has(const QStyleOption* option, QStyle::StateFlag flag) {
    return option->state.testFlag(flag);
}

void drawBox(QPainter* painter, const QRectF& rect, const QColor& fill, const QColor& outline, double radius = 4) {
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(outline);
    painter->setBrush(fill);
    painter->drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
    painter->restore();
}

void drawBottomLine(QPainter* painter, const QRect& rect, const QColor& color, int thickness = 1) {
    painter->fillRect(rect.left(), rect.bottom() + 1 - thickness, rect.width(), thickness, color);
}

QColor outlineOf(const QStyleOption* option) {
    return has(option, QStyle::State_HasFocus) ? theme().accent : theme().line;
}

bool isPrimary(const QStyleOption* option) {
    const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
    return button != nullptr && button->features.testFlag(QStyleOptionButton::DefaultButton) &&
           has(option, QStyle::State_Enabled);
}

void drawButton(const QStyleOption* option, QPainter* painter) {
    QColor fill = isPrimary(option) ? theme().accent : theme().button;
    if (!has(option, QStyle::State_Enabled)) {
        fill = theme().window;
    } else if (has(option, QStyle::State_Sunken) || has(option, QStyle::State_On)) {
        fill = blend(fill, theme().accent, 0.25);
    } else if (has(option, QStyle::State_MouseOver)) {
        fill = blend(fill, theme().text, 0.07);
    }
    const QColor primaryOutline = has(option, QStyle::State_HasFocus) ? theme().text : fill;
    drawBox(painter, option->rect, fill, isPrimary(option) ? primaryOutline : outlineOf(option));
}

void drawCheckBox(const QStyleOption* option, QPainter* painter) {
    const bool checked = has(option, QStyle::State_On);
    const QColor color = has(option, QStyle::State_Enabled) ? theme().accent : theme().line;
    const QColor idle = has(option, QStyle::State_Enabled) ? theme().muted : theme().line;
    drawBox(painter, option->rect, checked ? color : theme().base, checked ? color : idle, 3);
    if (checked) {
        const QPointF centre = QRectF(option->rect).center();
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(QPen(theme().base, 1.8));
        painter->drawPolyline(
            QPolygonF({centre + QPointF(-3.5, 0), centre + QPointF(-1, 2.7), centre + QPointF(3.7, -3)}));
        painter->restore();
    }
}

void drawProgress(const QStyleOptionProgressBar& bar, QPainter* painter) {
    QRectF track(bar.rect.left(), bar.rect.center().y() - 2, bar.rect.width(), 6);
    drawBox(painter, track, theme().line, theme().line, 3);
    if (bar.progress > 0) {
        track.setWidth(std::max(6.0, track.width() * bar.progress / std::max(1, bar.maximum)));
        drawBox(painter, track, theme().accent, theme().accent, 3);
    }
}

} // namespace

void FlatStyle::drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                              const QWidget* widget) const {
    switch (element) {
    case PE_PanelButtonCommand:
        drawButton(option, painter);
        break;
    case PE_IndicatorCheckBox:
        drawCheckBox(option, painter);
        break;
    case PE_FrameLineEdit:
    case PE_Frame:
        drawBox(painter, option->rect, Qt::transparent, outlineOf(option), element == PE_Frame ? 0 : 4);
        break;
    case PE_FrameTabBarBase:
        drawBottomLine(painter, option->rect, theme().line);
        break;
    case PE_FrameFocusRect:
        if (has(option, State_KeyboardFocusChange) && !isPrimary(option)) {
            drawBox(painter, option->rect, Qt::transparent, translucent(theme().accent, 0.7F), 2);
        }
        break;
    default:
        QProxyStyle::drawPrimitive(element, option, painter, widget);
    }
}

void FlatStyle::drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                            const QWidget* widget) const {
    if (element == CE_TabBarTabShape) {
        const bool selected = has(option, State_Selected);
        drawBottomLine(painter, option->rect, selected ? theme().accent : theme().line,
                       selected || has(option, State_MouseOver) ? 2 : 1);
    } else if (element == CE_HeaderSection || element == CE_HeaderEmptyArea) {
        painter->fillRect(option->rect, theme().base);
        drawBottomLine(painter, option->rect, theme().line);
    } else if (element == CE_HeaderLabel) {
        QStyleOptionHeader label = *qstyleoption_cast<const QStyleOptionHeader*>(option);
        label.palette.setColor(QPalette::ButtonText, theme().muted);
        QProxyStyle::drawControl(element, &label, painter, widget);
    } else if (element == CE_Splitter) {
        painter->fillRect(option->rect, theme().line);
    } else if (element == CE_ProgressBar) {
        drawProgress(*qstyleoption_cast<const QStyleOptionProgressBar*>(option), painter);
    } else if (element == CE_PushButtonLabel && isPrimary(option)) {
        QStyleOptionButton label = *qstyleoption_cast<const QStyleOptionButton*>(option);
        label.palette.setColor(QPalette::ButtonText, inkOn(theme().accent));
        QProxyStyle::drawControl(element, &label, painter, widget);
    } else {
        QProxyStyle::drawControl(element, option, painter, widget);
    }
}

void FlatStyle::drawComplexControl(ComplexControl control, const QStyleOptionComplex* option, QPainter* painter,
                                   const QWidget* widget) const {
    if (control == CC_ScrollBar) {
        const QColor color = has(option, State_MouseOver) ? theme().muted : blend(theme().line, theme().muted, 0.3);
        painter->fillRect(option->rect, theme().base);
        drawBox(painter, subControlRect(control, option, SC_ScrollBarSlider, widget).adjusted(3, 3, -3, -3), color,
                color, 3);
    } else if (control == CC_Slider) {
        const QColor color = has(option, State_Enabled) ? theme().accent : theme().line;
        const QPointF handle = QRectF(subControlRect(control, option, SC_SliderHandle, widget)).center();
        drawBox(painter, QRectF(option->rect.left(), handle.y() - 2, option->rect.width(), 4), theme().line,
                theme().line, 2);
        drawBox(painter, QRectF(handle - QPointF(7, 7), QSizeF(14, 14)), color,
                has(option, State_HasFocus) ? theme().text : color, 7);
    } else {
        QProxyStyle::drawComplexControl(control, option, painter, widget);
    }
}

int FlatStyle::pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const {
    switch (metric) {
    case PM_SplitterWidth:
        return 1;
    case PM_ScrollBarExtent:
        return 12;
    case PM_FocusFrameHMargin:
        return 4;
    case PM_HeaderMargin:
        return 5;
    case PM_TreeViewIndentation:
        return 14;
    case PM_TabBarTabHSpace:
        return 22;
    case PM_TabBarTabVSpace:
        return 16;
    default:
        return QProxyStyle::pixelMetric(metric, option, widget);
    }
}

int FlatStyle::styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                         QStyleHintReturn* result) const {
    switch (hint) {
    case SH_DialogButtonBox_ButtonsHaveIcons:
    case SH_ComboBox_Popup:
    case SH_EtchDisabledText:
    case SH_ItemView_ActivateItemOnSingleClick:
        return 0;
    default:
        return QProxyStyle::styleHint(hint, option, widget, result);
    }
}

QSize FlatStyle::sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& size,
                                  const QWidget* widget) const {
    const QSize natural = QProxyStyle::sizeFromContents(type, option, size, widget);
    switch (type) {
    case CT_ItemViewItem:
        return natural + QSize(0, 6);
    case CT_PushButton:
        return {natural.width() + 12, option->fontMetrics.height() + 12};
    case CT_ComboBox:
    case CT_LineEdit:
    case CT_SpinBox:
        return {natural.width(), option->fontMetrics.height() + 12};
    default:
        return natural;
    }
}

} // namespace ingot::ui
