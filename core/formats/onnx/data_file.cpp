#include "core/formats/onnx/data_file.h"

#include "core/formats/onnx/external_data.h"
#include "core/formats/onnx/skim.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <set>

namespace ingot::onnx {
namespace {

constexpr int generations = 256;

/// A runtime reads shapes and axes while it loads the graph, and fails if they are external.
bool staysInline(const Tensor& tensor) {
    const bool mayBeShape = tensor.dtype == DType::I64 && tensor.shape.size() <= 1;
    return tensor.bytes.size() < (mayBeShape ? 64 << 10 : 1 << 10) || info(tensor.dtype).bits == 0;
}

/// A runtime maps large tensors by the page.
std::uint64_t alignmentOf(std::uint64_t size) {
    return size >= 64 << 10 ? 4096 : 64;
}

/// "model-int8-5d41402abc4b2a00.data": the start of the model's name, digits of its hash, and the generation.
std::string dataName(const fs::path& destination, int generation) {
    std::string stem = destination.stem().string().substr(0, 17);
    std::ranges::replace_if(
        stem, [](unsigned char letter) { return letter > 'z' || (std::isalnum(letter) == 0 && letter != '-'); }, '_');
    const std::size_t hash = std::hash<std::string>()(destination.filename().string());
    return fmt::format("{:.24}{:02x}.data", fmt::format("{0}-{1:016x}{1:016x}", stem, hash), generation);
}

/// None, if the file is no model.
std::set<fs::path> dataNamedBy(const fs::path& modelPath) {
    std::set<fs::path> names;
    try {
        Model model = skim(InputFile::open(modelPath).bytes).model;
        forEachTensor(model.proto, [&](const TensorProto& tensor, bool /*mayBeExternal*/) {
            if (const auto range = ExternalRange::of(tensor)) {
                names.insert(fs::path(range->location).lexically_normal());
            }
        });
    } catch (const Error&) {
        return {};
    }
    return names;
}

} // namespace

OutputFile moveDataOut(Model& model, const std::string& name, bool evenInline) {
    OutputFile file{.name = name};
    std::uint64_t size = 0;
    forEachTensor(model.proto, [&](TensorProto& proto, bool mayBeExternal) {
        const bool wasInline = !proto.has_raw_data() || model.payloads[proto.raw_data()].home == Payload::Home::Inline;
        if (!mayBeExternal || (wasInline && !evenInline)) {
            return;
        }
        const Tensor tensor = readTensor(model, proto);
        if (staysInline(tensor) || !tensor.remarks().damage.empty()) {
            return;
        }
        const std::uint64_t offset = roundUp(size, alignmentOf(tensor.bytes.size()));
        if (offset > size) {
            file.pieces.push_back(Bytes::fromString(std::string(offset - size, '\0')));
        }
        file.pieces.push_back(tensor.bytes);
        size = offset + tensor.bytes.size();
        model.setData(proto, {});
        ExternalRange{name, offset, tensor.bytes.size()}.assignTo(proto);
    });
    return file;
}

std::string freeDataName(const fs::path& destination) {
    for (int generation = 0; generation < generations; ++generation) {
        std::string name = dataName(destination, generation);
        std::error_code ignored;
        if (!fs::exists(fs::symlink_status(destination.parent_path() / name, ignored))) {
            return name;
        }
    }
    fail("{}: all {} names for its data are taken; export to another name", destination.string(), generations);
}

std::vector<fs::path> supersededData(const fs::path& destination) {
    const fs::path folder = destination.parent_path() / ".";
    std::set<fs::path> stale = dataNamedBy(destination);
    // A file that the old model merely names may be anything.
    std::erase_if(stale, [&](const fs::path& name) {
        return name.has_parent_path() || !name.string().starts_with(destination.stem().string()) ||
               name.extension() == ".onnx";
    });
    for (int generation = 0; generation < generations; ++generation) {
        stale.insert(dataName(destination, generation));
    }
    std::error_code ignored;
    std::erase_if(stale, [&](const fs::path& name) { return !fs::is_regular_file(folder / name, ignored); });

    for (const fs::directory_entry& sibling : fs::directory_iterator(folder, ignored)) {
        const fs::path& path = sibling.path();
        if (!stale.empty() && path.filename() != destination.filename() &&
            lowerCase(path.extension().string()) == ".onnx") {
            for (const fs::path& name : dataNamedBy(path)) {
                stale.erase(name);
            }
        }
    }
    return {stale.begin(), stale.end()};
}

} // namespace ingot::onnx
