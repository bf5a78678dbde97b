#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ingot;
    static const std::vector<Plan> plans{{},
                                         {.rules = {{.cast = DType::F16}}},
                                         {.rules = {{.scheme = Scheme::parse("q4_k_m")}}},
                                         {.target = "transformers"}};
    fuzz::exercise(fuzz::save("input.gguf", data, size), plans);
    return 0;
}
