#include "core/formats/registry.h"

#include "core/archive/reader.h"
#include "core/formats/adapter/adapter.h"
#include "core/formats/folder/file_names.h"
#include "core/formats/folder/folder_reader.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/gguf/gguf_format.h"
#include "core/formats/hub_cache.h"
#include "core/formats/impostor.h"
#include "core/formats/model_file.h"
#include "core/formats/numpy/numpy_reader.h"
#include "core/formats/onnx/onnx_format.h"
#include "core/formats/pytorch/pytorch_reader.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/disk.h"
#include "core/io/error.h"
#include "core/io/staging.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

const Reader* readerNamedBy(const fs::path& path) {
    for (const Reader* reader : allReaders()) {
        if (std::ranges::count(reader->extensions, extensionOf(path)) != 0) {
            return reader;
        }
    }
    return nullptr;
}

const Reader& recognize(const InputFile& file) {
    const std::string head = headOf(file);
    // A safetensors file starts with a length, which may happen to spell any signature.
    if (const std::string_view impostor = describeImpostor(head);
        !impostor.empty() && !safetensorsReader().probe(head)) {
        fail("{}: {}", file.path.string(), impostor);
    }
    for (const Reader* reader : allReaders()) {
        if (reader->probe(head)) {
            return *reader;
        }
    }
    if (compressionOf(file.path) != Compression::None) {
        archive::requireCompressed(InputFile::open(file.path));
    }
    // Its own reader can say best what is wrong with it.
    if (const Reader* reader = readerNamedBy(file.path)) {
        return *reader;
    }
    std::vector<std::string_view> names;
    std::ranges::transform(allReaders(), std::back_inserter(names), &Reader::name);
    fail("{}: is in none of the formats that Ingot reads, which are {}", file.path.string(), listOf(names, SIZE_MAX));
}

Checkpoint readPath(const fs::path& path) {
    if (namesWholeModel(path)) {
        if (!isDirectory(path)) {
            return readIndexed(path);
        }
        if (isHalfCommitted(path)) {
            fail("{}: an export was stopped while it replaced this folder's files; export it again", path.string());
        }
        const std::optional<fs::path> lone = loneModelFile(currentSnapshot(path).value_or(path));
        return lone ? readPath(*lone) : readFolder(path);
    }
    const InputFile file = openModelFile(path);
    const Reader& reader = recognize(file);
    Checkpoint checkpoint = reader.holdsOnlyWeights ? readLoneFile(file, reader) : reader.read(file);
    checkpoint.format = reader.name;
    return checkpoint;
}

} // namespace

std::span<const Reader* const> allReaders() {
    static const std::array readers{&safetensorsReader(), &ggufReader(), &onnxReader(), &pytorchReader(),
                                    &numpyReader()};
    return readers;
}

std::span<const Writer* const> allWriters() {
    static const std::array writers{&safetensorsWriter(), &ggufWriter(), &onnxWriter()};
    return writers;
}

const Reader& readerOfShard(const InputFile& file) {
    const std::string head = headOf(file);
    for (const Reader* reader : allReaders()) {
        if (reader->holdsOnlyWeights && reader->probe(head)) {
            return *reader;
        }
    }
    const Reader* reader = readerNamedBy(file.path);
    return reader != nullptr && reader->holdsOnlyWeights ? *reader : safetensorsReader();
}

const Writer* writerNamedBy(const fs::path& destination) {
    const std::string extension = extensionOf(destination);
    std::vector<std::string_view> written;
    for (const Writer* writer : allWriters()) {
        if (writer->extension == extension) {
            return writer;
        }
        written.push_back(writer->extension);
    }
    constexpr auto others =
        std::to_array<std::string_view>({".bin", ".pt", ".pth", ".ckpt", ".npy", ".npz", ".h5", ".tflite"});
    if (std::ranges::count(others, extension) != 0) {
        fail("{}: Ingot does not write {} files; end the name in one of {}", destination.string(), extension,
             listOf(written));
    }
    return nullptr;
}

CheckpointPtr openCheckpoint(const fs::path& path) {
    auto checkpoint = std::make_shared<Checkpoint>(readPath(path));
    showAsAdapter(*checkpoint);
    for (std::uint32_t id = 0; Tensor & tensor : checkpoint->tensors) {
        tensor.id = id++;
    }
    std::ranges::stable_sort(checkpoint->findings, std::greater(), &Finding::severity);
    nameDamageAfterTensors(checkpoint);
    return checkpoint;
}

bool namesWholeModel(const fs::path& path) {
    const auto name = WeightsName::parse(path.filename().string());
    return (name && name->isIndex) || isDirectory(path);
}

} // namespace ingot
