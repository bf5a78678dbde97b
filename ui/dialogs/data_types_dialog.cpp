#include "ui/dialogs/data_types_dialog.h"

#include "core/dtype/dtype.h"
#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <QLineEdit>
#include <fmt/format.h>

namespace ingot::ui {
namespace {

std::string kindOf(const DTypeInfo& type) {
    constexpr std::array names{"float", "signed", "unsigned", "complex", "bool", "string"};
    return std::string(names.at(static_cast<std::size_t>(type.kind))) + (type.isQuantized() ? ", quantized" : "");
}

std::string rangeOf(const DTypeInfo& type) {
    if (!type.isFloat() && !type.isInteger()) {
        return {};
    }
    const auto bound = [](long double value) { return formatNumber(static_cast<double>(value), 5); };
    return type.lowest() == -type.highest() ? "±" + bound(type.highest())
                                            : bound(type.lowest()) + " to " + bound(type.highest());
}

std::vector<std::vector<std::string>> rowsMatching(const std::string& search) {
    const auto number = [](std::optional<int> value) { return value ? std::to_string(*value) : ""; };
    const auto contains = [wanted = lowerCase(search)](std::string_view spelling) {
        return lowerCase(spelling).find(wanted) != std::string::npos;
    };
    std::vector<std::vector<std::string>> rows;
    for (const DTypeInfo& type : allDTypes()) {
        const std::vector<std::string_view> spellings = type.spellings();
        if (parseDType(search) == type.type || std::ranges::any_of(spellings, contains)) {
            rows.push_back({std::string(type.name), type.bits > 0 ? std::to_string(type.bits) : "", kindOf(type),
                            rangeOf(type), std::string(type.safetensors), std::string(type.onnx), number(type.onnxId),
                            number(type.ioCode), fmt::format("{}", fmt::join(spellings, ", "))});
        }
    }
    return rows;
}

} // namespace

DataTypesDialog::DataTypesDialog(QWidget* parent) : QDialog(parent) {
    setWindowTitle("Data Types");
    auto* search = new QLineEdit;
    search->setAccessibleName("Find a type");
    search->setPlaceholderText("Find a type by any spelling: half, torch.bfloat16, F8_E4M3");
    search->setClearButtonEnabled(true);
    auto* table = new TableView("Data types", {{"Name", 11},
                                               {"Bits", 4, true},
                                               {"Kind", 17},
                                               {"Range", 24},
                                               {"safetensors", 13},
                                               {"ONNX", 17},
                                               {"ONNX id", 8, true},
                                               {"I/O code", 8, true},
                                               {"Spellings"}});
    table->setRows(rowsMatching({}));
    setLayout(column({search, table}, {12, 12, 12, 12}));
    resize(1180, 640);
    connect(search, &QLineEdit::textChanged, table,
            [table](const QString& text) { table->setRows(rowsMatching(text.trimmed().toStdString())); });
}

} // namespace ingot::ui
