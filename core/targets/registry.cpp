#include "core/targets/registry.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/targets/comfyui.h"
#include "core/targets/onnxruntime.h"
#include "core/targets/transformers.h"

#include <array>

namespace ingot {

std::span<const Target* const> allTargets() {
    // A format's usual target is its first.
    static const std::array targets{&transformersTarget(), &comfyUiTarget(), &onnxruntimeTarget()};
    return targets;
}

const Target& findTarget(std::string_view name, std::string_view format) {
    std::vector<std::string_view> names;
    for (const Target* target : allTargets()) {
        if (target->format() == format && (name.empty() || target->name() == name)) {
            return *target;
        }
        if (target->name() == name) {
            fail("{} loads {} files, and this model is {}", name, target->format(), format);
        }
        names.push_back(target->name());
    }
    fail("unknown runtime \"{}\"; use one of {}", name, listOf(names));
}

} // namespace ingot
