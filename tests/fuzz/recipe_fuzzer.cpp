#include "core/convert/command.h"
#include "core/convert/recipe.h"
#include "core/io/error.h"
#include "tests/fuzz/exercise.h"
#include "tests/support/fixtures.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ingot;
    static const fs::path model = test::writeSafetensors(fuzz::save("model.safetensors", ""),
                                                         {test::randomTensor("model.0.q_proj.weight", {8, 128}),
                                                          test::randomTensor("model.0.k_proj.weight", {4, 128}),
                                                          test::randomTensor("model.norm.weight", {8})});
    Plan plan;
    try {
        plan = fromRecipe({reinterpret_cast<const char*>(data), size});
    } catch (const Error&) {
        return 0;
    }
    if (fromRecipe(toRecipe(plan)) != plan || toCommand(plan, "a", "b").empty()) {
        std::abort();
    }
    fuzz::exercise(model, {&plan, 1});
    return 0;
}
