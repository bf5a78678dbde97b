#include "tests/fuzz/exercise.h"

#include "core/analysis/statistics.h"
#include "core/convert/converter.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "tests/support/fixtures.h"

namespace ingot::fuzz {
namespace {

/// A small file may rightly stand for more, through sparse tensors or compression, and that only takes time.
constexpr std::uint64_t mostElements = 1 << 20;

/// Returns whether the action went through.
template <typename Action>
bool attempt(const Action& action) {
    try {
        action();
        return true;
    } catch (const Error&) {
        return false;
    }
}

void makeExport(const Converter& converter, const Plan& plan) {
    const Output output = converter.applyChecked(plan).layOut({});
    for (const OutputFile& file : output.files) {
        if (file.size() <= mostElements * 16) {
            (void)Bytes::join(file.pieces).toString();
        }
    }
}

} // namespace

fs::path save(const fs::path& name, std::string_view content) {
    static const test::TempDir folder;
    return test::writeFile(folder / name, content);
}

fs::path save(const fs::path& name, const std::uint8_t* data, std::size_t size) {
    return save(name, {reinterpret_cast<const char*>(data), size});
}

void exercise(const fs::path& path, std::span<const Plan> plans) {
    [[maybe_unused]] static const bool isSerial = (limitThreads(1), true);
    CheckpointPtr checkpoint;
    if (!attempt([&] { checkpoint = openCheckpoint(path); })) {
        return;
    }
    for (const Tensor& tensor : checkpoint->tensors) {
        if (tensor.count() > mostElements) {
            return;
        }
        attempt([&] { summarize(tensor); });
    }
    const Converter converter(checkpoint);
    for (const Plan& plan : plans) {
        attempt([&] { makeExport(converter, plan); });
    }
}

void exercise(const fs::path& path) {
    static const std::vector<Plan> plans{
        {},
        {.rules = {{.cast = DType::BF16}}},
        {.rules = {{.cast = DType::F16}}, .options = {{"compute", ""}}},
        {.rules = {{.scheme = Scheme::parse("int8")}}},
        {.rules = {{.scheme = Scheme::parse("int8")}}, .options = {{"compute", ""}}},
        {.rules = {{.scheme = Scheme::parse("int4:g16:asym"), .fit = Fit::MinMax}}},
    };
    exercise(path, plans);
}

} // namespace ingot::fuzz
