#include "core/formats/model_file.h"

#include "core/archive/reader.h"
#include "core/archive/seekable_source.h"
#include "core/formats/impostor.h"
#include "core/formats/safetensors/header.h"
#include "core/io/text.h"

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

using archive::SeekableSource;

/// A safetensors header says where the file ends, so its tensors can be listed before the rest is unpacked.
std::optional<archive::Outline> outlineOf(const InputFile& file) {
    const std::string head = file.bytes.slice(0, 512).toString();
    if (!safetensors::startsLikeHeader(head)) {
        if (const std::string_view impostor = describeImpostor(head); !impostor.empty()) {
            fail("{}: what it holds {}", file.path.string(), impostor);
        }
        return std::nullopt;
    }
    const safetensors::Header header = safetensors::readHeader(file);
    std::uint64_t length = 0;
    std::memcpy(&length, head.data(), sizeof(length));
    archive::Outline outline{sizeof(length) + length, sizeof(length) + length};
    for (const Tensor& tensor : header.tensors) {
        outline.size = std::max(outline.size, tensor.bytes.offset() + tensor.bytes.size());
    }
    return outline;
}

InputFile unpackedModel(const InputFile& file) {
    return archive::unpacked(file, [&](const Bytes& content) { return outlineOf({file.path, file.stamp, content}); });
}

bool isHit(const Tensor& tensor, const ByteSource* source, std::span<const SeekableSource::Range> ranges) {
    return std::ranges::any_of(tensor.parts(), [&](const Tensor& part) {
        const auto next = std::ranges::upper_bound(ranges, part.bytes.offset(), {}, &SeekableSource::Range::end);
        return part.bytes.source() == source && next != ranges.end() &&
               next->begin < part.bytes.offset() + part.bytes.size();
    });
}

} // namespace

InputFile openModelFile(const fs::path& path) {
    const InputFile file = InputFile::open(path);
    return archive::sniff(file.bytes) == Compression::None ? file : unpackedModel(file);
}

InputFile openWeightsFile(const fs::path& path) {
    InputFile file = InputFile::open(path);
    if (compressionOf(path) == Compression::None) {
        return file;
    }
    return withoutCompression(path).extension() == ".safetensors" ? unpackedModel(file) : archive::unpacked(file);
}

std::optional<InputFile> openNamedFile(const fs::path& namedBy, std::string_view name) {
    const fs::path folder = namedBy.parent_path();
    std::vector<fs::path> forms = storedForms(resolveInside(folder, name));
    if (compressionOf(name) != Compression::None) {
        fail("\"{}\" is the name of a compressed file; a model must name the file that it unpacks to", name);
    }
    std::ranges::stable_partition(forms,
                                  [&](const fs::path& form) { return compressionOf(form) == compressionOf(namedBy); });
    const auto form = std::ranges::find_if(forms, [](const fs::path& path) { return FileStamp::of(path).has_value(); });
    if (form == forms.end()) {
        return std::nullopt;
    }
    return openWeightsFile(resolveInside(folder, withCompression(name, compressionOf(*form)).string()));
}

std::vector<fs::path> storedForms(const fs::path& path) {
    std::vector<fs::path> forms;
    for (const CompressionInfo& row : allCompressions()) {
        forms.push_back(fs::path(path) += row.extension);
    }
    return forms;
}

bool isWeightsFile(const fs::path& path) {
    constexpr auto extensions =
        std::to_array<std::string_view>({".safetensors", ".gguf", ".onnx", ".onnx_data", ".data", ".bin", ".pt", ".pth",
                                         ".ckpt", ".jit", ".npy", ".npz"});
    return std::ranges::count(extensions, extensionOf(path)) != 0;
}

void nameDamageAfterTensors(const CheckpointPtr& checkpoint) {
    for (const InputFile& file : checkpoint->files) {
        const SeekableSource* source = SeekableSource::of(file.bytes);
        if (!source) {
            continue;
        }
        // The checkpoint owns the source.
        source->nameDamageWith([source, weak = std::weak_ptr(checkpoint)](auto ranges) {
            const CheckpointPtr owner = weak.lock();
            std::vector<std::string_view> names;
            for (const Tensor& tensor : owner ? std::span(owner->tensors) : std::span<const Tensor>()) {
                if (isHit(tensor, source, ranges)) {
                    names.push_back(tensor.name);
                }
            }
            return names.empty() ? "" : listOf(names, 50);
        });
    }
}

} // namespace ingot
