#include "tests/ui/inputs.h"

#include "tests/support/fixtures.h"

namespace ingot::ui {

using namespace std::string_literals;

std::string field(int number, const std::string& content) {
    std::string bytes(1, static_cast<char>(number << 3 | 2));
    for (std::size_t size = content.size(); bytes.size() == 1 || size > 0; size >>= 7) {
        bytes += static_cast<char>((size & 127) | (size > 127 ? 128 : 0));
    }
    return bytes + content;
}

std::string matMulModel(const std::string& weightName, const std::string& nodeName) {
    const std::string floats = field(2, field(1, "\x08\x01"));
    const std::string node =
        field(1, "x") + field(1, weightName) + field(2, "y") + field(3, nodeName) + field(4, "MatMul");
    const std::string weight = "\x08\x80\x02\x08\x80\x02\x10\x01" + field(8, weightName) +
                               field(9, test::randomTensor("w", {256, 256}).bytes.toString());
    const std::string graph = field(1, node) + field(2, "graph") + field(5, weight) +
                              field(11, field(1, "x") + floats) + field(12, field(1, "y") + floats);
    return "\x08\x08" + field(7, graph) + field(8, "\x10\x11");
}

fs::path writeAdapter(const fs::path& folder) {
    test::writeFile(folder / "adapter_config.json", R"({"peft_type": "LORA", "r": 1, "lora_alpha": 1})");
    test::writeSafetensors(
        folder / "adapter_model.safetensors",
        {test::makeTensor("base_model.model.net.0.fc.lora_A.weight", {1, 256}, std::vector(256, 0.5F)),
         test::makeTensor("base_model.model.net.0.fc.lora_B.weight", {64, 1}, std::vector(64, 1.0F))});
    return folder;
}

std::string trainingCheckpoint() {
    const auto text = [](const std::string& word) { return "X"s + static_cast<char>(word.size()) + "\0\0\0"s + word; };
    const auto weights = [&](const std::string& name) {
        const std::string storage =
            "(" + text("storage") + "ctorch\nFloatStorage\n" + text(name) + text("cpu") + "K\2NtQ";
        return text(name) + "}" + text("w") + "ctorch._utils\n_rebuild_tensor_v2\n(" + storage +
               "K\0K\2\x85K\1\x85\x89}tRss"s;
    };
    std::string file = "\x80\2\x8a\nl\xfc\x9c"
                       "F\xf9 j\xa8P\x19.\x80\2M\xe9\3.\x80\2}" +
                       text("little_endian") + "\x88s.";
    file += "\x80\2}" + weights("ema") + weights("model") + ".\x80\2](" + text("ema") + text("model") + "e.";
    for (const float value : {1.0F, 2.0F}) {
        file += "\2\0\0\0\0\0\0\0"s + test::makeTensor("", {2}, {value, value}).bytes.toString();
    }
    return file;
}

} // namespace ingot::ui
