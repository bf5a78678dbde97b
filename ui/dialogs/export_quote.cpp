#include "ui/dialogs/export_quote.h"

#include "core/archive/compression.h"
#include "core/convert/export.h"
#include "core/convert/gate.h"
#include "core/io/error.h"
#include "ui/document/text.h"

namespace ingot::ui {

ExportQuote::ExportQuote(const Outcome& outcome, const fs::path& wanted)
    : destination(wanted.empty() ? suggestDestination(outcome) : wanted), isExact(outcome.isChecked()),
      changesNothing(outcome.convertedCount() == 0 && outcome.plan.merges.empty()) {
    const Output output = layOutExport(outcome, destination);
    try {
        replaces = requireClearance(output, {destination, true, outcome.source->files}).replaces;
    } catch (const Error& error) {
        obstacle = error.what();
    }
    for (const OutputFile& file : output.files) {
        files.emplace_back(file.name.string(), file.size());
    }
    const bool isPacked = compressionOf(destination) != Compression::None;
    const std::size_t converted = outcome.convertedCount();
    headline = (isExact && !isPacked ? "" : "about ") +
               formatBytes(isPacked ? estimateExportSize(outcome, destination) : output.modelSize());
    details = fmt::format("{} {} bytes in {}{}. {}", isExact ? "Exactly" : "About", formatWhole(output.modelSize()),
                          countOf(files.size(), "file"), isPacked ? " before compression" : "",
                          converted > 0 ? countOf(converted, "tensor") + " converted." : "No tensor is converted.");
    memory = fmt::format("Loaded on a CPU, the weights take about {} of memory.",
                         formatBytes(outcome.target().loadedSize(*outcome.result, outcome.plan.options)));
    notices = output.notices;
    if (isPacked) {
        notices.emplace_back("Ingot opens it compressed; a runtime needs it unpacked first");
    }
    if (const std::string kept = summarizeReasons(outcome.decisions); converted > 0 && !kept.empty()) {
        notices.push_back("Kept from conversion: " + kept);
    }
}

} // namespace ingot::ui
