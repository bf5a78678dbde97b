#include "core/formats/folder/folder_reader.h"

#include "core/formats/folder/companions.h"
#include "core/formats/folder/file_names.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/folder/shard_index.h"
#include "core/formats/hub_cache.h"
#include "core/formats/model_file.h"
#include "core/formats/pytorch/pytorch_reader.h"
#include "core/formats/pytorch/weight_sets.h"
#include "core/formats/registry.h"
#include "core/formats/safetensors/layouts/layouts.h"
#include "core/io/disk.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

constexpr std::uint64_t largestConfig = std::uint64_t{64} << 20;

/// The files of the first weights in a list, each in just one of its stored forms.
std::vector<WeightsFile> filesOfFirst(std::span<const WeightsFile> files) {
    std::vector<WeightsFile> same;
    for (const WeightsFile& file : files) {
        if (file.name.sameWeights(files.front().name) &&
            (same.empty() || withoutCompression(file.path) != withoutCompression(same.back().path))) {
            same.push_back(file);
        }
    }
    return same;
}

/// Reads the components of one model into one checkpoint.
class FolderReader {
public:
    FolderReader(const fs::path& path, bool isFolder) {
        checkpoint_.path = path;
        checkpoint_.isFolder = isFolder;
        checkpoint_.format = allReaders().front()->name; // Until a shard can be read.
    }

    void addFile(const InputFile& file, const Reader& reader) {
        const auto name = WeightsName::parse(file.path.filename().string());
        begin("", name && name->isStandard() ? *name : WeightsName{});
        addShard(file, withoutCompression(file.path.filename()).string(), reader);
        end(name && name->isStandard() ? folderOf(file.path) : fs::path());
    }

    /// Reads the first of a folder's weights, in the order of listWeights().
    void addComponent(const std::string& prefix, std::span<const WeightsFile> files) {
        const WeightsFile& first = files.front();
        const std::vector<WeightsFile> same = filesOfFirst(files);
        begin(prefix, first.name);
        if (first.name.isIndex) {
            addIndexed(first.path);
        } else if (first.name.shard != 0) {
            addUnindexed(same);
        } else {
            addShard(openWeightsFile(first.path));
            if (same.size() > 1) {
                report(Severity::Warning, fmt::format("{}{} overrides the shards beside it, for loaders and for Ingot; "
                                                      "open the index to see those, and delete whichever is stale",
                                                      prefix, first.path.filename().string()));
            }
        }
        end(folderOf(first.path));
    }

    Checkpoint finish() && {
        folder_->metadata = checkpoint_.metadata;
        checkpoint_.folder = folder_;
        if (hasPickles_) {
            pytorch::markAliases(checkpoint_.tensors);
        }
        return std::move(checkpoint_);
    }

private:
    Component& component() { return folder_->components.back(); }

    void begin(const std::string& prefix, const WeightsName& name) {
        folder_->components.push_back({.prefix = prefix, .stem = name.exported().stem, .variant = name.variant});
        name_ = {.stem = name.stem, .variant = name.variant, .isPickle = name.isPickle};
        firstFinding_ = checkpoint_.findings.size();
    }

    std::uint32_t remember(const InputFile& file) {
        checkpoint_.files.push_back(file);
        folder_->componentOfFile.push_back(static_cast<std::uint32_t>(folder_->components.size() - 1));
        return static_cast<std::uint32_t>(checkpoint_.files.size() - 1);
    }

    void addShard(const InputFile& file) {
        addShard(file, withoutCompression(file.path.filename()).string(), readerOfShard(file));
    }

    std::uint32_t addShard(const InputFile& file, const std::string& name, const Reader& reader) {
        Checkpoint header = reader.read(file);
        checkpoint_.format = reader.name;
        // It goes by the names in one file.
        checkpoint_.formatData = checkpoint_.files.empty() && component().prefix.empty() ? header.formatData : nullptr;
        hasPickles_ = hasPickles_ || &reader == &pytorchReader();
        const std::uint32_t number = remember(file);
        for (Tensor& tensor : header.tensors) {
            tensor.file = number;
        }
        append(tensors_, std::move(header.tensors));
        // Every shard of a pickled model imports the same.
        std::erase_if(header.findings, [&](const Finding& finding) {
            return finding.severity == Severity::Info && !remarks_.insert(finding.message).second;
        });
        append(checkpoint_.findings, std::move(header.findings));
        append(checkpoint_.tables, std::move(header.tables));
        for (const auto& entry : header.metadata) {
            if (metadataKeys_.insert(entry.first).second) {
                checkpoint_.metadata.push_back(entry);
            }
        }
        component().shards[number] = {exportedName(name), std::move(header.metadata)};
        return number;
    }

