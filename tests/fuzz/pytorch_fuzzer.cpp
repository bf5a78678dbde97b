#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    ingot::fuzz::exercise(ingot::fuzz::save("input.pt", data, size));
    return 0;
}
