#include "core/convert/demo_model.h"
#include "core/convert/evaluate.h"
#include "core/formats/registry.h"
#include "core/run/sensitivity.h"
#include "core/run/texts.h"
#include "tests/support/fixtures.h"

#include <gtest/gtest.h>

namespace ingot::test {
namespace {

TEST(Sensitivity, ForetellsTheDivergenceThatTuningLeavesWithinAFactorOfTwo) {
    const TempDir folder;
    writeDemoModel(folder / "model");
    const std::string_view text = calibrationText.substr(0, 2000);
    const Converter converter(openCheckpoint(folder / "model"));
    Plan plan{.target = "llama.cpp", .calibrationText = writeFile(folder / "text.txt", text).string()};
    const std::vector<double> sensitivities = measureSensitivities(converter.prepared(plan), plan.calibrationText);

    // With finer types, what queries and keys do to this model is lost in the rounding of f32.
    for (const char* weights : {"*.[qk]_proj.*", "*.[vo]_proj.*", "*.mlp.*"}) {
        plan.rules = {{.only = {weights}, .scheme = Scheme::parse("q3_k:pure")}};
        const std::vector<std::optional<Difference>> errors = measureErrors(converter.applyChecked(plan));
        double foretold = 0;
        for (std::size_t i = 0; i < errors.size(); ++i) {
            const Difference error = errors[i].value_or(Difference());
            foretold += error.noise > 0 ? sensitivities[i] * error.noise / error.signal : 0;
        }
        plan.rules.front().fit = Fit::Tuned;
        const double ratio = evaluate(converter, converter.applyChecked(plan), text).kl / foretold;
        EXPECT_GT(ratio, 0.5) << weights;
        EXPECT_LT(ratio, 2) << weights;
    }
}

} // namespace
} // namespace ingot::test
