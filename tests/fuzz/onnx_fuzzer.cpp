#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    ingot::fuzz::save("weights.data", std::string(1 << 16, 1));
    ingot::fuzz::exercise(ingot::fuzz::save("input.onnx", data, size));
    return 0;
}
