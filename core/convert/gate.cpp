#include "core/convert/gate.h"

#include "core/formats/folder/file_names.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/model_file.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/staging.h"
#include "core/io/text.h"

#include <algorithm>
#include <ranges>

namespace ingot {
namespace {

/// A file that is no model.
struct SideFile {
    Content content;
    std::string_view noun;
    std::string_view extension;
    std::string_view signature; ///< Near its start.
};

constexpr auto sideFiles = std::to_array<SideFile>({
    {Content::Recipe, "a recipe", ".json", "\"ingot_recipe\""},
    {Content::Table, "a table", ".csv", "name,dtype,shape,"},
    {Content::Array, "an array", ".npy", "\x93NUMPY"},
    {Content::Picture, "a picture", ".png", "\x89PNG"},
});

bool isOfKind(const fs::path& path, const SideFile& kind) {
    // A model's own files are JSON too.
    if (kind.content != Content::Recipe && extensionOf(path) == kind.extension) {
        return true;
    }
    try {
        const Bytes bytes = openWeightsFile(path).bytes;
        const std::string head = bytes.slice(0, std::min<std::uint64_t>(bytes.size(), 4096)).toString();
        return head.find(kind.signature) != std::string::npos && head.find('\0') >= head.find(kind.signature);
    } catch (const Error&) {
        return false;
    }
}

/// None, if it is no model.
std::vector<InputFile> filesReadBy(const fs::path& model) {
    try {
        return openCheckpoint(model)->files;
    } catch (const Error&) {
        return {};
    }
}

/// Whether a file of this name may be a graph, which can keep its weights in files of any name.
bool mayBeGraph(const fs::path& name) {
    const std::string extension = extensionOf(name);
    return extension == ".onnx" || extension.empty() ||
           (compressionOf(name) == Compression::Ingot && !isNamedLikeWeights(name));
}

bool isDeclaredPart(const fs::path& folder) {
    return std::ranges::any_of(declaredParts(folder.parent_path()), [&](const std::string& part) {
        return isSameFile(folder.parent_path() / part, folder);
    });
}

bool isOccupied(const fs::path& path) {
    if (!isDirectory(path)) {
        return isTaken(path);
    }
    // A drive that was just formatted has some of these.
    constexpr auto housekeeping =
        std::to_array<std::string_view>({"lost+found", "System Volume Information", "$RECYCLE.BIN"});
    return std::ranges::any_of(namesIn(path), [&](const fs::path& name) {
        return !name.string().starts_with(".ingot-") && std::ranges::count(housekeeping, name.string()) == 0;
    });
}

class Gate {
public:
    Gate(const Output& output, const Destination& destination) : output_(output), destination_(destination) {
        const fs::path absolute = absolutePath(destination.path);
        place_ = output.isFolder || isDirectory(absolute) ? (realPath(absolute) / "").parent_path()
                                                          : realPath(absolute.parent_path()) / absolute.filename();
        home_ = output.isFolder ? place_ : place_.parent_path();
    }

    Clearance pass() && {
        if (isSource(place_) || (isDirectory(place_) && holdsSource(place_))) {
            refuse(place_, "is or holds a file that the source reads");
        }
        if (isPresent(place_) && !(output_.isFolder ? isDirectory(place_) : isRegularFile(place_))) {
            fail("{}: exists, and is not a {}; choose another name", shown(place_),
                 output_.isFolder ? "folder" : "regular file");
        }
        for (const OutputFile& file : output_.files) {
            requireWayIsClear(file.name);
            touched_.push_back(home_ / file.name);
        }
        output_.isFolder ? checkFolder() : checkFiles();
        checkOtherModels();
        // Last, so that nobody is told to force what would be refused then.
        const std::vector<fs::path> named = output_.isFolder ? std::vector{place_} : touched_;
        const auto occupied = std::ranges::find_if(named, isOccupied);
        if (!destination_.replace && occupied != named.end()) {
            fail("{}: exists already; use --force to replace it", shown(*occupied));
        }
        return {place_, std::move(stale_), occupied != named.end()};
    }

private:
    [[nodiscard]] std::string shown(const fs::path& path) const {
        return (path == place_ ? destination_.path : path).string();
    }

    [[noreturn]] void refuse(const fs::path& path, std::string_view cause) const {
        const bool isAsNamed = path == place_ || output_.isFolder;
        fail("{}: {}, and is never replaced; {}", shown(path), cause,
             isAsNamed ? "choose another name" : "write to another folder");
    }

    [[nodiscard]] bool isSource(const fs::path& path) const {
        return isTaken(path) && std::ranges::any_of(destination_.sources, [&](const InputFile& source) {
                   return isSameFile(path, source.path);
               });
    }

