#include "core/convert/pack.h"

#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/io/text.h"

#include <fmt/core.h>

namespace ingot::cli {
namespace {

Status report(const Arguments& arguments, const Repacked& result) {
    if (arguments.json) {
        printJson({{"files", result.files},
                   {"input_bytes", result.sizeBefore},
                   {"output_bytes", result.sizeAfter},
                   {"notices", result.notices}});
        return Status::Done;
    }
    for (const std::string& notice : result.notices) {
        printLine(notice, stderr);
    }
    printLine(fmt::format("Wrote {}: {}, {} -> {} ({:.1f}%)", arguments.output, countOf(result.files, "model file"),
                          formatBytes(result.sizeBefore), formatBytes(result.sizeAfter),
                          100 * static_cast<double>(result.sizeAfter) / static_cast<double>(result.sizeBefore)));
    return Status::Done;
}

} // namespace

Status runPack(const Arguments& arguments) {
    return report(arguments, pack(arguments.path, arguments.output, arguments.force));
}

Status runUnpack(const Arguments& arguments) {
    return report(arguments, unpack(arguments.path, arguments.output, arguments.force));
}

} // namespace ingot::cli
