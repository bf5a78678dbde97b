#include "ui/document/selector.h"

#include "core/convert/selection.h"
#include "core/io/glob.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "ui/document/plan_analysis.h"

#include <numeric>

namespace ingot::ui {

Selector::Selector(const Catalog& catalog, const PlanAnalysis& analysis, QObject* parent)
    : QObject(parent), catalog_(catalog), analysis_(analysis), shown_(catalog.types.size(), true) {
    connect(&analysis, &PlanAnalysis::forecastChanged, this, [this] {
        if (!filter_.type.empty()) {
            applyFilter();
        }
    });
}

void Selector::setFilter(const Filter& filter) {
    if (filter != filter_) {
        filter_ = filter;
        applyFilter();
    }
}

void Selector::applyFilter() {
    const std::string lowerCaseText = lowerCase(filter_.text);
    const std::vector<std::string_view> words = split(lowerCaseText, " ");
    const bool isGlob = filter_.text.find_first_of("*?[") != std::string::npos;
    for (std::size_t i = 0; i < shown_.size(); ++i) {
        const auto inName = [&](std::string_view word) {
            return catalog_.lowerCaseNames[i].find(word) != std::string::npos;
        };
        const bool hasType =
            filter_.type.empty() || filter_.type == catalog_.types[i] || filter_.type == analysis_.plannedType(i);
        const std::string& own = catalog_.checkpoint->tensors[i].name;
        const bool fitsGlob = isGlob && (globMatches(filter_.text, own) ||
                                         (catalog_.nameOf(i) != own && globMatches(filter_.text, catalog_.nameOf(i))));
        shown_[i] = hasType && (fitsGlob || std::ranges::all_of(words, inName));
    }
    const bool deselected = std::erase_if(selection_.tensors, [&](std::size_t i) { return !shown_[i]; }) > 0;
    if (deselected) {
        selection_.part.reset();
    }
    Q_EMIT filterChanged();
    if (deselected) {
        Q_EMIT selectionChanged();
    }
}

const Tensor* Selector::current() const {
    if (selection_.tensors.size() != 1) {
        return nullptr;
    }
    const Tensor& tensor = catalog_.checkpoint->tensors[selection_.tensors.front()];
    return selection_.part ? &tensor.parts()[*selection_.part] : &tensor;
}

std::vector<std::size_t> Selector::scope() const {
    std::vector<std::size_t> tensors = selection_.tensors;
    if (tensors.empty()) {
        tensors.resize(shown_.size());
        std::iota(tensors.begin(), tensors.end(), 0);
    }
    return tensors;
}

void Selector::select(Selection selection) {
    std::ranges::sort(selection.tensors);
    selection.tensors.erase(std::ranges::unique(selection.tensors).begin(), selection.tensors.end());
    if (selection == selection_) {
        return;
    }
    if (!std::ranges::all_of(selection.tensors, [&](std::size_t i) { return isShown(i); })) {
        setFilter({});
    }
    selection_ = std::move(selection);
    Q_EMIT selectionChanged();
}

void Selector::selectMatching(const Filter& filter) {
    setFilter(filter);
    Selection matching;
    for (std::size_t i = 0; i < shown_.size(); ++i) {
        if (shown_[i]) {
            matching.tensors.push_back(i);
        }
    }
    select(std::move(matching));
}

} // namespace ingot::ui
