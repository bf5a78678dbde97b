#include "ui/dialogs/export_quote.h"

#include "core/archive/compression.h"
#include "core/convert/export.h"
#include "core/convert/file_choices.h"
#include "core/convert/gate.h"
#include "core/io/error.h"
#include "ui/document/text.h"

namespace ingot::ui {
namespace {

std::vector<QuotedFile> filesOf(const Output& output, const fs::path& sourceFolder) {
    std::vector<QuotedFile> files;
    files.reserve(output.files.size());
    for (const OutputFile& file : output.files) {
        files.push_back({file.name.generic_string(), file.size(), true, !isNeeded(file, output, sourceFolder)});
    }
    std::map<std::string_view, std::size_t> rowOfGroup;
    for (const LeftOutFile& file : output.leftOut) {
        const auto [row, isNew] = rowOfGroup.try_emplace(file.group, files.size());
        if (isNew) {
            files.push_back({file.group, 0, false, true, fmt::format("Left out: {}", file.cause)});
        }
        files[row->second].size += FileStamp::of(sourceFolder / file.name).value_or(FileStamp()).size;
        files[row->second].isOptional = files[row->second].isOptional && file.isHarmless;
    }
    // What can be changed comes after what cannot, and keeps its place when it is.
    const auto optional =
        std::ranges::stable_partition(files, [](const QuotedFile& file) { return file.isWritten && !file.isOptional; });
    std::ranges::sort(optional, naturalLess, &QuotedFile::name);
    return files;
}

} // namespace

ExportQuote::ExportQuote(const Outcome& outcome, const fs::path& wanted)
    : destination(wanted.empty() ? suggestDestination(outcome) : wanted), isExact(outcome.isChecked()),
      changesNothing(outcome.convertedCount() == 0 && outcome.plan.merges.empty()) {
    const Output output = layOutExport(outcome, destination);
    try {
        replaces = requireClearance(output, {destination, true, outcome.source->files}).replaces;
    } catch (const Error& error) {
        obstacle = error.what();
    }
    files = filesOf(output, outcome.source->path);
    const bool isPacked = compressionOf(destination) != Compression::None;
    const std::size_t converted = outcome.convertedCount();
    headline = (isExact && !isPacked ? "" : "about ") +
               formatBytes(isPacked ? estimateExportSize(outcome, destination) : output.modelSize());
    details = fmt::format("{} {} bytes in {}{}. {}", isExact ? "Exactly" : "About", formatWhole(output.modelSize()),
                          countOf(output.files.size(), "file"), isPacked ? " before compression" : "",
                          converted > 0 ? countOf(converted, "tensor") + " converted." : "No tensor is converted.");
    const std::uint64_t loaded = outcome.target().loadedSize(*outcome.result);
    memory = fmt::format("Loaded on a CPU, the weights take about {} of memory{}.", formatBytes(loaded),
                         loaded > output.modelSize() / 4 * 5 ? ", since the runtime unpacks them" : "");
    notices = output.notices;
    for (const std::string& listed : noticesOfLeftOut(output)) {
        std::erase(notices, listed);
    }
    if (isPacked) {
        notices.emplace_back("Ingot opens it compressed; a runtime needs it unpacked first");
    }
    if (const std::string kept = summarizeReasons(outcome.decisions); converted > 0 && !kept.empty()) {
        notices.push_back("Some tensors stay as they are: " + kept);
    }
}

} // namespace ingot::ui
