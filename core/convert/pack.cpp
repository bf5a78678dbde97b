#include "core/convert/pack.h"

#include "core/archive/reader.h"
#include "core/archive/seekable_source.h"
#include "core/convert/publication.h"
#include "core/formats/gguf/container.h"
#include "core/formats/gguf/gguf_format.h"
#include "core/formats/hub_cache.h"
#include "core/formats/model_file.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"

#include <algorithm>

namespace ingot {
namespace {

using archive::SeekableSource;

/// People delete the source afterwards, so no part of it may be missing.
CheckpointPtr requireComplete(CheckpointPtr model) {
    const auto refuse = [&](const std::string& cause) {
        fail("{}: is not complete, so nothing was written: {}", model->path.string(), cause);
    };
    for (const Finding& finding : model->findings) {
        if (finding.blocksExport) {
            refuse(finding.message);
        }
    }
    for (const Tensor& tensor : model->tensors) {
        if (!tensor.notes().damage.empty()) {
            refuse(fmt::format("{}: {}", tensor.name, tensor.notes().damage));
        }
    }
    return model;
}

CheckpointPtr requireCompressed(CheckpointPtr model) {
    if (std::ranges::all_of(model->files, [](const InputFile& file) {
            return archive::sniff(InputFile::open(file.path).bytes) == Compression::None;
        })) {
        fail("{}: is not compressed", model->path.string());
    }
    return model;
}

CheckpointPtr tryOpen(const fs::path& path) {
    try {
        return openCheckpoint(path);
    } catch (const Error&) {
        return nullptr;
    }
}

/// Writes a model's files with the same content in another compression, which may be none.
class Repacker {
public:
    Repacker(fs::path destination, Compression compression, bool replace)
        : destination_(std::move(destination)), compression_(compression), replace_(replace) {}

    /// `source` is the path that it was opened by.
    void addModel(const CheckpointPtr& model, const fs::path& source) {
        remember(model);
        if (namesWholeModel(source)) {
            addFolder(*model, model->isFolder ? model->path : currentSnapshot(source).value_or(source));
            return;
        }
        if (model->format == ggufReader().name && model->files.size() > 1) {
            addParts(*model);
            return;
        }
        // A safetensors file reads the config beside it, but does not name it.
        if (!model->folder) {
            std::map<fs::path, const InputFile*> byName;
            for (const InputFile& data : std::span(model->files).subspan(1)) {
                byName[data.path.lexically_relative(model->path.parent_path())] = &data;
            }
            for (const auto& [name, data] : byName) {
                addBeside(*data, name);
            }
        }
        addFile(model->files.front());
    }

    void addFile(const InputFile& file) { addWeights(file, destination_.filename()); }

    Repacked write() && {
        Publication publication(output_, {destination_, replace_, sources_, Content::SameModel});
        try {
            result_.sizeAfter = publication.write(output_, models_) - companionSize(output_);
        } catch (const archive::DamagedFrame&) {
            reportAllDamage();
            throw;
        }
        publication.commit(output_);
        return std::move(result_);
    }

private:
    void remember(const CheckpointPtr& model) {
        models_.push_back(model);
        for (const InputFile& file : model->files) {
            opened_.emplace(file.path.lexically_normal(), file);
            sources_.push_back(file);
        }
    }

    void addWeights(const InputFile& file, const fs::path& name) {
        if (std::ranges::count(output_.files, name, &OutputFile::name) != 0) {
            fail("{}: would be written as {}, and so would another file; move one of them away", file.path.string(),
                 name.string());
        }
        sources_.push_back(file);
        output_.files.push_back({name, {archive::spooled(file.bytes)}});
        ++result_.files;
        result_.sizeBefore += file.stamp.size;
    }

    /// The parts of a split GGUF find one another by name, so all are named after the destination.
    void addParts(const Checkpoint& model) {
        const std::vector<std::string> names =
            gguf::partNames(withoutCompression(destination_.filename()), model.files.size());
        for (std::size_t part = names.size(); part-- > 0;) {
            addWeights(model.files[part], withCompression(names[part], compression_));
        }
        result_.notices.push_back(fmt::format("The model is in {} parts, of which the first is {}.", names.size(),
                                              output_.files.back().name.string()));
    }

