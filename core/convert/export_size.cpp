#include "core/convert/export_size.h"

#include "core/convert/tensor_maker.h"
#include "core/io/job.h"
#include "core/io/system.h"

#include <map>

namespace ingot {
namespace {

constexpr std::size_t sampleCount = 1000;

/// Every so many tensors, and the first of each kind that could have an export refused.
std::vector<bool> representativesOf(const Conversion& conversion) {
    std::vector<bool> marks(conversion.decisions.size());
    std::map<std::tuple<Decision::Action, bool, bool>, std::size_t> seen;
    for (std::size_t i = 0; i < marks.size(); ++i) {
        const Tensor& tensor = conversion.source->tensors[i];
        const std::tuple kind(conversion.decisions[i].action, tensor.quantized != nullptr,
                              tensor.notes().damage.empty());
        marks[i] = seen[kind]++ % (marks.size() / sampleCount) == 0;
    }
    return marks;
}

Conversion withOnly(Conversion conversion, const std::vector<bool>& marks) {
    for (std::size_t i = 0; i < marks.size(); ++i) {
        if (!marks[i]) {
            conversion.decisions[i] = {.action = Decision::Action::Drop};
        }
    }
    // The rules' globs have done their work, and a prefix may now match nothing.
    for (Rule& rule : conversion.plan.rules) {
        rule.only = std::vector<std::string>();
    }
    conversion.plan.renames.clear();
    return conversion;
}

} // namespace

std::uint64_t entriesOf(const Tensor& tensor) {
    constexpr std::uint64_t entry = 64;
    std::uint64_t bytes = 0;
    for (const Tensor& part : tensor.parts()) {
        bytes += part.name.size() + entry;
    }
    return bytes;
}

ExportSize exportSizeOf(const Conversion& conversion) {
    // Where the file refers to its tensors, it cannot be laid out without some of them.
    if (conversion.decisions.size() <= crowd || !conversion.target().writer().renames) {
        return {Outcome(conversion).layOut({}).modelSize()};
    }
    const std::vector<bool> isLaidOut = representativesOf(conversion);
    std::vector<std::pair<std::uint64_t, std::uint64_t>> sizes(isLaidOut.size());
    {
        const TensorMaker maker(conversion);
        parallelFor(sizes.size(), [&](std::size_t i) {
            if (conversion.decisions[i].action != Decision::Action::Drop) {
                const Tensor after = maker.make(i);
                sizes[i] = {after.storedSize(), entriesOf(after)};
            }
        });
    }
    std::array<std::uint64_t, 2> data{}; // Of the others, and of those laid out.
    std::array<std::uint64_t, 2> entries{};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        data[isLaidOut[i] ? 1 : 0] += sizes[i].first;
        entries[isLaidOut[i] ? 1 : 0] += sizes[i].second;
    }
    // What follows is the window's peak of memory.
    releaseFreeMemory();
    const Output output = Outcome(withOnly(conversion, isLaidOut)).layOut({});
    std::uint64_t written = 0;
    for (const OutputFile& file : output.files) {
        written += file.isCompanion ? 0 : file.size();
    }
    // The whole model's offsets have more digits.
    const double perEntry = 1.1 * static_cast<double>(written - std::min(written, data[1])) /
                            static_cast<double>(std::max<std::uint64_t>(1, entries[1]));
    return {output.modelSize() + data[0] + static_cast<std::uint64_t>(perEntry * static_cast<double>(entries[0])),
            false};
}

} // namespace ingot
