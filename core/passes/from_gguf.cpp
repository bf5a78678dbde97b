#include "core/passes/from_gguf.h"

#include "core/formats/gguf/container.h"
#include "core/formats/gguf/gguf_format.h"
#include "core/io/error.h"
#include "core/model/folder.h"
#include "core/model/name_index.h"
#include "core/passes/gguf_changes.h"
#include "core/passes/gguf_config.h"
#include "core/passes/views.h"
#include "core/quant/cast.h"
#include "core/tokenizer/vocabulary.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

void rename(Tensor& tensor, const std::string& name) {
    renamePrefix(tensor, std::string(tensor.name), name);
    tensor.name = name;
}

void unstackExperts(const Tensor& stacked, const std::string& pattern, Checkpoint& model) {
    if (stacked.shape.size() != 3 || stacked.count() == 0 ||
        stacked.shape[0] + model.tensors.size() > limits::tensors) {
        fail("{} is not a stack of experts", stacked.name);
    }
    for (std::uint64_t expert = 0; expert < stacked.shape[0]; ++expert) {
        Tensor one = matrixOf(stacked, expert);
        rename(one, std::string(pattern).replace(pattern.find('#'), 1, std::to_string(expert)));
        if (expert == 0) {
            model.tensors[stacked.id] = std::move(one);
        } else {
            appendTensor(model.tensors, std::move(one), stacked.id);
        }
    }
}

/// Where a family has two ways to name a tensor, the one that `like` uses comes first.
DecoderFamily namedLike(const DecoderFamily& family, const Checkpoint* like) {
    std::set<std::string_view> used;
    for (const Tensor& tensor : like ? std::span(like->tensors) : std::span<const Tensor>()) {
        if (const std::optional<MappedName> mapped = toGgufName(family, tensor.name)) {
            used.insert(mapped->row->hub);
        }
    }
    DecoderFamily result = family;
    std::ranges::stable_partition(result.layerNames, [&](const NameRow& row) { return used.contains(row.hub); });
    return result;
}

void restoreTensors(const Checkpoint& gguf, const DecoderConfig& config, const Checkpoint* like, Checkpoint& model) {
    const DecoderFamily family = namedLike(config.family(), like);
    const NameIndex names(gguf.tensors);
    for (const Tensor& tensor : gguf.tensors) {
        const std::optional<MappedName> mapped = toHubName(family, tensor.name);
        if (tensor.name.starts_with("rope_f")) {
            model.tensors[tensor.id].editNotes().leftOut = "the config says it";
        } else if (!mapped) {
            fail("{} is not a tensor that transformers knows in a {} model", tensor.name,
                 config.family().modelTypes.front());
        } else if (!tensor.isReadable()) {
            continue;
        } else if (tensor.name == mapped->second) {
            model.tensors[tensor.id].editNotes().leftOut = "joined with the gate's experts";
        } else if (mapped->name.find('#') != std::string::npos) {
            unstackExperts(tensor, mapped->name, model);
        } else {
            std::vector parts{tensor};
            if (const std::optional<std::size_t> second = names.find(mapped->second)) {
                parts.push_back(gguf.tensors[*second]);
            }
            Tensor& restored = model.tensors[tensor.id] = undoChange(mapped->row->change, parts, config);
            if (isOffsetNorm(config.family(), tensor.name)) {
                restored = mapValues(restored, [](float gain) { return gain - 1; });
                restored.editNotes().adjustment = "1 is taken off each value, as transformers expects";
            }
            rename(restored, mapped->name);
        }
    }
}

void restoreTokenizer(const Checkpoint& gguf, Json& config, Checkpoint& model, ModelFolder& folder) {
    try {
        const Vocabulary vocabulary = vocabularyOf(gguf);
        folder.addedFiles = toTokenizerFiles(vocabulary);
        for (const std::string role : {"bos", "eos", "pad"}) {
            config[role + "_token_id"] =
                vocabulary.specialIds.contains(role) ? Json(vocabulary.specialIds.at(role)) : Json();
        }
    } catch (const Error& error) {
        model.notices.push_back(
            fmt::format("No tokenizer is written, so copy the original model's: {}.", error.what()));
    }
}

/// With a model to be `like`, it is only to be compared, and needs no tokenizer.
std::shared_ptr<Checkpoint> restore(const Checkpoint& gguf, const Checkpoint* like) {
    auto model = std::make_shared<Checkpoint>(gguf);
    auto folder = std::make_shared<ModelFolder>(
        ModelFolder{.components = {Component{}}, .componentOfFile = std::vector<std::uint32_t>(gguf.files.size())});
    model->folder = folder;
    model->metadata = {{"format", "pt"}};
    model->typedMetadata.clear();
    if (gguf::isForComfyUi(gguf)) {
        const std::string* config = findValue(gguf.metadata, "config");
        setValue(model->metadata, "config", config ? std::optional(*config) : std::nullopt);
        return model;
    }
    if (!familyOfGguf(gguf) || !gguf.find("token_embd.weight")) {
        model->notices.push_back(fmt::format("Ingot does not know the architecture \"{:.60}\", so the tensors keep "
                                             "their GGUF names, and there is no config.",
                                             gguf::architectureOf(gguf)));
        return model;
    }
    try {
        Json config = configOfGguf(gguf);
        restoreTensors(gguf, DecoderConfig(config), like, *model);
        if (!like) {
            restoreTokenizer(gguf, config, *model, *folder);
        }
        folder->components.front().config = std::make_shared<const Json>(std::move(config));
    } catch (const Error& error) {
        fail("{}: cannot become a model for transformers: {}", gguf.path.string(), error.what());
    }
    folder->components.front().isConfigEdited = true;
    model->isFolder = true;
    return model;
}

} // namespace

CheckpointPtr fromGguf(const Checkpoint& gguf) {
    const std::shared_ptr<Checkpoint> model = restore(gguf, nullptr);
    for (Tensor& tensor : model->tensors) {
        tensor = tensor.quantized ? castTensor(tensor, DType::F32) : tensor;
    }
    return model;
}

CheckpointPtr comparableWith(const CheckpointPtr& model, const Checkpoint& other) {
    const auto hasGgufNames = [](const Checkpoint& side) {
        return side.format == ggufReader().name || side.find("token_embd.weight") != nullptr;
    };
    if (model->format != ggufReader().name || hasGgufNames(other) || !familyOfGguf(*model)) {
        return model;
    }
    const std::shared_ptr<Checkpoint> restored = restore(*model, &other);
    std::erase_if(restored->tensors, [](const Tensor& tensor) { return !tensor.notes().leftOut.empty(); });
    for (std::uint32_t id = 0; Tensor & tensor : restored->tensors) {
        tensor.id = id++;
    }
    restored->metadata = other.metadata; // The two formats' keys have nothing in common.
    return restored;
}

} // namespace ingot
