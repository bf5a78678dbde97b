#include "core/formats/folder/file_names.h"

#include "core/archive/compression.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace ingot {
namespace {

constexpr auto standardStems =
    std::to_array<std::string_view>({"model", "diffusion_pytorch_model", "adapter_model", "pytorch_model"});

std::ptrdiff_t rankOf(std::string_view stem) {
    return std::ranges::find(standardStems, stem) - standardStems.begin();
}

/// Takes "-00001-of-00003" out of the stem.
void takeShardNumbers(WeightsName& name) {
    const std::size_t of = name.stem.rfind("-of-");
    const std::size_t start = of == std::string::npos || of == 0 ? std::string::npos : name.stem.rfind('-', of - 1);
    if (start == std::string::npos) {
        return;
    }
    const char* text = name.stem.data();
    std::uint32_t shard = 0;
    std::uint32_t shards = 0;
    const auto first = std::from_chars(text + start + 1, text + of, shard);
    const auto second = std::from_chars(text + of + 4, text + name.stem.size(), shards);
    if (first.ec == std::errc() && first.ptr == text + of && shards > 0) {
        // Some publishers count from zero.
        name.shard = std::max(shard, 1U);
        name.shards = shards;
        name.stem.erase(start, static_cast<std::size_t>(second.ptr - text) - start);
    }
}

std::string_view extensionOf(bool isPickle) {
    return isPickle ? ".bin" : ".safetensors";
}

std::optional<WeightsName> parseAs(std::string_view fileName, bool isPickle) {
    const std::string_view extension = extensionOf(isPickle);
    const std::size_t end = fileName.rfind(extension);
    if (end == std::string_view::npos || fileName.starts_with('.')) {
        return std::nullopt;
    }
    WeightsName name{.stem = std::string(fileName.substr(0, end)), .isPickle = isPickle};
    if (const std::string_view rest = fileName.substr(end + extension.size());
        rest != info(compressionOf(fileName)).extension) {
        const std::vector<std::string_view> words = split(rest, ".");
        if (words.size() < 3 || words.size() > 4 || !words[0].empty() || words.back() != "json" ||
            std::ranges::count(words, "index") != 1) {
            return std::nullopt;
        }
        name.isIndex = true;
        name.variant = words.size() == 3 ? "" : words[words[1] == "index" ? 2 : 1];
    }
    takeShardNumbers(name);
    if (name.stem.ends_with(extension)) {
        name.stem.resize(name.stem.size() - extension.size());
    }
    if (const std::size_t dot = name.stem.find('.');
        dot != std::string::npos && WeightsName{name.stem.substr(0, dot)}.isStandard()) {
        name.variant = name.stem.substr(dot + 1);
        name.stem.resize(dot);
    }
    return name;
}

} // namespace

std::optional<WeightsName> WeightsName::parse(std::string_view fileName) {
    if (auto name = parseAs(fileName, false)) {
        return name;
    }
    auto name = parseAs(fileName, true);
    return name && (name->isStandard() || name->isIndex || name->shard != 0) ? name : std::nullopt;
}

WeightsName WeightsName::exported() const {
    WeightsName name = *this;
    name.stem = isPickle && stem == "pytorch_model" ? "model" : stem;
    name.isPickle = false;
    return name;
}

std::string WeightsName::fileName() const {
    const std::string dotVariant = variant.empty() ? "" : "." + variant;
    if (isIndex) {
        return fmt::format("{}{}.index{}.json", stem, extensionOf(isPickle), dotVariant);
    }
    return fmt::format("{}{}{}{}", stem, dotVariant, shard == 0 ? "" : fmt::format("-{:05}-of-{:05}", shard, shards),
                       extensionOf(isPickle));
}

bool WeightsName::isStandard() const {
    return rankOf(stem) < std::ssize(standardStems);
}

bool loadsBefore(const WeightsFile& a, const WeightsFile& b) {
    // Of the same weights: a whole file, which overrides an index; then the index; then the shards.
    const auto keyOf = [](const WeightsFile& file) {
        const WeightsName& name = file.name;
        return std::tuple(!name.isStandard(), name.isPickle, rankOf(name.stem), name.stem, !name.variant.empty(),
                          name.variant != "fp16", name.variant, name.shards, name.isIndex, name.shard,
                          file.path.native());
    };
    return keyOf(a) < keyOf(b);
}

std::vector<WeightsFile> listWeights(const fs::path& folder) {
    std::vector<WeightsFile> files;
    for (const fs::path& entry : namesIn(folder)) {
        if (auto name = WeightsName::parse(entry.string()); name && !isDirectory(folder / entry)) {
            files.push_back({folder / entry, std::move(*name)});
        }
    }
    std::ranges::sort(files, loadsBefore);
    return files;
}

fs::path folderOf(const fs::path& file) {
    return file.has_parent_path() ? file.parent_path() : ".";
}

fs::path wholeModelOf(const fs::path& path) {
    const auto name = WeightsName::parse(path.filename().string());
    if (!name || name->isIndex || (name->shard == 0 && !name->isStandard())) {
        return path;
    }
    fs::path folder = folderOf(path);
    const std::vector<WeightsFile> files = listWeights(folder);
    // Of a file's stored forms, the folder stands for the first.
    const auto form = std::ranges::find(files, withoutCompression(path.filename()), [](const WeightsFile& file) {
        return withoutCompression(file.path.filename());
    });
    if (form == files.end() || form->path.filename() != path.filename()) {
        return path;
    }
    const bool isLoaded = files.front().name.sameWeights(*name);
    if (name->shard == 0) {
        // Without a config, the folder may be anybody's downloads.
        const bool hasConfig = isPresent(folder / "config.json") || isPresent(folder / "adapter_config.json");
        return isLoaded && hasConfig ? folder : path;
    }
    if (isLoaded && name->isStandard() && (files.front().name.isIndex || files.front().name.shard != 0)) {
        return folder;
    }
    const auto index = std::ranges::find_if(
        files, [&](const WeightsFile& file) { return file.name.isIndex && file.name.sameWeights(*name); });
    return index == files.end() ? path : index->path;
}

} // namespace ingot