    /// What a shard or an index is called once the weights are safetensors.
    [[nodiscard]] std::string exportedName(const std::string& name) const {
        if (!name_.isPickle) {
            return name;
        }
        WeightsName result = name_.exported();
        result.isIndex = name.ends_with(".json");
        result.shard = result.isIndex ? 0 : static_cast<std::uint32_t>(folder_->components.back().shards.size() + 1);
        result.shards = shardCount_;
        return result.fileName();
    }

    void addIndexed(const fs::path& path) {
        const InputFile file = InputFile::open(path);
        const ShardIndex index = ShardIndex::read(file);
        const std::string indexName = path.filename().string();
        remember(file);
        component().indexName = exportedName(indexName);
        shardCount_ = static_cast<std::uint32_t>(index.shards.size());
        component().indexMetadata = index.metadata;
        if (!index.metadata) {
            report(Severity::Warning,
                   fmt::format("{} has no \"metadata\", which transformers needs; a clean copy adds it", indexName));
        }
        std::vector<std::vector<std::string_view>> listed(index.shards.size());
        for (const ShardIndex::Entry& entry : index.entries) {
            listed[entry.shard].push_back(entry.tensor);
        }
        std::map<std::string, std::optional<std::uint32_t>> opened;
        for (const std::string& name : index.shards) {
            opened[name];
        }
        for (auto& [name, number] : opened) {
            try {
                const std::optional<InputFile> shard = openNamedFile(path, name);
                if (!shard) {
                    fail("{}: there is no such file", (folderOf(path) / name).string());
                }
                number = addShard(*shard, fs::path(name).lexically_normal().generic_string(), readerOfShard(*shard));
            } catch (const Error& error) {
                const auto& lost =
                    listed[static_cast<std::size_t>(std::ranges::find(index.shards, name) - index.shards.begin())];
                block(fmt::format("{} names the shard {}, which is missing or unreadable ({}). It should hold {}; get "
                                  "that file again",
                                  indexName, name, error.what(), listOf(lost, 20)));
            }
            requireWithinLimit();
        }
        std::vector<std::optional<std::uint32_t>> fileOfShard;
        fileOfShard.reserve(index.shards.size());
        for (const std::string& name : index.shards) {
            fileOfShard.push_back(opened[name]);
        }
        checkAgainst(index, indexName, fileOfShard);
    }

    void checkAgainst(const ShardIndex& index, const std::string& name,
                      std::span<const std::optional<std::uint32_t>> fileOfShard) {
        const NameIndex names(tensors_);
        std::multimap<std::size_t, std::size_t> twins;
        for (const std::size_t hidden : names.hidden()) {
            twins.emplace(*names.find(tensors_[hidden].name), hidden);
        }
        std::vector<bool> isListed(tensors_.size());
        std::vector<std::string_view> absent;
        std::vector<std::string_view> misplaced;
        for (const ShardIndex::Entry& entry : index.entries) {
            const std::optional<std::size_t> found = names.find(entry.tensor);
            const std::optional<std::uint32_t> file = fileOfShard[entry.shard];
            if (!found) {
                if (file) {
                    absent.push_back(entry.tensor);
                }
                continue;
            }
            // Of a tensor's copies, the one that the index names is kept.
            for (auto [twin, last] = twins.equal_range(*found); twin != last; ++twin) {
                if (tensors_[twin->second].file == file) {
                    std::swap(tensors_[twin->second], tensors_[*found]);
                }
            }
            isListed[*found] = true;
            if (tensors_[*found].file != file) {
                misplaced.push_back(entry.tensor);
            }
        }
        std::vector<std::string_view> unlisted;
        for (std::size_t i = 0; i < tensors_.size(); ++i) {
            if (!isListed[i] && names.find(tensors_[i].name) == i) {
                unlisted.push_back(tensors_[i].name);
            }
        }
        if (!absent.empty()) {
            block(fmt::format("{} lists {}, which no shard holds; the index and the shards are from different "
                              "versions, so get them again",
                              name, listOf(absent)));
        }
        reportAbout(misplaced, fmt::format("{} names the wrong shard for {}; a clean copy repairs the index", name,
                                           listOf(misplaced)));
        reportAbout(unlisted, fmt::format("{} does not list {}, which the shards hold; a clean copy repairs the index",
                                          name, listOf(unlisted)));
    }

