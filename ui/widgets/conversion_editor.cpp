#include "ui/widgets/conversion_editor.h"

#include "core/io/error.h"
#include "ui/document/text.h"
#include "ui/widgets/form_dialog.h"
#include "ui/widgets/theme.h"

#include <QAbstractItemView>
#include <QLineEdit>
#include <QPainter>
#include <QStandardItemModel>
#include <QStyledItemDelegate>

namespace ingot::ui {
namespace {

constexpr int otherScheme = -1;

/// Writes each choice's description beside it.
class DescribingDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        painter->setPen(theme().muted);
        painter->drawText(option.rect.adjusted(option.fontMetrics.horizontalAdvance('0') * 17, 0, 0, 0),
                          Qt::AlignVCenter, index.data(Qt::AccessibleDescriptionRole).toString());
    }
};

void addHeading(QComboBox* list, const QString& text) {
    list->addItem(text);
    QStandardItem* item = static_cast<QStandardItemModel*>(list->model())->item(list->count() - 1);
    item->setFlags(Qt::NoItemFlags);
    item->setFont(scaledFont(0.9, QFont::DemiBold));
}

QString describe(const Scheme& scheme) {
    if (scheme.family->scaleRule == ScaleRule::Ggml) {
        return textOf(scheme.family->summary);
    }
    QString scales = "a scale for each channel";
    if (scheme.granularity == Granularity::Tensor) {
        scales = "one scale for the tensor";
    } else if (scheme.granularity == Granularity::Group) {
        scales = QString("a scale for each %1 values").arg(scheme.size);
    } else if (scheme.granularity == Granularity::Block) {
        scales = QString("a scale for each %1 × %1 block").arg(scheme.size);
    }
    return textOf("{}-bit {}, ", info(scheme.element()).bits, info(scheme.element()).isFloat() ? "float" : "integer") +
           scales + (scheme.asymmetric ? ", with zero points" : "");
}

QString describe(const DTypeInfo& type) {
    const QString precision = type.isFloat() ? textOf(" with {} bits of precision", type.layout.mantissaBits + 1) : "";
    return textOf("{}, up to {}", type.numpy, formatNumber(static_cast<double>(type.highest()), 5)) + precision;
}

std::optional<Scheme> askScheme(QWidget* parent) {
    FormDialog dialog(parent, "Other Scheme",
                      "Write a scheme and its options, such as int4:g64, int4:g32:asym or fp8:tensor.");
    const QLineEdit* text = dialog.addLine("&Scheme");
    std::optional<Scheme> scheme;
    return dialog.ask([&] { scheme = Scheme::parse(text->text().trimmed().toStdString()); }) ? scheme : std::nullopt;
}

} // namespace

ConversionEditor::ConversionEditor()
    : list_(makeChoice("Convert to")), fit_(makeChoice("How scales are fitted", {"default"})), rest_(makeRestChoice()),
      clamp_(makeCheckBox("Clamp", "Saturate values that are out of range, instead of keeping their tensor as it is.")),
      schemeOptions_(widgetOf(row({makeCaption("Fit", fit_), fit_, makeCaption("Other floats", rest_), rest_}))) {
    for (const Fit fit : allFits()) {
        fit_->addItem(textOf(nameOf(fit)), static_cast<int>(fit));
    }
    fit_->setToolTip(
        "minmax takes each scale from the extreme values; search tries ranges for the least weight error;\n"
        "tuned runs a language model on a text, for the least change in its output.");
    list_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    list_->setMinimumContentsLength(11);
    list_->setMaxVisibleItems(24);
    list_->setItemDelegate(new DescribingDelegate(this));
    list_->view()->setMinimumWidth(fontMetrics().horizontalAdvance('0') * 72);
    setLayout(row({makeCaption("Convert &to", list_), list_, schemeOptions_, clamp_}));
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    setFocusProxy(list_);

    connect(list_, &QComboBox::activated, this, &ConversionEditor::choose);
    connect(fit_, &QComboBox::activated, this, &ConversionEditor::edited);
    connect(rest_, &QComboBox::activated, this, &ConversionEditor::edited);
    connect(clamp_, &QCheckBox::clicked, this, &ConversionEditor::edited);
}

