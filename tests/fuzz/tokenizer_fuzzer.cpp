#include "core/family/decoder_config.h"
#include "core/io/error.h"
#include "core/passes/gguf_parameters.h"
#include "core/tokenizer/tokenizer.h"
#include "tests/fuzz/exercise.h"

/// The input is a folder's text files and then its tokenizer.model, with a NUL between them.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ingot;
    std::string_view rest(reinterpret_cast<const char*>(data), size);
    Checkpoint model{.isFolder = true, .metadata = {{"general.architecture", "any"}}};
    for (const std::string_view name : {"config.json", "tokenizer_config.json", "tokenizer.json", "tokenizer.model"}) {
        const std::string_view content = name.ends_with("json") ? rest.substr(0, rest.find('\0')) : rest;
        rest.remove_prefix(std::min(content.size() + 1, rest.size()));
        model.path = fuzz::save(name, content).parent_path();
        if (content.empty()) {
            fs::remove(model.path / name);
        }
    }
    try {
        Companions files(model);
        const DecoderConfig config(files.json("config.json"));
        declareParameters(config, model);
        declareVocabulary(readVocabulary(files, config.json(), 1024), model);
        const Vocabulary vocabulary = vocabularyOf(model);
        toTokenizerFiles(vocabulary);
        for (const std::uint32_t id : tokenize(vocabulary, "Ingot's  12 模型\n<tool></s>")) {
            bytesOfToken(vocabulary, id);
        }
    } catch (const Error&) {
        return 0; // A refusal is a right answer.
    }
    return 0;
}