    void addUnindexed(std::span<const WeightsFile> shards) {
        WeightsName index = name_;
        index.isIndex = true;
        component().indexName = index.exported().fileName();
        shardCount_ = static_cast<std::uint32_t>(shards.size());
        for (const WeightsFile& shard : shards) {
            addShard(openWeightsFile(shard.path));
            requireWithinLimit();
        }
        const std::uint32_t expected = shards.front().name.shards;
        if (shards.size() != expected || shards.back().name.shards != expected) {
            block(
                fmt::format("{} is missing, and the folder has {} where their names promise {}; get the missing files",
                            index.fileName(), countOf(shards.size(), "shard"), expected));
        } else {
            report(Severity::Warning,
                   fmt::format("{} is missing, so loaders will not find the shards; a clean copy writes it",
                               index.fileName()));
        }
    }

    void dropDuplicates() {
        const NameIndex names(tensors_);
        std::vector<bool> marked(tensors_.size());
        std::vector<std::string_view> twice;
        for (const std::size_t hidden : names.hidden()) {
            marked[hidden] = true;
            twice.push_back(tensors_[hidden].name);
        }
        reportAbout(twice,
                    fmt::format("more than one shard holds {}; a clean copy drops the duplicates", listOf(twice)));
        removeMarked(tensors_, marked);
    }

    void readConfig(const fs::path& path) {
        if (!isPresent(path)) {
            return;
        }
        try {
            const InputFile file = InputFile::open(path);
            remember(file);
            if (file.bytes.size() > largestConfig) {
                fail("it is larger than the limit of {}", formatBytes(largestConfig));
            }
            component().config = std::make_shared<Json>(parseJson(file.bytes.toString()));
        } catch (const Error& error) {
            component().hasBrokenConfig = true;
            report(Severity::Warning, fmt::format("{}config.json cannot be read: {}. Correct it, or get it again",
                                                  component().prefix, error.what()));
        }
    }

    void end(const fs::path& configFolder) {
        Component& current = component();
        if (current.shards.size() > 1) {
            dropDuplicates();
        }
        if (!configFolder.empty()) {
            readConfig(configFolder / "config.json");
        }
        safetensors::recognizeLayouts(tensors_, *current.config, checkpoint_.metadata, checkpoint_.findings);
        current.floatType = mainFloatType(tensors_);
        for (std::size_t i = 0; i < tensors_.size(); ++i) {
            if (!current.prefix.empty()) {
                renamePrefix(tensors_[i], "", current.prefix);
            }
            if (tensors_[i].quantized) {
                current.quantized[static_cast<std::uint32_t>(checkpoint_.tensors.size() + i)] = tensors_[i].quantized;
            }
        }
        for (Finding& finding : std::span(checkpoint_.findings).subspan(firstFinding_)) {
            finding.tensor.insert(0, finding.tensor.empty() ? "" : current.prefix);
        }
        append(checkpoint_.tensors, std::exchange(tensors_, {}));
        requireWithinLimit();
    }

    void requireWithinLimit() const {
        if (checkpoint_.tensors.size() + tensors_.size() > limits::tensors) {
            fail("{}: has more than {}, which is the limit", checkpoint_.path.string(),
                 countOf(limits::tensors, "tensor"));
        }
    }

    template <typename T>
    static void append(std::vector<T>& all, std::vector<T> more) {
        if (all.empty()) {
            all = std::move(more);
        } else {
            std::ranges::move(more, std::back_inserter(all));
        }
    }

    void report(Severity severity, std::string message) {
        checkpoint_.findings.push_back({severity, std::move(message)});
    }
    void block(std::string message) { checkpoint_.findings.push_back({Severity::Error, std::move(message), "", true}); }
    void reportAbout(std::span<const std::string_view> names, std::string message) {
        if (!names.empty()) {
            checkpoint_.findings.push_back({Severity::Warning, std::move(message), std::string(names.front())});
        }
    }

    Checkpoint checkpoint_;
    std::shared_ptr<ModelFolder> folder_ = std::make_shared<ModelFolder>();
    std::set<std::string> metadataKeys_;
    std::set<std::string> remarks_;
    bool hasPickles_ = false;
    std::vector<Tensor> tensors_; ///< Of the component being read, as are the next three.
    WeightsName name_;
    std::uint32_t shardCount_ = 0;
    std::size_t firstFinding_ = 0;
};

