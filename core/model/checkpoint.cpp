#include "core/model/checkpoint.h"

#include "core/model/folder.h"
#include "core/model/type_tally.h"

#include <algorithm>
#include <map>

namespace ingot {

std::string_view nameOf(Severity severity) {
    constexpr std::array names{"info", "warning", "error"};
    return names[static_cast<std::size_t>(severity)];
}

const std::string* findValue(const Metadata& metadata, std::string_view key) {
    const auto entry = std::ranges::find(metadata, key, &Metadata::value_type::first);
    return entry == metadata.end() ? nullptr : &entry->second;
}

void setValue(Metadata& metadata, std::string_view key, const std::optional<std::string>& value) {
    const auto entry = std::ranges::find(metadata, key, &Metadata::value_type::first);
    if (!value) {
        std::erase_if(metadata, [&](const auto& other) { return other.first == key; });
    } else if (entry == metadata.end()) {
        metadata.emplace_back(key, *value);
    } else {
        entry->second = *value;
    }
}

namespace {

/// Not another name for a tensor, nor something that is only shown.
bool countsInTotals(const Tensor& tensor) {
    return !tensor.notes().aliasOf && tensor.notes().leftOut.empty();
}

} // namespace

std::uint64_t Checkpoint::parameters() const {
    std::uint64_t total = 0;
    for (const Tensor& tensor : tensors) {
        total += countsInTotals(tensor) ? tensor.count() : 0;
    }
    return total;
}

std::uint64_t Checkpoint::storedSize() const {
    std::uint64_t total = 0;
    for (const Tensor& tensor : tensors) {
        total += countsInTotals(tensor) ? tensor.storedSize() : 0;
    }
    return total;
}

const Component& Checkpoint::componentOf(const Tensor& tensor) const {
    static const Component none;
    return folder ? folder->components[folder->componentOfFile[tensor.file]] : none;
}

const Tensor* Checkpoint::find(std::string_view name) const {
    const auto tensor = std::ranges::find(tensors, name, &Tensor::name);
    return tensor == tensors.end() ? nullptr : &*tensor;
}

std::optional<fs::path> Checkpoint::changedFile() const {
    const auto file = std::ranges::find_if(files, &InputFile::changedOnDisk);
    return file == files.end() ? std::nullopt : std::optional(file->path);
}

void TypeTally::add(const Tensor& tensor, const std::string& label, std::uint64_t bytes) {
    TypeTotal& total = byLabel_[label];
    ++total.tensors;
    if (countsInTotals(tensor)) {
        total.parameters += tensor.count();
        total.bytes += bytes;
    }
}

std::vector<TypeTotal> TypeTally::totals() const {
    std::vector<TypeTotal> totals;
    for (const auto& [label, total] : byLabel_) {
        totals.emplace_back(total).label = label;
    }
    std::ranges::stable_sort(totals, std::greater(), &TypeTotal::bytes);
    return totals;
}

std::vector<TypeTotal> totalsByType(const Checkpoint& checkpoint) {
    TypeTally tally;
    for (const Tensor& tensor : checkpoint.tensors) {
        tally.add(tensor, tensor.typeLabel(), tensor.storedSize());
    }
    return tally.totals();
}

} // namespace ingot
