#include "core/targets/registry.h"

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
    static const std::array targets{&transformersTarget(), &llamaCppTarget(), &comfyUiTarget(), &onnxruntimeTarget()};
    return targets;
}

const Target& findTarget(std::string_view name, const Checkpoint& source) {
    const Target* usual = nullptr;
    std::vector<std::string_view> names;
    for (const Target* target : allTargets()) {
        if (target->name() == name && !target->takes(source)) {
            fail("{} loads {} files, which Ingot cannot make from {}", name, target->writer().name, source.format);
        }
        if (target->takes(source) && (name.empty() ? target->writer().name == source.format : target->name() == name)) {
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