    /// Whether the folder holds a source, or a link by which one is reached.
    [[nodiscard]] bool holdsSource(const fs::path& folder) const {
        const auto depth = std::distance(folder.begin(), folder.end());
        // The folder may be spelled another way, so the names are not compared.
        const auto holds = [&](const fs::path& path) { return isSameFile(firstParts(path, depth), folder); };
        return std::ranges::any_of(destination_.sources, [&](const InputFile& source) {
            return holds(realPath(source.path)) || holds(realPath(absolutePath(source.path).parent_path()));
        });
    }

    void requireWayIsClear(const fs::path& name) const {
        if (isDirectory(home_ / name, Links::NotFollowed)) {
            fail("{}: is a folder, in the way of a file of that name; move it first", shown(home_ / name));
        }
        // A link would lead the new files out of the folder.
        for (fs::path folder = name.parent_path(); !folder.empty(); folder = folder.parent_path()) {
            if (isTaken(home_ / folder) && !isDirectory(home_ / folder, Links::NotFollowed)) {
                fail("{}: is in the way of a folder of that name; move it first", shown(home_ / folder));
            }
        }
    }

    /// Throws if the folder is one of the source's own, such as a pipeline's tokenizer.
    void requireNoPartOfSource(const fs::path& folder) const {
        const fs::path model = folder.parent_path();
        if (isDeclaredPart(folder) && (holdsSource(model) || (folder == place_ && !holdsWeights(folder)))) {
            refuse(place_, fmt::format("is part of the model in {}", model.string()));
        }
    }

    void checkFolder() {
        if (!isOccupied(place_)) {
            return;
        }
        if (!isHalfCommitted(place_)) {
            requireNoPartOfSource(place_);
            const bool holdsModel = std::ranges::any_of(output_.files, [&](const OutputFile& file) {
                return !file.isCompanion && holdsWeights((place_ / file.name).parent_path());
            });
            if (!holdsModel && isModelFolder(place_.parent_path()) && holdsSource(place_.parent_path())) {
                refuse(place_, "is part of the source");
            }
        }
        stale_ = staleFiles(output_, place_);
        for (const fs::path& name : stale_) {
            touched_.push_back(place_ / name);
        }
        requireNoOtherKindOfModel();
    }

    /// Weights under another of the loaders' names would stay, beside a config that is not theirs.
    void requireNoOtherKindOfModel() const {
        std::map<fs::path, std::set<std::string>> stemsByFolder;
        for (const OutputFile& file : output_.files) {
            if (const auto name = WeightsName::parse(file.name.filename().string())) {
                stemsByFolder[place_ / file.name.parent_path()].insert(name->stem);
            }
        }
        for (const auto& [folder, stems] : stemsByFolder) {
            for (const WeightsFile& old : listWeights(folder)) {
                // Loaders pass over a pickle of the same weights.
                if (old.name.isStandard() && !stems.contains(old.name.stem) &&
                    !stems.contains(old.name.exported().stem)) {
                    refuse(place_, fmt::format("holds another kind of model, {}, which loaders would mix with this one",
                                               old.path.lexically_relative(place_).string()));
                }
            }
        }
    }

    void checkFiles() {
        const auto* side = std::ranges::find(sideFiles, destination_.content, &SideFile::content);
        for (const fs::path& path : touched_) {
            if (isSource(path)) {
                refuse(path, "is a file that the source reads");
            }
            if (side != sideFiles.end()) {
                checkSideFile(path, *side);
            } else {
                checkModelFile(path);
            }
        }
        std::ranges::copy_if(output_.superseded, std::back_inserter(stale_),
                             [&](const fs::path& name) { return !isSource(home_ / name); });
    }

    /// Of a model's folder, only a file of the same kind as the new one may be replaced.
    void requireNoFileOfModel(const fs::path& path, bool replacesItsKind) const {
        const fs::path folder = path.parent_path();
        const fs::path above = folder.parent_path();
        const bool isInPart = isModelFolder(above) && (isDeclaredPart(folder) || (isLoaderFile(path) && isTaken(path)));
        const bool isInModel = isModelFolder(folder);
        if (isTaken(path) && !replacesItsKind &&
            (isInModel || isInPart || (isLoaderFile(path) && holdsWeights(folder)))) {
            refuse(path, fmt::format("belongs to the model in {}", (isInPart ? above : folder).string()));
        }
        if (!isTaken(path) && isLoaderFile(path) && (isInModel || isInPart)) {
            fail("{}: loaders would take it for part of the model in {}; choose another name", shown(path),
                 (isInPart ? above : folder).string());
        }
    }

