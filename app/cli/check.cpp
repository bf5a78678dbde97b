#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/analysis/scan.h"
#include "core/formats/registry.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ingot::cli {

Status runCheck(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    keepUntilExit(checkpoint);
    std::vector<Finding> findings = checkpoint->findings;
    if (arguments.values) {
        std::ranges::move(scanValues(*checkpoint).findings, std::back_inserter(findings));
    }
    const bool isSound =
        std::ranges::all_of(findings, [](const Finding& finding) { return finding.severity == Severity::Info; });
    if (arguments.json) {
        printJson({{"findings", toJson(findings)}});
    } else {
        printFindings(findings);
        if (isSound) {
            printLine(fmt::format(
                "{}: no problems in the {} of {}{}", arguments.path,
                arguments.values ? "headers and values" : "headers", countOf(checkpoint->tensors.size(), "tensor"),
                arguments.values ? "" : "; --values also looks through the values, for NaN and more"));
        }
    }
    return isSound ? Status::Done : Status::Found;
}

} // namespace ingot::cli
