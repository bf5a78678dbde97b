#include "core/formats/gguf/gguf_format.h"

#include "core/archive/compression.h"
#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/block_matrix.h"
#include "core/model/typed_value.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace ingot::gguf {
namespace {

/// A tensor as the file lists it. Stacked experts come in several pieces.
struct Entry {
    std::string_view name;
    Shape shape;
    std::uint32_t type = 0;
    std::vector<Bytes> pieces;
};

class Header {
public:
    template <typename T>
    void put(T number) {
        bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
    }
    void putText(std::string_view text) {
        put<std::uint64_t>(text.size());
        bytes_ += text;
    }
    void putType(DType type) {
        put(static_cast<std::uint32_t>(std::ranges::find(valueTypes, type) - valueTypes.begin()));
    }

    template <typename T>
    void putEntry(std::string_view key, DType type, T number) {
        putText(key);
        putType(type);
        put(number);
    }

    void putEntry(const std::string& key, const std::string& text, const TypedValue* typed) {
        putText(key);
        if (!typed) {
            putType(DType::String);
            putText(text);
            return;
        }
        if (typed->isArray()) {
            putType(DType::Unknown);
        }
        putType(typed->dtype());
        if (typed->isArray()) {
            put<std::uint64_t>(typed->size());
        }
        bytes_ += typed->bytes();
    }

