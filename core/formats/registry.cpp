#include "core/formats/registry.h"

#include "core/archive/reader.h"
#include "core/formats/impostor.h"
#include "core/formats/model_file.h"
#include "core/formats/onnx/onnx_format.h"
#include "core/formats/safetensors/file_names.h"
#include "core/formats/safetensors/model.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

std::string extensionOf(const fs::path& path) {
    return lowerCase(withoutCompression(path).extension().string());
}

const Format* formatByExtension(const fs::path& path) {
    const auto formats = allFormats();
    const auto format = std::ranges::find(formats, extensionOf(path), &Format::extension);
    return format == formats.end() ? nullptr : *format;
}

const Format& recognize(const InputFile& file) {
    const std::string head = file.bytes.slice(0, std::min<std::uint64_t>(file.bytes.size(), 512)).toString();
    // A safetensors file starts with a length, which may happen to spell any signature.
    if (const std::string_view impostor = describeImpostor(head);
        !impostor.empty() && !safetensorsFormat().probe(head)) {
        fail("{}: {}", file.path.string(), impostor);
    }
    for (const Format* format : allFormats()) {
        if (format->probe(head)) {
            return *format;
        }
    }
    if (compressionOf(file.path) != Compression::None) {
        archive::requireCompressed(InputFile::open(file.path));
    }
    // Its own reader can say best what is wrong with it.
    if (const Format* format = formatByExtension(file.path)) {
        return *format;
    }
    fail("{}: is neither a safetensors nor an ONNX file", file.path.string());
}

Checkpoint readPath(const fs::path& path) {
    if (namesWholeModel(path)) {
        std::error_code ignored;
        return fs::is_directory(path, ignored) ? safetensors::readFolder(path) : safetensors::readIndexed(path);
    }
    const InputFile file = openModelFile(path);
    const Format& format = recognize(file);
    Checkpoint checkpoint = format.read(file);
    checkpoint.format = format.name();
    return checkpoint;
}

} // namespace

std::span<const Format* const> allFormats() {
    static const std::array formats{&safetensorsFormat(), &onnxFormat()};
    return formats;
}

const Format& formatOf(const Checkpoint& checkpoint) {
    return **std::ranges::find(allFormats(), checkpoint.format, &Format::name);
}

const Format& outputFormat(const Checkpoint& checkpoint, const fs::path& destination) {
    if (const Format* format = formatByExtension(destination)) {
        return *format;
    }
    constexpr auto others =
        std::to_array<std::string_view>({".gguf", ".bin", ".pt", ".pth", ".ckpt", ".npy", ".npz", ".h5", ".tflite"});
    if (std::ranges::count(others, extensionOf(destination)) != 0) {
        fail("{}: Ingot does not write {} files; end the name in .safetensors or .onnx", destination.string(),
             extensionOf(destination));
    }
    return formatOf(checkpoint);
}

CheckpointPtr openCheckpoint(const fs::path& path) {
    auto checkpoint = std::make_shared<Checkpoint>(readPath(path));
    for (std::uint32_t id = 0; Tensor & tensor : checkpoint->tensors) {
        tensor.id = id++;
    }
    std::ranges::stable_sort(checkpoint->findings, std::greater(), &Finding::severity);
    nameDamageAfterTensors(checkpoint);
    return checkpoint;
}

bool namesWholeModel(const fs::path& path) {
    const auto name = safetensors::WeightsName::parse(path.filename().string());
    std::error_code ignored;
    return (name && name->isIndex) || fs::is_directory(path, ignored);
}

fs::path wholeModelOf(const fs::path& path) {
    return safetensors::modelOf(path);
}

} // namespace ingot
