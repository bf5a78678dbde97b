#include "core/passes/merge/merged_model.h"

#include "core/family/tied_weights.h"
#include "core/formats/folder/file_names.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/io/disk.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/values.h"
#include "core/passes/views.h"
#include "core/quant/cast.h"

#include <algorithm>

namespace ingot {
namespace {

/// A change is mostly smaller than a step of an 8-bit float, and would be rounded away.
DType mergedTypeOf(const Tensor& tensor) {
    const DTypeInfo& type = info(tensor.valueType());
    if (type.bits < 16) {
        return DType::BF16;
    }
    return type.bits > 32 ? DType::F32 : type.type;
}

/// Whether a config can say that only some of the layers are stored so.
bool mixesWithFloats(std::string_view layout) {
    return layout == safetensors::compressedTensorsLayout || layout == safetensors::comfyUiLayout;
}

std::string classOf(const Json& config) {
    const Json& classes = member(config, "architectures");
    return classes.is_array() && !classes.empty() && classes[0].is_string() ? classes[0].get<std::string>() : "";
}

} // namespace

MergedModel::MergedModel(const Checkpoint& source)
    : model_(std::make_shared<Checkpoint>(source)), folder_(std::make_shared<ModelFolder>(*source.folder)) {
    model_->folder = folder_;
}

const Json& MergedModel::config() const {
    static const Json none;
    return folder_->components.size() == 1 ? *folder_->components.front().config : none;
}

void MergedModel::setInConfig(const char* key, const Json& value) {
    if (!config().is_object()) {
        return;
    }
    Json edited = config();
    edited[key] = value;
    if (member(edited, "text_config").contains(key)) {
        edited["text_config"][key] = value;
    }
    folder_->components.front().config = std::make_shared<Json>(std::move(edited));
    folder_->components.front().isConfigEdited = true;
}

void MergedModel::begin(const Checkpoint& adapter, std::string name) {
    adapter_ = std::move(name);
    std::ranges::copy(adapter.files, std::back_inserter(model_->files));
    takeTokenizer(adapter);
    folder_->componentOfFile.resize(model_->files.size());
}

void MergedModel::takeTokenizer(const Checkpoint& adapter) {
    const fs::path folder = folderOf(adapter.files.front().path);
    if (!model_->isFolder || !config().is_object() || !FileStamp::of(folder / "adapter_config.json") ||
        !FileStamp::of(folder / "tokenizer_config.json")) {
        return;
    }
    bool differs = false;
    for (const fs::path& name : namesIn(folder)) {
        if (isTokenizerFile(name)) {
            const InputFile& file = model_->files.emplace_back(InputFile::open(folder / name));
            folder_->addedFiles[name.string()] = file.bytes;
            differs = differs || !FileStamp::of(model_->path / name) ||
                      !InputFile::open(model_->path / name).bytes.holdsSameAs(file.bytes);
        }
    }
    if (differs) {
        model_->notices.push_back(fmt::format("The tokenizer is the one that was saved with {}.", adapter_));
    }
}

MergedModel::Change& MergedModel::changeOf(std::size_t index) {
    const auto [entry, isNew] = changes_.try_emplace(index);
    Change& change = entry->second;
    if (isNew) {
        change.dtype = mergedTypeOf(tensor(index));
        const Tensor& base = tensor(index);
        widened_ += info(base.valueType()).isFloat() && (base.quantized || info(base.dtype).bits < 16) ? 1U : 0U;
        if (base.quantized && !mixesWithFloats(base.quantized->layout)) {
            brokenLayouts_.insert(base.quantized->layout);
        }
    }
    if (change.adapters.empty() || change.adapters.back() != adapter_) {
        change.adapters.push_back(adapter_);
    }
    return change;
}

Draft& MergedModel::draftOf(std::size_t index) {
    const Tensor& base = tensor(index);
    if (base.notes().foreignLayout) {
        fail("{} is {}; merge into the unquantized model", base.name, base.notes().pinned);
    }
    requireReadable(base);
    if (!info(base.valueType()).isFloat() || base.count() == 0) {
        fail("{} holds no floats to add to; merge into the unquantized model", base.name);
    }
    Change& change = changeOf(index);
    return change.draft ? *change.draft : change.draft.emplace(base);
}

void MergedModel::replace(std::size_t index, const Tensor& values) {
    Tensor& target = model_->tensors[index];
    const bool isFloat = info(values.valueType()).isFloat();
    if (values.shape.size() != target.shape.size() || isFloat != info(target.valueType()).isFloat() ||
        target.notes().foreignLayout ||
        (!values.shape.empty() &&
         !std::equal(values.shape.begin() + 1, values.shape.end(), target.shape.begin() + 1))) {
        fail("its {} is {} {}, and the model's {} is {} {}; merge it into the model that it was trained on",
             values.name, values.typeLabel(), formatShape(values.shape), target.name, target.typeLabel(),
             formatShape(target.shape));
    }
    if (values.shape != target.shape && family::isTokenEmbedding(target.name)) {
        setInConfig("vocab_size", values.shape[0]);
    }
    Change& change = changeOf(index);
    if (change.adapters.size() > 1) {
        model_->notices.push_back(fmt::format("{} brings its own {}, which undoes what {} did to that tensor.",
                                              adapter_, target.name, change.adapters.front()));
        change.adapters = {adapter_};
    }
    target.shape = values.shape;
    target.dtype = values.dtype;
    target.bytes = values.bytes;
    target.quantized = values.quantized;
    target.editNotes().storedSize.reset();
    target.editNotes().damage.clear();
    change.draft.reset();
    if (isFloat && values.count() > 0) {
        change.draft.emplace(target);
    }
}

void MergedModel::addHead(std::string name, const Tensor& values) {
    const DType type = mainFloatType(model_->tensors);
    appendTensor(model_->tensors,
                 {.name = std::move(name),
                  .shape = values.shape,
                  .dtype = info(values.dtype).isFloat() && type != DType::Unknown ? type : values.dtype,
                  .file = model_->tensors.back().file},
                 std::nullopt);
    replace(model_->tensors.size() - 1, values);
}

void MergedModel::declareTask(std::string_view classEnding, std::optional<std::uint64_t> labels) {
    if (const std::string name = classOf(config()); !name.empty()) {
        const std::size_t end = std::min({name.rfind("For"), name.rfind("LMHeadModel"), name.rfind("Model")});
        setInConfig("architectures", Json::array({name.substr(0, end).append(classEnding)}));
    }
    if (labels && *labels != member(config(), "id2label").size()) {
        Json names = Json::object();
        Json numbers = Json::object();
        for (std::uint64_t label = 0; label < *labels; ++label) {
            names[std::to_string(label)] = fmt::format("LABEL_{}", label);
            numbers[fmt::format("LABEL_{}", label)] = label;
        }
        setInConfig("id2label", names);
        setInConfig("label2id", numbers);
    }
}

std::optional<std::size_t> MergedModel::tiedEmbedding() const {
    // An encoder-decoder would not only share the weight, but scale its outputs as well.
    const std::string name = classOf(config());
    if (!(name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel") ||
          name.ends_with("ForConditionalGeneration")) ||
        member(config(), "is_encoder_decoder") == true || member(config(), "tie_word_embeddings") == false) {
        return std::nullopt;
    }
    std::optional<std::size_t> embedding;
    for (std::size_t index = 0; index < model_->tensors.size(); ++index) {
        const Tensor& each = tensor(index);
        if (each.notes().leftOut.empty() && family::isTokenHead(each.name)) {
            return std::nullopt;
        }
        if (each.notes().leftOut.empty() && !embedding && family::isTokenEmbedding(each.name)) {
            embedding = index;
        }
    }
    return embedding;
}

void MergedModel::untie(std::size_t embedding) {
    Tensor head = tensor(embedding);
    head.name = family::headBeside(head.name);
    const auto dropped = std::ranges::find(model_->tensors, head.name, &Tensor::name);
    const auto index = static_cast<std::size_t>(dropped - model_->tensors.begin());
    if (dropped == model_->tensors.end()) {
        appendTensor(model_->tensors, head, static_cast<std::uint32_t>(embedding));
    } else {
        head.id = dropped->id;
        *dropped = head;
        std::erase_if(model_->notices,
                      [&](const std::string& notice) { return notice.find(head.name) != std::string::npos; });
    }
    if (const auto change = changes_.find(embedding); change != changes_.end()) {
        changes_[index] = change->second;
    } else if (head.quantized) {
        draftOf(index);
    }
    setInConfig("tie_word_embeddings", false);
    model_->notices.push_back(fmt::format("{} changes the embedding and the head differently, so they are no longer "
                                          "tied: the export has its own {}.",
                                          adapter_, head.name));
}

CheckpointPtr MergedModel::finish() && {
    for (const auto& [index, change] : changes_) {
        Tensor& target = model_->tensors[index];
        if (change.draft) {
            target = change.draft->finish(target, change.dtype);
        }
        target.editNotes().adjustment =
            "merged with " + listOf(std::vector<std::string_view>(change.adapters.begin(), change.adapters.end()));
    }
    for (Tensor& other : model_->tensors) {
        if (other.quantized && brokenLayouts_.contains(other.quantized->layout)) {
            const std::string layout = other.quantized->layout;
            other = castTensor(other, other.valueType());
            other.editNotes().adjustment = fmt::format("decoded, since {} cannot hold only some of the layers", layout);
            ++widened_;
        }
    }
    if (widened_ > 0) {
        model_->notices.push_back(fmt::format("The merge decodes {}. Unless the plan quantizes them again they stay "
                                              "floats, which keeps the change from being rounded away.",
                                              countOf(widened_, "quantized weight")));
    }
    return std::move(model_);
}

} // namespace ingot
