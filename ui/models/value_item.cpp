#include "ui/models/value_item.h"

#include "core/io/error.h"
#include "core/io/json.h"
#include "ui/document/text.h"

namespace ingot::ui {
namespace {

constexpr std::size_t mostRows = 200;
constexpr std::size_t longLine = 60;

/// Null unless it is an object or an array.
std::shared_ptr<const Json> treeOf(const std::string& text) try {
    const std::size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    const bool opens = start != std::string::npos && (text[start] == '{' || text[start] == '[');
    return opens ? std::make_shared<const Json>(parseJson(text)) : nullptr;
} catch (const Error&) {
    return nullptr;
}

} // namespace

ValueItem::ValueItem(const QString& key, std::string text) : QTreeWidgetItem({key, textOf(text)}) {
    if (text.size() > longLine || text.find('\n') != std::string::npos) {
        longText_ = std::move(text);
    }
}

ValueItem::ValueItem(const QString& key, const QString& summary, std::size_t first, std::size_t count,
                     MakeChild makeChild)
    : QTreeWidgetItem({key, summary}), first_(first), count_(count), makeChild_(std::move(makeChild)) {
    setChildIndicatorPolicy(count > 0 ? ShowIndicator : DontShowIndicator);
}

ValueItem* ValueItem::ofText(const QString& key, const std::string& text) {
    const std::shared_ptr<const Json> tree = treeOf(text);
    return tree ? ofJson(key, tree) : new ValueItem(key, text);
}

ValueItem* ValueItem::ofTyped(const QString& key, const std::shared_ptr<const TypedValue>& value) {
    if (!value->isArray()) {
        return new ValueItem(key, value->text(0));
    }
    return new ValueItem(key, textOf(value->summary()), 0, value->size(),
                         [value](std::size_t i) { return new ValueItem(QString::number(i), value->text(i)); });
}

ValueItem* ValueItem::ofJson(const QString& key, const std::shared_ptr<const Json>& value) {
    if (value->is_array()) {
        return new ValueItem(key, textOf("[{}]", countOf(value->size(), "item")), 0, value->size(),
                             [value](std::size_t i) { return ofJson(QString::number(i), {value, &(*value)[i]}); });
    }
    if (!value->is_object()) {
        return new ValueItem(key, value->is_string() ? value->get<std::string>() : dumpJson(*value));
    }
    auto members = std::make_shared<std::vector<Json::const_iterator>>();
    return new ValueItem(key, textOf("{{{}}}", countOf(value->size(), "key")), 0, value->size(),
                         [value, members](std::size_t i) {
                             while (members->size() <= i) {
                                 members->push_back(members->empty() ? value->begin() : std::next(members->back()));
                             }
                             return ofJson(textOf((*members)[i].key()), {value, &*(*members)[i]});
                         });
}

void ValueItem::fill() {
    if (childCount() > 0) {
        return;
    }
    std::size_t step = 1;
    while (count_ > step * mostRows) {
        step *= 100;
    }
    QList<QTreeWidgetItem*> rows;
    for (std::size_t at = first_; at < first_ + count_; at += step) {
        const std::size_t count = std::min(step, first_ + count_ - at);
        rows << (step == 1 ? makeChild_(at)
                           : new ValueItem(textOf("{} to {}", formatWhole(at), formatWhole(at + count - 1)), {}, at,
                                           count, makeChild_));
    }
    addChildren(rows);
}

bool isJsonTree(const std::string& text) {
    return treeOf(text) != nullptr;
}

} // namespace ingot::ui
