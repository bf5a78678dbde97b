#include "core/formats/gguf/gguf_format.h"

#include "core/archive/compression.h"
#include "core/formats/gguf/container.h"
#include "core/formats/gguf/part_reader.h"
#include "core/formats/model_file.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/model/typed_value.h"

namespace ingot::gguf {
namespace {

void block(Checkpoint& model, std::string message) {
    model.findings.push_back({Severity::Error, std::move(message), "", true});
}

/// The whole of a split model, from any of its parts. The first has the metadata.
Checkpoint joinParts(const InputFile& file, Checkpoint opened) {
    const auto count = static_cast<std::uint64_t>(std::min(numberOf(opened, "split.count"), 99999.0));
    const std::optional<std::string> stem = stemOfPart(withoutCompression(file.path.filename()).string());
    if (!stem) {
        block(opened,
              fmt::format("{} is one of {} parts, and the others cannot be found by its name; name them like {}",
                          file.path.filename().string(), count, partName("model", 0, count)));
        return opened;
    }
    Checkpoint model;
    std::vector<std::string> missing;
    for (std::uint64_t number = 0; number < count; ++number) {
        const std::string name = partName(*stem, number, count);
        const std::optional<InputFile> other = openNamedFile(file.path, name);
        if (!other) {
            missing.push_back(name);
            continue;
        }
        Checkpoint part = readPart(*other);
        if (numberOf(part, "split.no") != static_cast<double>(number)) {
            block(model, fmt::format("{} holds part {}; get the parts again", name, numberOf(part, "split.no") + 1));
        }
        if (model.files.empty()) {
            model.metadata = std::move(part.metadata);
            model.typedMetadata = std::move(part.typedMetadata);
        }
        for (Tensor& tensor : part.tensors) {
            tensor.file = static_cast<std::uint32_t>(model.files.size());
            model.tensors.push_back(std::move(tensor));
        }
        model.findings.insert(model.findings.end(), part.findings.begin(), part.findings.end());
        model.files.push_back(*other);
        if (model.tensors.size() > limits::tensors) {
            fail("{}: has more than {}, which is the limit", file.path.string(), countOf(limits::tensors, "tensor"));
        }
    }
    if (model.files.empty()) {
        model = std::move(opened);
    }
    if (!missing.empty()) {
        block(
            model,
            fmt::format("{} of the model's {} parts cannot be found: {}; download what is missing into the same folder",
                        missing.size(), count, listOf(std::vector<std::string_view>(missing.begin(), missing.end()))));
    } else if (const double expected = numberOf(model, "split.tensors.count");
               expected != static_cast<double>(model.tensors.size())) {
        block(model,
              fmt::format(
                  "the parts hold {} where the first promises {}, so they are of different models; get them again",
                  countOf(model.tensors.size(), "tensor"), expected));
    }
    return model;
}

void restoreShape(const Checkpoint& model, Tensor& tensor) {
    const TypedValue* original = findTyped(model, std::string(originalShapeKey) + tensor.name);
    Shape shape;
    for (std::size_t i = 0; original != nullptr && i < std::min(original->size(), limits::rank); ++i) {
        const double size = original->number(i);
        shape.push_back(size >= 0 && size < 0x1p31 ? static_cast<std::uint64_t>(size) : 0);
    }
    if (original != nullptr && !shape.empty() && checkedCount(shape) == tensor.count()) {
        tensor.shape = std::move(shape);
    }
}

Checkpoint readModel(const InputFile& file) {
    Checkpoint model = readPart(file);
    if (numberOf(model, "split.count") > 1) {
        model = joinParts(file, std::move(model));
    }
    model.path = file.path;
    // They describe the files, so the writer gives its own.
    for (const char* key : {"split.no", "split.count", "split.tensors.count"}) {
        editMetadata(model, key, std::nullopt);
    }
    const NameIndex names(model.tensors);
    std::vector<bool> isHidden(model.tensors.size());
    for (const std::size_t index : names.hidden()) {
        isHidden[index] = true;
    }
    if (!names.hidden().empty()) {
        block(model, fmt::format("{} has a duplicate entry, which llama.cpp refuses; get the file again",
                                 model.tensors[names.hidden().front()].name));
    }
    removeMarked(model.tensors, isHidden);
    for (Tensor& tensor : model.tensors) {
        restoreShape(model, tensor);
    }
    return model;
}

bool startsWithMagic(std::string_view head) {
    return head.starts_with(magic);
}

} // namespace
} // namespace ingot::gguf

const ingot::Reader& ingot::ggufReader() {
    static const Reader reader{
        .name = "gguf", .extensions = {".gguf"}, .probe = gguf::startsWithMagic, .read = gguf::readModel};
    return reader;
}
