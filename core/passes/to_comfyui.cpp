#include "core/passes/to_comfyui.h"

#include "core/family/word_list.h"
#include "core/formats/gguf/container.h"
#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/companion.h"
#include "core/model/folder.h"
#include "core/model/typed_value.h"
#include "core/passes/from_gguf.h"
#include "core/passes/rename_layers.h"
#include "core/passes/views.h"
#include "core/quant/cast.h"
#include "core/tokenizer/token_files.h"

#include <algorithm>

namespace ingot {
namespace {

using family::ImagePart;
using family::isPipeline;
using family::Naming;
using Parts = std::vector<ImagePart>;

constexpr std::string_view tokenizerTensor = "spiece_model";

bool hasGguf(const ImagePart& part) {
    return part.model != nullptr && !part.model->architecture.empty();
}

/// Whether ComfyUI's checkpoint loader takes it as it is.
bool loadsWhole(const Checkpoint& source, const Parts& parts) {
    return !isPipeline(source) && parts.front().is(family::Stage::Denoiser) && parts.front().naming == Naming::None;
}

Metadata choicesOf(const Parts& parts) {
    Metadata choices;
    for (const ImagePart& part : parts) {
        const bool saysMore = part.model != nullptr && lowerCase(part.model->title) != part.name;
        choices.emplace_back(part.name, saysMore ? fmt::format("{} ({})", part.name, part.model->title) : part.name);
    }
    return choices;
}

const ImagePart& findPart(const Checkpoint& source, const Parts& parts, std::string_view name) {
    const auto part = name.empty() ? parts.begin() : std::ranges::find(parts, name, &ImagePart::name);
    if (parts.empty()) {
        fail("{}: holds no image model that Ingot knows, so it has no parts to choose from{}", source.path.string(),
             isPipeline(source) ? "; open the folder of one component" : "; leave --part out");
    }
    if (part == parts.end()) {
        std::vector<std::string_view> names;
        std::ranges::transform(parts, std::back_inserter(names), &ImagePart::name);
        fail("{}: has no part named \"{}\"; --part can be {}", source.path.string(), name, listOf(names, names.size()));
    }
    return *part;
}

/// From elsewhere in the checkpoint, or from a tokenizer's files.
void addTokenizer(const Checkpoint& source, const ImagePart& part, Checkpoint& model) {
    const auto stored = std::ranges::find_if(
        model.tensors, [](const Tensor& tensor) { return tensor.name.ends_with(tokenizerTensor); });
    if (stored != model.tensors.end()) {
        stored->name = tokenizerTensor;
        stored->editNotes().leftOut.clear();
        return;
    }
    // A pipeline keeps it in a folder of its own, beside the encoder's.
    constexpr std::string_view encoder = "text_encoder";
    const bool isInPipeline = isPipeline(source) && part.prefix.starts_with(encoder);
    const std::string own = isInPipeline ? "tokenizer" + part.prefix.substr(encoder.size()) : "";
    Companions files(source);
    for (const std::string& folder : {own, source.isFolder && !isInPipeline ? "../tokenizer/" : own}) {
        for (const char* name : {"spiece.model", "tokenizer.model"}) {
            if (std::optional<std::string> content = files.text(folder + name)) {
                Tensor tensor{.name = std::string(tokenizerTensor), .shape = {content->size()}, .dtype = DType::U8};
                tensor.bytes = Bytes::fromString(std::move(*content));
                tensor.editNotes().pinned = "the tokenizer";
                appendTensor(model.tensors, std::move(tensor), std::nullopt);
                model.files.push_back(files.files().back());
                return;
            }
        }
    }
    fail("ComfyUI takes {}'s tokenizer from the same file; put its spiece.model or tokenizer.model in {}",
         part.model->title, (files.folder() / own).string());
}

/// Leaves out the rest, and returns what the part's own component says of it.
Component isolate(const Checkpoint& source, const ImagePart& part, Checkpoint& model) {
    Component component;
    for (Tensor& tensor : model.tensors) {
        if (!tensor.notes().leftOut.empty()) {
            continue;
        }
        if (!tensor.name.starts_with(part.prefix)) {
            tensor.editNotes().leftOut = "not part of the " + part.name;
            continue;
        }
        const Component& own = source.componentOf(tensor);
        component.config = own.config;
        component.floatType = own.floatType;
        if (const auto asRead = own.quantized.find(tensor.id); asRead != own.quantized.end()) {
            component.quantized.insert(*asRead);
        }
        if (!part.prefix.empty()) {
            renamePrefix(tensor, part.prefix, "");
        }
    }
    return component;
}

std::shared_ptr<Checkpoint> takePart(const Checkpoint& source, const ImagePart& part) try {
    if (part.naming == Naming::Unknown) {
        fail("Ingot does not know ComfyUI's names for this {}; use its makers' single file", part.model->title);
    }
    auto model = std::make_shared<Checkpoint>(source);
    auto folder = std::make_shared<ModelFolder>(
        ModelFolder{.components = {isolate(source, part, *model)}, .metadata = source.folder->metadata});
    renameLayers(*model, part.naming, Towards::Original);
    if (part.model != nullptr && part.model->holdsTokenizer) {
        addTokenizer(source, part, *model);
    }
    if (!part.model) {
        model->notices.push_back(fmt::format("Ingot does not know what model the {} is, so its tensors keep their "
                                             "names, and ComfyUI may not recognise it.",
                                             part.name));
    } else if (part.naming != Naming::None) {
        model->notices.push_back(fmt::format("The tensors get the names that ComfyUI has for {}.", part.model->title));
    }
    folder->componentOfFile.resize(model->files.size());
    model->folder = folder;
    model->isFolder = false;
    return model;
} catch (const Error& error) {
    fail("{}: its {} cannot be exported for ComfyUI: {}", source.path.string(), part.name, error.what());
}

void tellOfOthers(const Parts& parts, const ImagePart& taken, Checkpoint& model) {
    std::vector<std::string_view> others;
    for (const ImagePart& part : parts) {
        if (&part != &taken) {
            others.push_back(part.name);
        }
    }
    if (!others.empty()) {
        model.notices.push_back(fmt::format("This is the {} alone. ComfyUI loads each other part from a file of its "
                                            "own, which --part gives: {}.",
                                            taken.name, listOf(others, others.size())));
    }
}

CheckpointPtr withFolder(const CheckpointPtr& source) {
    if (source->folder) {
        return source;
    }
    auto model = std::make_shared<Checkpoint>(*fromGguf(*source));
    model->notices = source->notices;
    return model;
}

/// ComfyUI-GGUF takes only some of llama.cpp's architectures as text encoders.
bool loadsAsItIs(const Checkpoint& gguf, const ImagePart& part) {
    return gguf::isForComfyUi(gguf) || (hasGguf(part) && part.model->architecture == gguf::architectureOf(gguf));
}

/// ComfyUI-GGUF builds the SentencePiece model again from these.
void declareTokenizer(Tensor& stored, Checkpoint& gguf) {
    Vocabulary vocabulary;
    const PieceSettings settings = readPieces(stored.bytes.toString(), vocabulary);
    for (const auto& [role, token] : {std::pair("pad", "<pad>"), {"eos", "</s>"}}) {
        const auto found = std::ranges::find(vocabulary.tokens, token);
        if (found == vocabulary.tokens.end()) {
            fail("{}: its tokenizer has no {}, so it is not a T5's", gguf.path.string(), token);
        }
        vocabulary.specialIds[role] = static_cast<std::uint32_t>(found - vocabulary.tokens.begin());
    }
    vocabulary.addsEos = true;
    declareVocabulary(vocabulary, gguf);
    setValue(gguf.metadata, "tokenizer.ggml.model", "t5");
    setTyped(gguf, "tokenizer.ggml.remove_extra_whitespaces",
             TypedValue::ofNumbers<bool>(DType::Bool, {&settings.joinsSpaces, 1}, false));
    stored.editNotes().leftOut = "the metadata holds the tokenizer";
}

void declareArchitecture(const family::ImageModel& kind, Checkpoint& gguf) {
    // The rest stays, since ComfyUI reads some models' `config`.
    std::erase_if(gguf.metadata, [](const auto& entry) {
        return entry.first.starts_with("general.") || entry.first == safetensors::comfyMetadataKey ||
               family::isListed(entry.first, "format quantization_config");
    });
    gguf.metadata.emplace(gguf.metadata.begin(), gguf::architectureKey, kind.architecture);
    setNumber(gguf, "general.quantization_version", 2);
}

/// A large table of positions can stay f16, which is also used as it is.
void makePlain(Tensor& tensor, const family::ImageModel& kind) {
    const bool isLargeHalf = tensor.dtype == DType::F16 && tensor.shape.size() <= 4 && tensor.count() > 1 << 20;
    const bool isFloat = info(tensor.valueType()).isFloat();
    if (tensor.isReadable() && (!isFloat || (staysPlainInGguf(tensor, kind) && !isLargeHalf)) &&
        tensor.dtype != DType::F32) {
        tensor = castTensor(tensor, DType::F32);
    }
    if (tensor.shape.empty()) {
        tensor.shape = {1};
    }
}

} // namespace

Metadata partChoices(const Checkpoint& source) {
    const Parts parts = family::imagePartsOf(source);
    if (parts.size() < 2) {
        return {};
    }
    Metadata choices = choicesOf(parts);
    if (loadsWhole(source, parts)) {
        choices.emplace(choices.begin(), allParts, "the whole checkpoint");
    }
    return choices;
}

Metadata ggufPartChoices(const Checkpoint& source) {
    Parts parts = family::imagePartsOf(source);
    const bool hasChoice = parts.size() > 1;
    std::erase_if(parts, std::not_fn(hasGguf));
    return hasChoice ? choicesOf(parts) : Metadata();
}

CheckpointPtr toComfyUi(const CheckpointPtr& source, std::string_view part) {
    CheckpointPtr whole = withFolder(source);
    const Parts parts = family::imagePartsOf(*whole);
    if (part.empty() || part == allParts) {
        if (parts.empty() ? !isPipeline(*whole) : loadsWhole(*whole, parts)) {
            return whole;
        }
        part = parts.size() > 1 ? part : "";
    }
    const ImagePart& taken = findPart(*whole, parts, part);
    const std::shared_ptr<Checkpoint> model = takePart(*whole, taken);
    if (part.empty()) {
        tellOfOthers(parts, taken, *model);
    }
    return model;
}

CheckpointPtr toComfyUiGguf(const CheckpointPtr& source, std::string_view part) {
    Parts parts = family::imagePartsOf(*source);
    if (!source->folder && (part.empty() || parts.size() == 1) &&
        loadsAsItIs(*source, findPart(*source, parts, part))) {
        return source;
    }
    const CheckpointPtr whole = withFolder(source);
    parts = family::imagePartsOf(*whole);
    const auto first = std::ranges::find_if(parts, hasGguf);
    const ImagePart* taken = first == parts.end() ? nullptr : &*first;
    taken = part.empty() ? taken : &findPart(*whole, parts, part);
    if (taken == nullptr || !hasGguf(*taken)) {
        fail("{}: {} no denoiser, T5 or Qwen text encoder that ComfyUI-GGUF loads; export it as .safetensors",
             source->path.string(), taken ? fmt::format("its {} is", taken->name) : "holds");
    }
    const family::ImageModel& kind = *taken->model;
    const std::shared_ptr<Checkpoint> model = takePart(*whole, *taken);
    if (part.empty()) {
        tellOfOthers(parts, *taken, *model);
    }
    declareArchitecture(kind, *model);
    for (Tensor& tensor : model->tensors) {
        if (!tensor.notes().leftOut.empty()) {
            continue;
        }
        if (tensor.name == tokenizerTensor) {
            declareTokenizer(tensor, *model);
        } else if (family::isUnusedInGguf(tensor.name, kind)) {
            tensor.editNotes().leftOut = "ComfyUI does not use it";
        }
    }
    renameLayers(*model, kind.inGguf, Towards::Other);
    for (Tensor& tensor : model->tensors) {
        if (tensor.notes().leftOut.empty()) {
            makePlain(tensor, kind);
        }
    }
    return model;
}

bool staysPlainInGguf(const Tensor& tensor, const family::ImageModel& model) {
    constexpr std::uint64_t small = 1024;
    return (tensor.shape.size() != 2 && tensor.shape.size() != 4) || !tensor.name.ends_with(".weight") ||
           tensor.count() <= small || family::hasAny(tensor.name, model.inF32);
}

} // namespace ingot
