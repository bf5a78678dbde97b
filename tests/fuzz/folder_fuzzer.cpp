// The input is a config and an index, each ended by a NUL, and then a shard.
#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    std::string_view input(reinterpret_cast<const char*>(data), size);
    for (const char* name : {"config.json", "model.safetensors.index.json"}) {
        const std::string_view text = input.substr(0, input.find(char{0}));
        ingot::fuzz::save(name, text);
        input.remove_prefix(std::min(input.size(), text.size() + 1));
    }
    ingot::fuzz::exercise(ingot::fuzz::save("model-00001-of-00001.safetensors", input).parent_path());
    return 0;
}
