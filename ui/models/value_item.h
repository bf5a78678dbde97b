#pragma once

#include "core/model/typed_value.h"

#include <QTreeWidgetItem>
#include <nlohmann/json_fwd.hpp>

namespace ingot::ui {

/// A key and its value. The rows within are made when it is opened, and those of a long value come in ranges, so that
/// a vocabulary costs no more than a word.
class ValueItem : public QTreeWidgetItem {
public:
    /// Text that is a JSON object or array becomes a tree.
    static ValueItem* ofText(const QString& key, const std::string& text);
    static ValueItem* ofTyped(const QString& key, const std::shared_ptr<const TypedValue>& value);

    void fill();
    /// The whole of a text that one line cannot show; otherwise empty.
    [[nodiscard]] const std::string& longText() const { return longText_; }

private:
    using MakeChild = std::function<ValueItem*(std::size_t)>;

    ValueItem(const QString& key, std::string text);
    ValueItem(const QString& key, const QString& summary, std::size_t first, std::size_t count, MakeChild makeChild);
    static ValueItem* ofJson(const QString& key, const std::shared_ptr<const nlohmann::json>& value);

    std::string longText_;
    std::size_t first_ = 0;
    std::size_t count_ = 0;
    MakeChild makeChild_;
};

/// Whether the text is a JSON object or array, as the core reads it.
bool isJsonTree(const std::string& text);

} // namespace ingot::ui
