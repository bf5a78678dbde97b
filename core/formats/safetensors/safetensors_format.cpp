#include "core/formats/safetensors/safetensors_format.h"

#include "core/archive/compression.h"
#include "core/family/families.h"
#include "core/formats/folder/companions.h"
#include "core/formats/folder/file_names.h"
#include "core/formats/folder/shard_index.h"
#include "core/formats/safetensors/header.h"
#include "core/formats/safetensors/layouts/layouts.h"
#include "core/io/disk.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/parallel_sort.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/quant/cast.h"

#include <algorithm>

namespace ingot::safetensors {
namespace {

using Shard = std::vector<const Tensor*>;

/// Sets the dtype keys that a config has, at any depth. Returns whether it had one.
bool updateDType(Json& config, DType type) {
    bool found = false;
    for (const auto& [key, value] : config.items()) {
        if ((key == "dtype" || key == "torch_dtype") && (value.is_string() || value.is_null())) {
            value = info(type).numpy;
            found = true;
        } else if (value.is_object() && key != "quantization_config") {
            updateDType(value, type);
        }
    }
    return found;
}

/// Runtimes compute in the type that the config names.
void declareFloatType(Json& config, DType type, std::vector<std::string>& notices) {
    const family::Family family(config);
    if (info(type).bits == 16 && family.has(family::Trait::NeedsF32)) {
        type = DType::F32;
        notices.emplace_back(
            "transformers runs this family only in f32, so the config has it widen the weights as it loads them.");
    } else if (type == DType::F16 && family.has(family::Trait::FailsInF16)) {
        type = DType::BF16;
        notices.emplace_back("This family does not work in f16, so the config has the runtime compute in bf16.");
    }
    if (!updateDType(config, type) && config.contains("model_type")) {
        config["dtype"] = info(type).numpy;
    }
}

void addParts(const Tensor& tensor, Shard& shard) {
    for (const Tensor& stored : tensor.parts()) {
        shard.push_back(&stored);
    }
}

/// By the file that each tensor came from.
std::map<std::uint32_t, Shard> splitAsRead(const Export& part) {
    std::map<std::uint32_t, Shard> shards;
    for (const Tensor& tensor : part.tensors) {
        addParts(tensor, shards[tensor.file]);
    }
    return shards;
}

class ModelWriter {
public:
    ModelWriter(const Checkpoint& checkpoint, const WriteOptions& options)
        : checkpoint_(checkpoint), options_(options), folder_(checkpoint.folder.get()) {
        const fs::path& out = options.destination;
        const bool namesFolder = !out.empty() && (!out.has_filename() || isDirectory(out));
        output_.isFolder =
            extensionOf(out) != ".safetensors" && (checkpoint.isFolder || options.shardSize || namesFolder);
    }

    Output layOut() && {
        if (!folder_) {
            writeForeign();
            return std::move(output_);
        }
        if (!output_.isFolder && folder_->components.size() > 1) {
            fail("{}: has several components, which cannot share one file; export to a folder, or open one component",
                 checkpoint_.path.string());
        }
        for (const Component& component : folder_->components) {
            write(component);
        }
        for (const auto& [name, content] : output_.isFolder ? folder_->addedFiles : std::map<std::string, Bytes>()) {
            output_.files.push_back({name, {content}, true});
        }
        if (output_.isFolder && checkpoint_.isFolder && isDirectory(checkpoint_.path)) {
            addCompanions(checkpoint_, requantized_, options_.destination, output_);
        }
        return std::move(output_);
    }

private:
    /// Another format's quantized weights mean nothing to a safetensors loader, so they go as their values.
    void writeForeign() {
        Export part{.metadata = checkpoint_.metadata};
        setValue(part.metadata, "format", "pt");
        for (const Tensor& tensor : checkpoint_.tensors) {
            if (tensor.quantized && tensor.quantized->encoding.isMadeOnDemand) {
                fail("weights quantized for {} cannot be written as safetensors; export them plain, then quantize that "
                     "file",
                     checkpoint_.format);
            }
            part.tensors.push_back(tensor.quantized ? castTensor(tensor, tensor.valueType()) : tensor);
        }
        addWeights(Component{}, part);
    }

    void write(const Component& component) {
        Export part{.config = *component.config,
                    .metadata = metadataOf(component),
                    .hasConfigFile = output_.isFolder && checkpoint_.isFolder && component.config->is_object()};
        part.tensors.reserve(checkpoint_.tensors.size());
        for (const Tensor& tensor : checkpoint_.tensors) {
            if (&checkpoint_.componentOf(tensor) != &component) {
                continue;
            }
            if (!tensor.name.starts_with(component.prefix)) {
                fail("{}: a new name must stay under {}, its component's folder", tensor.name, component.prefix);
            }
            part.tensors.push_back(tensor);
            if (!component.prefix.empty()) {
                renamePrefix(part.tensors.back(), component.prefix, "");
            }
            const auto asRead = component.quantized.find(tensor.id);
            part.keptCount += asRead != component.quantized.end() && asRead->second == tensor.quantized ? 1U : 0U;
            part.hasDequantized |= asRead != component.quantized.end() && !tensor.quantized;
        }
        part.readCount = component.quantized.size();
        const DType floatType = mainFloatType(part.tensors);
        const bool isRetyped = floatType != component.floatType && floatType != DType::Unknown;
        const bool isRequantized = declareLayouts(part, output_.notices);
        if (isRequantized) {
            requantized_.insert(component.prefix);
        }
        if ((isRetyped || isRequantized) && component.hasBrokenConfig && output_.isFolder) {
            fail("{}: cannot be read, so it cannot be brought up to date; correct it first",
                 (checkpoint_.path / component.prefix / "config.json").string());
        }
        if (part.hasConfigFile && (isRetyped || part.hasDequantized) && floatType != DType::Unknown) {
            declareFloatType(part.config, floatType, output_.notices);
        }
        addWeights(component, part);
        if (part.hasConfigFile && (component.isConfigEdited || part.config != *component.config)) {
            output_.files.push_back(
                {component.prefix + "config.json", {Bytes::fromString(dumpJson(part.config, 2))}, true});
        }
        if (checkpoint_.isFolder && !output_.isFolder) {
            output_.notices.emplace_back(
                "One file holds only the weights: the folder's config and tokenizer stay behind.");
        }
    }