    /// The graph has the name of its data, so that cannot change. Models may share a data file.
    void addBeside(const InputFile& data, const fs::path& relative) {
        const fs::path name = withCompression(relative, compression_);
        const fs::path place = destination_.parent_path() / name;
        if (FileStamp::of(place) && holds(place, data.bytes)) {
            result_.notices.push_back(fmt::format("The data is in {} already.", place.string()));
            return;
        }
        if (isTaken(place) && !(replace_ && isReadByDestination(place))) {
            fail("{}: exists with other content, which another model may need; write to another folder, or delete it "
                 "if none does",
                 place.string());
        }
        addWeights(data, name);
        result_.notices.push_back(fmt::format("The data goes to {}, which must stay with the model.", place.string()));
    }

    /// The gate sees to it that no other model reads it too.
    [[nodiscard]] bool isReadByDestination(const fs::path& path) const {
        const CheckpointPtr old = tryOpen(destination_);
        return old &&
               std::ranges::any_of(old->files, [&](const InputFile& file) { return isSameFile(file.path, path); });
    }

    static bool holds(const fs::path& path, const Bytes& content) {
        try {
            return archive::spooled(openWeightsFile(path).bytes).holdsSameAs(content);
        } catch (const Error&) {
            return false;
        }
    }

    void addFolder(const Checkpoint& model, const fs::path& folder) {
        output_.isFolder = true;
        const Listing listing = listFolder(folder, destination_);
        for (const std::string& name : listing.files) {
            openIfModel(folder / name);
        }
        for (const std::string& name : listing.files) {
            const fs::path path = folder / name;
            if (!isWeightsFile(name)) {
                sources_.push_back(InputFile::open(path));
                output_.files.push_back({name, {sources_.back().bytes}, true});
                continue;
            }
            const auto known = opened_.find(path.lexically_normal());
            addWeights(known == opened_.end() ? openWeightsFile(path) : known->second,
                       withCompression(name, compression_));
        }
        for (const InputFile& file : model.files) {
            if (!listing.files.contains(file.path.lexically_relative(folder).generic_string())) {
                fail("{}: is part of the model, but not among its folder's files; move it in", file.path.string());
            }
        }
        for (const std::string& name : listing.passedOver) {
            result_.notices.push_back(fmt::format("Left out (not part of the model): {}/.", name));
        }
    }

    /// Finds the tensors of a folder's other models, such as variants. One that does not open is packed as mere bytes.
    void openIfModel(const fs::path& path) {
        if (!isWeightsFile(path) || opened_.contains(path.lexically_normal()) ||
            withoutCompression(path).extension().string().ends_with("data")) {
            return;
        }
        if (const CheckpointPtr model = tryOpen(path)) {
            remember(model);
        }
    }

    /// A read stops at the first damaged frame, but whoever saves the rest needs to know of them all.
    void reportAllDamage() const {
        std::string report;
        for (const OutputFile& file : output_.files) {
            try {
                if (const SeekableSource* source = SeekableSource::of(file.pieces.front())) {
                    source->requireIntact();
                }
            } catch (const archive::DamagedFrame& damage) {
                report += fmt::format("{}. ", damage.what());
            }
        }
        if (!report.empty()) {
            fail("{}Nothing was written; `convert --drop` saves the tensors that are not hit", report);
        }
    }

    fs::path destination_;
    Compression compression_;
    bool replace_;
    std::vector<CheckpointPtr> models_;
    std::map<fs::path, InputFile> opened_;
    std::vector<InputFile> sources_;
    Output output_;
    Repacked result_;
};

} // namespace

Repacked pack(const fs::path& source, const fs::path& destination, bool replace) {
    const Compression named = compressionOf(destination);
    if (named == Compression::None && !namesWholeModel(source)) {
        fail("{}: end the name in .ingot or .zst, to say how it is compressed", destination.string());
    }
    Repacker repacker(destination, named == Compression::None ? Compression::Ingot : named, replace);
    repacker.addModel(requireComplete(openCheckpoint(source)), source);
    return std::move(repacker).write();
}

Repacked unpack(const fs::path& source, const fs::path& destination, bool replace) {
    if (compressionOf(destination) != Compression::None) {
        fail("{}: is the name of a compressed file; to compress a model another way, pack it", destination.string());
    }
    Repacker repacker(destination, Compression::None, replace);
    if (!namesWholeModel(source) && archive::isSealed(InputFile::open(source))) {
        // Its content is known to be what was packed, so it need not be a sound model, or a model at all.
        const CheckpointPtr model = tryOpen(source);
        if (!model) {
            repacker.addFile(archive::unpacked(InputFile::open(source)));
        } else {
            repacker.addModel(model->folder ? model : requireComplete(model), source);
        }
    } else {
        repacker.addModel(requireCompressed(requireComplete(openCheckpoint(source))), source);
    }
    return std::move(repacker).write();
}

} // namespace ingot