    void checkSideFile(const fs::path& path, const SideFile& kind) const {
        const std::string extension = extensionOf(path);
        if (extension == ".safetensors" || extension == ".onnx" || extension == ".gguf") {
            fail("{}: is a model's name, and a model is never replaced by {}; end the name in {}", shown(path),
                 kind.noun, kind.extension);
        }
        const bool isTakenByOther = isTaken(path) && !isOfKind(path, kind);
        if (isTakenByOther && (isNamedLikeWeights(path) || !filesReadBy(path).empty())) {
            refuse(path, "is a model");
        }
        requireNoFileOfModel(path, !isTakenByOther);
    }

    void checkModelFile(const fs::path& path) const {
        if (isTaken(path)) {
            requireNoPartOfSource(path.parent_path());
        }
        requireNoFileOfModel(path, !isLoaderFile(path) &&
                                       (isNamedLikeWeights(path) || compressionOf(path) != Compression::None ||
                                        (isTaken(path) && !filesReadBy(path).empty())));
        if (isTaken(path) && splitPartOf(path) != 0 && output_.files.size() == 1) {
            refuse(path, "is one part of a model that is split");
        }
        if (const std::optional<fs::path> loaded = shadowedBy(path)) {
            requireHarmlessShadow(path, *loaded);
        }
    }

    void requireHarmlessShadow(const fs::path& path, const fs::path& loaded) const {
        if (destination_.content != Content::SameModel || !isSource(loaded)) {
            fail("{}: would be loaded in place of {}; write to another folder", shown(path), loaded.string());
        }
    }

    /// The indexes and graphs near the files that change, which stay as they are themselves.
    [[nodiscard]] std::vector<fs::path> neighbours(std::span<const fs::path> changed) const {
        std::set<fs::path> folders{home_};
        bool mayBeData = false;
        for (const fs::path& path : changed) {
            folders.insert(path.parent_path());
            mayBeData |= extensionOf(path) != ".safetensors" && extensionOf(path) != ".onnx";
        }
        if (!output_.isFolder) {
            folders.insert(home_.parent_path());
        }
        std::vector<fs::path> models;
        for (const fs::path& folder : folders) {
            for (const fs::path& name : namesIn(folder)) {
                const fs::path path = folder / name;
                const auto weights = WeightsName::parse(name.string());
                if (((weights && weights->isIndex) || (mayBeData && mayBeGraph(name))) && isRegularFile(path) &&
                    !isTouched(path)) {
                    models.push_back(path);
                }
            }
        }
        return models;
    }

    [[nodiscard]] bool isTouched(const fs::path& path) const {
        // Another hard link to a file that is replaced stays as it was.
        return std::ranges::any_of(touched_, [&](const fs::path& touched) {
            return lowerCase(touched.string()) == lowerCase(path.string()) && isSameFile(touched, path);
        });
    }

    void checkOtherModels() const {
        std::vector<fs::path> changed;
        std::ranges::copy_if(touched_, std::back_inserter(changed), [](const fs::path& path) {
            return !isLoaderFile(path) && std::ranges::any_of(storedForms(withoutCompression(path)), isTaken);
        });
        if (changed.empty()) {
            return;
        }
        for (const fs::path& model : neighbours(changed)) {
            const std::vector<InputFile> files = filesReadBy(model);
            for (const InputFile& file : files | std::views::drop(1)) {
                for (const fs::path& path : changed) {
                    checkAgainstReader(path, model, file.path);
                }
            }
        }
    }

    void checkAgainstReader(const fs::path& path, const fs::path& model, const fs::path& read) const {
        if (isSameFile(path, read)) {
            refuse(path, fmt::format("is read by another model, {}", model.string()));
        }
        // A model takes a file in its own compression first, and any other only for want of that.
        const Compression form = compressionOf(read);
        const bool comesFirst =
            compressionOf(path) == compressionOf(model) || (form != compressionOf(model) && compressionOf(path) < form);
        if (comesFirst && isSameFile(withCompression(path, form), read)) {
            requireHarmlessShadow(path, read);
        }
    }

    const Output& output_;
    const Destination& destination_;
    fs::path place_;
    fs::path home_;                 ///< The folder that the output's names are in.
    std::vector<fs::path> touched_; ///< What is written, or removed from a folder.
    std::vector<fs::path> stale_;
};

} // namespace

Clearance requireClearance(const Output& output, const Destination& destination) try {
    return Gate(output, destination).pass();
} catch (const fs::filesystem_error& error) {
    fail("{}: cannot write there: {}", destination.path.string(), error.code().message());
}

Clearance requireClearance(const Destination& destination) {
    return requireClearance(Output{.files = {{destination.path.filename(), {}}}}, destination);
}

} // namespace ingot