    /// The component's own metadata, with the plan's edits.
    [[nodiscard]] Metadata metadataOf(const Component& component) const {
        if (folder_->components.size() == 1) {
            return checkpoint_.metadata;
        }
        Metadata metadata;
        for (const auto& [key, value] : checkpoint_.metadata) {
            const std::string* asRead = findValue(folder_->metadata, key);
            const std::string* own = asRead && *asRead == value ? nullptr : &value;
            for (auto shard = component.shards.begin(); own == nullptr && shard != component.shards.end(); ++shard) {
                own = findValue(shard->second.second, key);
            }
            if (own) {
                metadata.emplace_back(key, *own);
            }
        }
        return metadata;
    }

    /// A weight's parts stay together, and a shard is over the size only if it holds a single weight.
    [[nodiscard]] std::vector<Shard> splitBySize(const Export& part) const {
        std::vector<Shard> shards(1);
        if (!options_.shardSize) {
            std::ranges::for_each(part.tensors, [&](const Tensor& tensor) { addParts(tensor, shards.back()); });
            return shards;
        }
        std::uint64_t filled = 0;
        for (const Tensor* tensor : inNaturalOrder(part.tensors)) {
            if (filled > 0 && filled + tensor->storedSize() > *options_.shardSize) {
                shards.emplace_back();
                filled = 0;
            }
            filled += tensor->storedSize();
            addParts(*tensor, shards.back());
        }
        return shards;
    }

    void addWeights(const Component& component, Export& part) {
        // transformers 4 refuses metadata that does not name a framework.
        const bool isForLoader = output_.isFolder || (folder_ != nullptr && folder_->metadata.empty());
        if (isForLoader && !part.metadata.empty() && !findValue(part.metadata, "format")) {
            setValue(part.metadata, "format", "pt");
        }
        ShardIndex index{.metadata = component.indexMetadata};
        std::vector<Shard> shards;
        const bool keepsShards = output_.isFolder && !options_.shardSize && !component.indexName.empty();
        if (keepsShards) {
            for (auto& [file, shard] : splitAsRead(part)) {
                shards.push_back(std::move(shard));
                index.shards.push_back(component.shards.at(file).first);
            }
        }
        if (shards.empty()) {
            shards = splitBySize(part);
        }
        if (!output_.isFolder && shards.size() > 1) {
            fail("{}: one file cannot hold several shards; name a folder instead", options_.destination.string());
        }
        const bool keepsNames = keepsShards && checkpoint_.format == safetensorsWriter().name &&
                                index.shards.size() == component.shards.size() && !index.shards.empty();
        index.shards.resize(shards.size());
        WeightsName name = WeightsName::of(component);
        name.shards = static_cast<std::uint32_t>(shards.size());
        const bool hasIndex = keepsNames || shards.size() > 1;
        std::uint64_t total = 0;
        const std::size_t firstFile = output_.files.size();
        for (std::uint32_t number = 0; number < shards.size(); ++number) {
            name.shard = shards.size() > 1 ? number + 1 : 0;
            index.shards[number] = keepsNames ? index.shards[number] : name.fileName();
            if (hasIndex) {
                for (const Tensor* tensor : shards[number]) {
                    index.entries.push_back({tensor->name, number});
                    total += tensor->bytes.size();
                }
            }
            const fs::path file =
                output_.isFolder ? fs::path(component.prefix + index.shards[number]) : options_.destination.filename();
            output_.files.push_back({file});
        }
        parallelFor(shards.size(), [&](std::size_t number) {
            output_.files[firstFile + number].pieces = layOutFile(std::move(shards[number]), part.metadata);
        });
        if (hasIndex) {
            parallelSort(index.entries, std::less(), &ShardIndex::Entry::tensor);
            requireUniqueNames(index.entries, &ShardIndex::Entry::tensor);
            name.isIndex = true;
            output_.files.push_back(
                {component.prefix + (keepsNames ? component.indexName : name.fileName()), {index.toJson(total)}});
        }
    }

    const Checkpoint& checkpoint_;
    const WriteOptions& options_;
    const ModelFolder* folder_;
    std::set<std::string> requantized_;
    Output output_;
};

Checkpoint readWeights(const InputFile& file) {
    Header header = readHeader(file);
    return {.tensors = std::move(header.tensors),
            .metadata = std::move(header.metadata),
            .findings = std::move(header.findings)};
}

Output layOutModel(const Checkpoint& checkpoint, const WriteOptions& options) {
    return ModelWriter(checkpoint, options).layOut();
}

} // namespace
} // namespace ingot::safetensors

const ingot::Reader& ingot::safetensorsReader() {
    static const Reader reader{.name = "safetensors",
                               .extensions = {".safetensors"},
                               .holdsOnlyWeights = true,
                               .probe = safetensors::startsLikeHeader,
                               .read = safetensors::readWeights};
    return reader;
}

const ingot::Writer& ingot::safetensorsWriter() {
    static const Writer writer{.name = "safetensors",
                               .extension = ".safetensors",
                               .renames = true,
                               .shards = true,
                               .half = DType::BF16,
                               .layOut = safetensors::layOutModel};
    return writer;
}