void ConversionEditor::offer(std::vector<Scheme> schemes) {
    schemes_ = std::move(schemes);
    fillList();
}

void ConversionEditor::fillList() {
    list_->clear();
    choices_.clear();
    const auto add = [this](const Rule& rule, const QString& description) {
        list_->addItem(textOf(rule.scheme ? rule.scheme->name() : nameOf(*rule.cast)),
                       static_cast<int>(choices_.size()));
        list_->setItemData(list_->count() - 1, description, Qt::AccessibleDescriptionRole);
        choices_.push_back(rule);
        if (rule == chosen_) {
            list_->setCurrentIndex(list_->count() - 1);
        }
    };
    list_->addItem("Choose…");
    addHeading(list_, "Quantize");
    for (const Scheme& scheme : schemes_) {
        add({.scheme = scheme}, describe(scheme));
    }
    if (chosen_ && chosen_->scheme && list_->currentIndex() == 0) {
        add(*chosen_, describe(*chosen_->scheme));
    }
    list_->addItem("Other…", otherScheme);
    for (const bool floats : {true, false}) {
        addHeading(list_, floats ? "Cast floats" : "Cast integers");
        for (const DType type : castTargets()) {
            if (info(type).isFloat() == floats) {
                add({.cast = type}, describe(info(type)));
            }
        }
    }
    showOptions();
}

void ConversionEditor::choose(int index) {
    const QVariant choice = list_->itemData(index);
    if (!choice.isValid()) {
        chosen_.reset();
    } else if (choice.toInt() != otherScheme) {
        chosen_ = choices_[choice.toUInt()];
    } else {
        if (const auto scheme = askScheme(this)) {
            chosen_ = Rule{.scheme = scheme};
        }
        fillList();
    }
    showOptions();
    Q_EMIT edited();
}

void ConversionEditor::showOptions() {
    schemeOptions_->setVisible(chosen_ && chosen_->scheme);
    clamp_->setVisible(chosen_ && (chosen_->cast || chosenRest(*rest_)));
}

std::optional<Rule> ConversionEditor::conversion() const {
    std::optional<Rule> rule = chosen_;
    if (rule && rule->scheme) {
        rule->cast = chosenRest(*rest_);
        rule->fit =
            fit_->currentIndex() == 0 ? std::nullopt : std::optional(static_cast<Fit>(fit_->currentData().toInt()));
    }
    if (rule) {
        rule->clamp = rule->cast && clamp_->isChecked();
    }
    return rule;
}

void ConversionEditor::setConversion(const std::optional<Rule>& rule) {
    const std::optional<Rule> was = std::exchange(chosen_, std::nullopt);
    if (rule && rule->scheme) {
        chosen_ = Rule{.scheme = rule->scheme};
        fit_->setCurrentIndex(rule->fit ? fit_->findData(static_cast<int>(*rule->fit)) : 0);
        rest_->setCurrentIndex(rule->cast ? rest_->findData(static_cast<int>(*rule->cast)) : 0);
    } else if (rule && rule->cast) {
        chosen_ = Rule{.cast = rule->cast};
    }
    if (rule) {
        clamp_->setChecked(rule->clamp);
    }
    if (chosen_ != was) {
        fillList();
    }
    showOptions();
}

void ConversionEditor::openList() {
    list_->setFocus();
    list_->showPopup();
}

QComboBox* makeRestChoice() {
    QComboBox* choice = makeChoice("Cast for the floats left over", {"keep"});
    choice->setToolTip("A type for the float tensors that are not quantized, such as norms and embeddings.");
    for (const DType type : castTargets()) {
        if (info(type).isFloat()) {
            choice->addItem(textOf(nameOf(type)), static_cast<int>(type));
        }
    }
    return choice;
}

std::optional<DType> chosenRest(const QComboBox& choice) {
    return choice.currentIndex() <= 0 ? std::nullopt : std::optional(static_cast<DType>(choice.currentData().toInt()));
}

} // namespace ingot::ui