/// The subfolders that hold weights under a name that loaders look for; of a pipeline that lists its parts, only those.
std::map<std::string, std::vector<WeightsFile>> findComponents(const fs::path& folder) {
    std::map<std::string, std::vector<WeightsFile>> components;
    const std::set<std::string> declared = declaredParts(folder);
    for (const fs::path& entry : namesIn(folder)) {
        const std::string name = entry.string();
        if (std::vector<WeightsFile> files = listWeights(folder / entry);
            !name.starts_with('.') && (declared.empty() || declared.contains(name)) && !files.empty() &&
            files.front().name.isStandard()) {
            components[name + "/"] = std::move(files);
        }
    }
    return components;
}

/// PyTorch and NumPy files under names of their own, for a folder that has nothing that loaders look for.
std::vector<WeightsFile> listLooseWeights(const fs::path& folder) {
    std::vector<WeightsFile> files;
    for (const fs::path& name : namesIn(folder)) {
        const fs::path path = folder / name;
        const std::string extension = extensionOf(path);
        const bool isWeights = std::ranges::any_of(allReaders(), [&](const Reader* reader) {
            return reader->holdsOnlyWeights && std::ranges::count(reader->extensions, extension) != 0;
        });
        if (isWeights && !isTrainingState(path, false) && path.stem() != "training_args" &&
            !name.string().starts_with('.') && !isDirectory(path)) {
            files.push_back({path, {}});
        }
    }
    std::ranges::sort(files, {}, &WeightsFile::path);
    return files;
}

/// The names of those that are a run's checkpoints, the latest first.
std::vector<std::string_view> checkpointsAmong(const std::map<std::string, std::vector<WeightsFile>>& components) {
    std::vector<std::string_view> names;
    for (const auto& [prefix, weights] : components) {
        if (prefix.starts_with(checkpointPrefix)) {
            names.push_back(std::string_view(prefix).substr(0, prefix.size() - 1));
        }
    }
    std::ranges::sort(names, [](std::string_view a, std::string_view b) { return naturalLess(b, a); });
    return names;
}

} // namespace

std::vector<fs::path> checkpointsIn(const fs::path& folder) {
    const auto components = findComponents(folder);
    std::vector<fs::path> paths;
    std::ranges::transform(checkpointsAmong(components), std::back_inserter(paths),
                           [&](std::string_view name) { return folder / name; });
    return paths;
}

Checkpoint readLoneFile(const InputFile& file, const Reader& format) {
    FolderReader reader(file.path, false);
    reader.addFile(file, format);
    return std::move(reader).finish();
}

Checkpoint readIndexed(const fs::path& index) {
    FolderReader reader(folderOf(index), true);
    reader.addComponent("", std::array{WeightsFile{index, *WeightsName::parse(index.filename().string())}});
    return std::move(reader).finish();
}

Checkpoint readFolder(const fs::path& folder) {
    const fs::path root = currentSnapshot(folder).value_or(folder);
    std::vector<WeightsFile> files = listWeights(root);
    auto components = findComponents(root);
    const bool isPipeline = !components.empty() && (files.empty() || isPresent(root / "model_index.json"));
    // A run's checkpoints are versions of one model, and not its parts.
    if (const auto names = checkpointsAmong(components); isPipeline && names.size() == components.size()) {
        fail("{}: is a training run; open one of its checkpoints, of which the latest comes first: {}", folder.string(),
             listOf(names, 20));
    }
    const bool isLoose = !isPipeline && files.empty();
    if (isLoose) {
        files = listLooseWeights(root);
    }
    if (!isPipeline && files.empty()) {
        fail("{}: holds no model that Ingot reads", folder.string());
    }
    if (isLoose
            ? files.size() > 1
            : !isPipeline && !files.front().name.isStandard() && !files.front().name.sameWeights(files.back().name)) {
        fail("{}: holds several models, such as {} and {}; open one of them", folder.string(),
             files.front().path.filename().string(), files.back().path.filename().string());
    }
    if (!isPipeline) {
        components = {{"", files}};
    }
    FolderReader reader(root, true);
    for (const auto& [prefix, weights] : components) {
        reader.addComponent(prefix, weights);
    }
    return std::move(reader).finish();
}

} // namespace ingot
