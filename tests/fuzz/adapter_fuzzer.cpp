#include "tests/fuzz/exercise.h"
#include "tests/support/fixtures.h"

namespace {

ingot::fs::path saveBase() {
    using namespace ingot;
    const fs::path config =
        fuzz::save("base/config.json", R"({"model_type": "llama", "architectures": ["XForCausalLM"]})");
    test::writeSafetensors(config.parent_path() / "model.safetensors",
                           {test::randomTensor("model.embed_tokens.weight", {6, 4}),
                            test::randomTensor("model.l.weight", {4, 4}, DType::F16),
                            test::randomTensor("model.l.bias", {4}),
                            test::randomTensor("double_blocks.0.img_attn.qkv.weight", {12, 4})});
    return config.parent_path();
}

} // namespace

/// The input is an adapter's config, a NUL, and its weights.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ingot;
    static const fs::path base = saveBase();
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    const std::size_t end = std::min(input.find('\0'), input.size());
    fuzz::save("adapter/adapter_config.json", input.substr(0, end));
    const fs::path adapter = fuzz::save("adapter/adapter_model.safetensors", input.substr(std::min(end + 1, size)));
    fuzz::exercise(adapter, std::array{Plan{}});
    fuzz::exercise(base, std::array{Plan{.merges = {{adapter.string()}}}});
    return 0;
}
