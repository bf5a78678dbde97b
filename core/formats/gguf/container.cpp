#include "core/formats/gguf/container.h"

#include "core/family/image_models.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/typed_value.h"

#include <bit>

namespace ingot::gguf {

double numberOf(const Checkpoint& checkpoint, std::string_view key, double fallback) {
    const TypedValue* value = findTyped(checkpoint, key);
    return value != nullptr && value->size() > 0 ? value->number(0) : fallback;
}

std::string architectureOf(const Checkpoint& checkpoint) {
    const std::string* name = findValue(checkpoint.metadata, architectureKey);
    return name ? *name : "";
}

bool isForComfyUi(const Checkpoint& checkpoint) {
    return findTyped(checkpoint, architectureOf(checkpoint) + ".block_count") == nullptr &&
           !family::imagePartsOf(checkpoint).empty();
}

std::uint64_t alignmentOf(const Checkpoint& checkpoint) {
    const double alignment = numberOf(checkpoint, "general.alignment", usualAlignment);
    if (alignment >= 1 && alignment <= 0x1p20 && std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
        return static_cast<std::uint64_t>(alignment);
    }
    fail("its general.alignment is {}, which is not a power of two of at most 1 MiB", alignment);
}

std::string partName(std::string_view stem, std::uint64_t part, std::uint64_t parts) {
    return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part + 1, parts);
}

std::optional<std::string> stemOfPart(std::string_view fileName) {
    const std::size_t length = partName("", 0, 1).size();
    const std::string_view end = fileName.substr(fileName.size() - std::min(length, fileName.size()));
    const bool isPart = end.size() == length && isNumber(end.substr(1, 5)) && end.substr(6, 4) == "-of-" &&
                        isNumber(end.substr(10, 5)) && end.ends_with(".gguf");
    return isPart ? std::optional<std::string>(fileName.substr(0, fileName.size() - length)) : std::nullopt;
}

std::vector<std::string> partNames(const fs::path& name, std::uint64_t parts) {
    const std::string stem = stemOfPart(name.string()).value_or(name.stem().string());
    std::vector<std::string> names;
    names.reserve(parts);
    while (names.size() < parts) {
        names.push_back(partName(stem, names.size(), parts));
    }
    return names;
}

std::string expertName(std::string_view stacked, std::uint64_t expert) {
    return fmt::format("{}/{}", stacked, expert);
}

std::uint64_t expertNumber(const std::string& name) {
    return std::strtoull(&name[stackedName(name).size() + 1], nullptr, 10);
}

std::string_view stackedName(std::string_view name) {
    constexpr std::string_view experts = "_exps.weight";
    const std::size_t slash = name.rfind('/');
    return slash != std::string_view::npos && name.substr(0, slash).ends_with(experts) ? name.substr(0, slash) : name;
}

} // namespace ingot::gguf
