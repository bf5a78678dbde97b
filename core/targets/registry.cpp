#include "core/targets/registry.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/targets/comfyui.h"
#include "core/targets/llama_cpp.h"
#include "core/targets/onnxruntime.h"
#include "core/targets/transformers.h"

#include <array>

namespace ingot {

std::span<const Target* const> allTargets() {
    // A format's usual target is its first.
    static const std::array targets{&transformersTarget(), &llamaCppTarget(), &comfyUiTarget(), &comfyUiGgufTarget(),
                                    &onnxruntimeTarget()};
    return targets;
}

const Target& findTarget(std::string_view name, const Checkpoint& source) {
    if (name.empty() && source.format == comfyUiGgufTarget().writer().name && gguf::isForComfyUi(source)) {
        return comfyUiGgufTarget();
    }
    // A denoiser under other names is not yet a file for ComfyUI, and a plain copy of it must keep them.
    if (name.empty() && source.folder && !source.isFolder) {
        if (const auto denoiser = family::denoiserOf(source); denoiser && denoiser->naming == family::Naming::None) {
            return comfyUiTarget();
        }
    }
    const Target* usual = nullptr;
    std::vector<std::string_view> names;
    for (const Target* target : allTargets()) {
        if (target->name() == name && !target->takes(source)) {
            fail("{} loads {} files, which Ingot cannot make from {}", name, target->writer().name,
                 source.folder ? "this model" : source.format);
        }
        if ((name.empty() ? target->writer().name == source.format : target->name() == name) && target->takes(source)) {
            return *target;
        }
        usual = usual == nullptr && target->takes(source) ? target : usual;
        names.push_back(target->name());
    }
    if (!name.empty() || !usual) {
        fail("unknown runtime \"{}\"; use one of {}", name, listOf(names));
    }
    return *usual;
}

const TargetOption* findOption(std::string_view name) {
    for (const Target* target : allTargets()) {
        for (const TargetOption& option : target->options()) {
            if (option.name == name) {
                return &option;
            }
        }
    }
    return nullptr;
}

} // namespace ingot
