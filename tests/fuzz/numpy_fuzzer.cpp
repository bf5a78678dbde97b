#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    ingot::fuzz::exercise(ingot::fuzz::save("input.npz", data, size));
    return 0;
}
