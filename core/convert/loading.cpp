#include "core/convert/loading.h"

#include "core/archive/compression.h"
#include "core/family/image_models.h"
#include "core/io/disk.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/folder.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot {
namespace {

std::string pythonString(const fs::path& path) {
    std::string text = "\"";
    for (const char letter : path.generic_string()) {
        if (static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\') {
            text += fmt::format("\\x{:02x}", static_cast<int>(letter));
        } else {
            text += letter;
        }
    }
    return text + '"';
}

/// A config's word goes into code only if it is a plain name.
std::string classNamed(const Json& name, std::string_view fallback) {
    const std::string text = name.is_string() ? name.get<std::string>() : "";
    const bool isPlain = !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
        return letter < 0x80 && (std::isalnum(letter) != 0 || letter == '_');
    });
    return isPlain ? text : std::string(fallback);
}

std::string codeForFolder(const Checkpoint& model, const fs::path& folder) {
    const auto has = [&](const char* name) { return FileStamp::of(folder / name).has_value(); };
    const std::string path = pythonString(folder);
    if (has("model_index.json")) {
        return fmt::format("diffusers.DiffusionPipeline.from_pretrained({})", path);
    }
    if (has("modules.json")) {
        return fmt::format("sentence_transformers.SentenceTransformer({})", path);
    }
    if (has("adapter_config.json")) {
        return fmt::format("peft.PeftModel.from_pretrained(base, {})", path);
    }
    if (!has("config.json") || !model.folder) {
        return {};
    }
    const Json& config = *model.folder->components.front().config;
    if (config.contains("_class_name")) {
        return fmt::format("diffusers.{}.from_pretrained({})", classNamed(config["_class_name"], "AutoModel"), path);
    }
    if (config.contains("pretrained_cfg")) {
        return fmt::format("timm.create_model(\"local-dir:\" + {}, pretrained=True)", path);
    }
    const Json& classes = member(config, "architectures");
    const bool isBuiltIn = classes.is_array() && !classes.empty() && !config.contains("auto_map");
    return fmt::format("transformers.{}.from_pretrained({})", classNamed(isBuiltIn ? classes[0] : Json(), "AutoModel"),
                       path);
}

std::string placeInComfyUi(const Checkpoint& model, bool isGguf) {
    const std::vector<family::ImagePart> parts = family::imagePartsOf(model);
    const auto say = [](std::string_view folder, std::string_view node) {
        return fmt::format("Put it in ComfyUI's models/{} folder, and choose it in the node {}.", folder, node);
    };
    if (parts.size() > 1) {
        return say("checkpoints", "Load Checkpoint");
    }
    switch (parts.empty() || parts.front().model == nullptr ? family::Stage::Other : parts.front().model->stage) {
    case family::Stage::Denoiser:
        return say("diffusion_models", isGguf ? "Unet Loader (GGUF)" : "Load Diffusion Model");
    case family::Stage::TextEncoder:
        return say("text_encoders", isGguf ? "CLIPLoader (GGUF)" : "Load CLIP");
    case family::Stage::Vae:
        return say("vae", "Load VAE");
    case family::Stage::Other:
        break;
    }
    return "Put it where its source would go in ComfyUI's models folder, and choose it in the same loader.";
}

} // namespace

LoadingHint howToLoad(const Outcome& outcome, const fs::path& destination) {
    if (compressionOf(destination) != Compression::None) {
        return {"Before a runtime loads it, unpack it with",
                fmt::format("ingot-cli unpack {} -o {}", shellQuote(destination.string()),
                            shellQuote(withoutCompression(destination).string()))};
    }
    const std::string_view target = outcome.target().name();
    if (target.starts_with("comfyui")) {
        return {placeInComfyUi(*outcome.result, target != "comfyui")};
    }
    if (target == "llama.cpp") {
        const std::string* architecture = findValue(outcome.result->metadata, "general.architecture");
        const bool embeds = architecture != nullptr && architecture->find("bert") != std::string::npos;
        return {"Run it with", fmt::format("{} -m {}", embeds ? "llama-server --embedding" : "llama-cli",
                                           shellQuote(destination.string()))};
    }
    std::string code;
    if (target == "onnxruntime") {
        code = fmt::format("onnxruntime.InferenceSession({})", pythonString(destination));
    } else if (isDirectory(destination)) {
        code = codeForFolder(*outcome.result, destination);
    } else if (!outcome.result->tensors.empty()) {
        code = fmt::format("safetensors.torch.load_file({})", pythonString(destination));
    }
    return {code.empty() ? "" : "Load it with", code};
}

} // namespace ingot