    Bytes finish(std::uint64_t alignment) && {
        bytes_.resize(roundUp(bytes_.size(), alignment));
        return Bytes::fromString(std::move(bytes_));
    }

private:
    std::string bytes_{magic};
};

std::uint32_t typeOf(const Tensor& tensor) {
    if (const BlockMatrix* matrix = blocksOf(tensor)) {
        return matrix->codec().ggmlType;
    }
    if (const auto* plain = std::ranges::find(plainTypes, tensor.dtype, &PlainType::dtype);
        plain != plainTypes.end() && !tensor.quantized) {
        return plain->number;
    }
    const std::string label = tensor.typeLabel();
    if (const blocks::Codec* codec = blocks::findCodec(label); codec != nullptr && tensor.count() == 0) {
        return codec->ggmlType;
    }
    if (label.starts_with(foreignTypePrefix)) {
        return static_cast<std::uint32_t>(std::stoul(label.substr(foreignTypePrefix.size())));
    }
    fail("{}: GGUF cannot hold {}; drop the tensor, or cast it", tensor.name, label);
}

/// Blocks may run across the rows of a tensor that ComfyUI has reshaped.
Shape storedShape(const Tensor& tensor) {
    const BlockMatrix* matrix = blocksOf(tensor);
    return matrix != nullptr && matrix->cols() != tensor.shape.back()
               ? Shape{tensor.count() / matrix->cols(), matrix->cols()}
               : tensor.shape;
}

std::vector<Entry> entriesOf(const Checkpoint& model) {
    std::vector<Entry> entries;
    std::unordered_map<std::string_view, std::size_t> stacks;
    const double experts = numberOf(model, architectureOf(model) + ".expert_count");
    for (const Tensor& tensor : model.tensors) {
        const std::string_view name = stackedName(tensor.name);
        if (name == tensor.name || experts < 1 || experts > static_cast<double>(model.tensors.size())) {
            entries.push_back({tensor.name, storedShape(tensor), typeOf(tensor), {tensor.parts().front().bytes}});
            continue;
        }
        Shape shape = tensor.shape;
        shape.insert(shape.begin(), static_cast<std::uint64_t>(experts));
        const auto [stack, isNew] = stacks.try_emplace(name, entries.size());
        if (isNew) {
            entries.push_back({name, shape, typeOf(tensor), std::vector<Bytes>(shape.front())});
        }
        Entry& entry = entries[stack->second];
        const std::size_t expert = gguf::expertNumber(tensor.name);
        if (entry.type != typeOf(tensor) || entry.shape != shape || expert >= entry.pieces.size()) {
            fail("{}: GGUF stacks a layer's {} experts, so they must have one shape and type", name, experts);
        }
        entry.pieces[expert] = tensor.parts().front().bytes;
    }
    for (const auto& [name, index] : stacks) {
        if (std::ranges::count(entries[index].pieces, 0, &Bytes::size) > 0) {
            fail("{}: lacks some of its {} experts, and llama.cpp needs them all", name, experts);
        }
    }
    return entries;
}

/// A part is over the size only if it holds a single tensor.
std::vector<std::span<const Entry>> splitBySize(std::span<const Entry> entries, std::uint64_t most) {
    std::vector<std::span<const Entry>> parts;
    std::size_t first = 0;
    std::uint64_t filled = 0;
    for (std::size_t i = 0; i < entries.size(); ++i) {
        if (i > first && filled + sizeOf(entries[i].pieces) > most) {
            parts.push_back(entries.subspan(first, i - first));
            first = i;
            filled = 0;
        }
        filled += sizeOf(entries[i].pieces);
    }
    parts.push_back(entries.subspan(first));
    return parts;
}

struct Split {
    std::size_t number;
    std::size_t parts;
    std::size_t tensors;
};

std::vector<Bytes> layOutPart(const Checkpoint& model, std::span<const Entry> entries, Split split) {
    constexpr std::uint32_t version = 3;
    const std::span metadata = std::span(model.metadata).first(split.number == 0 ? model.metadata.size() : 0);
    const std::uint64_t alignment = split.number == 0 ? alignmentOf(model) : usualAlignment;
    Header header;
    header.put(version);
    header.put<std::uint64_t>(entries.size());
    header.put<std::uint64_t>(metadata.size() + (split.parts > 1 ? 3 : 0));
    for (const auto& [key, text] : metadata) {
        if (key.empty() || key.starts_with("split.")) {
            fail("GGUF metadata cannot have the key \"{}\"", key);
        }
        header.putEntry(key, text, findTyped(model, key));
    }
    if (split.parts > 1) {
        header.putEntry("split.no", DType::U16, static_cast<std::uint16_t>(split.number));
        header.putEntry("split.count", DType::U16, static_cast<std::uint16_t>(split.parts));
        header.putEntry("split.tensors.count", DType::I32, static_cast<std::int32_t>(split.tensors));
    }
    const Bytes zeros = Bytes::fromString(std::string(alignment, '\0'));
    std::vector<Bytes> pieces(1);
    std::uint64_t offset = 0;
    for (const Entry& entry : entries) {
        header.putText(entry.name);
        header.put(static_cast<std::uint32_t>(entry.shape.size()));
        for (const std::uint64_t size : std::views::reverse(entry.shape)) {
            header.put(size);
        }
        header.put(entry.type);
        header.put(offset);
        const std::uint64_t size = sizeOf(entry.pieces);
        pieces.insert(pieces.end(), entry.pieces.begin(), entry.pieces.end());
        if (size % alignment != 0) {
            pieces.push_back(zeros.slice(0, alignment - size % alignment));
        }
        offset += roundUp(size, alignment);
    }
    pieces.front() = std::move(header).finish(alignment);
    return pieces;
}

Output layOutModel(const Checkpoint& model, const WriteOptions& options) {
    const fs::path name = withoutCompression(options.destination.filename());
    if (architectureOf(model).empty() && model.format != ggufReader().name) {
        fail("{}: cannot be written as GGUF, which is for llama.cpp or ComfyUI-GGUF", model.path.string());
    }
    if (lowerCase(name.extension().string()) != ".gguf") {
        fail("{}: the runtime loads GGUF files, so end the name in .gguf", options.destination.string());
    }
    const std::vector<Entry> entries = entriesOf(model);
    const auto parts = splitBySize(entries, options.shardSize.value_or(UINT64_MAX));
    if (parts.size() > UINT16_MAX) {
        fail("GGUF has at most {} parts; give a larger shard size", UINT16_MAX);
    }
    Output output;
    if (parts.size() == 1) {
        output.files.push_back({options.destination.filename(), layOutPart(model, entries, {0, 1, entries.size()})});
        return output;
    }
    if (isForComfyUi(model)) {
        fail("ComfyUI-GGUF loads one file, not parts; leave out the shard size");
    }
    // The first part is what a loader opens, so it is put in place last.
    const std::vector<std::string> names = partNames(name, parts.size());
    for (std::size_t number = parts.size(); number-- > 0;) {
        output.files.push_back(
            {names[number], layOutPart(model, parts[number], {number, parts.size(), entries.size()})});
    }
    output.notices.push_back(fmt::format("It is split into {} parts; give llama.cpp {}. Ollama needs one file.",
                                         parts.size(), output.files.back().name.string()));
    return output;
}

} // namespace
} // namespace ingot::gguf

const ingot::Writer& ingot::ggufWriter() {
    static const Writer writer{.name = "gguf", .extension = ".gguf", .shards = true, .layOut = gguf::layOutModel};
    return writer;
}
