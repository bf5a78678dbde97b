#include "core/formats/onnx/data_file.h"

#include "core/formats/model_file.h"
#include "core/formats/onnx/external_data.h"
#include "core/formats/onnx/skim.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/disk.h"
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

bool isModel(const fs::path& path) {
    return extensionOf(path) == ".onnx";
}

/// The names of the files beside a model that it reads; none, if the file is no model.
std::set<fs::path> dataReadBy(const fs::path& path) {
    std::vector<InputFile> files;
    try {
        files.push_back(openModelFile(path));
        Model model = skim(files.front().bytes).model;
        attachExternalData(model, files);
    } catch (const Error&) {
        return {};
    }
    std::set<fs::path> names;
    for (const InputFile& data : std::span(files).subspan(1)) {
        if (data.path.parent_path() == path.parent_path()) {
            names.insert(data.path.filename());
        }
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
        if (staysInline(tensor) || !tensor.notes().damage.empty()) {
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
        std::string name = dataName(withoutCompression(destination), generation);
        if (std::ranges::none_of(storedForms(destination.parent_path() / name), isTaken)) {
            return name;
        }
    }
    fail("{}: all {} names for its data are taken; export to another name", destination.string(), generations);
}

std::vector<fs::path> supersededData(const fs::path& destination) {
    const fs::path folder = destination.parent_path() / ".";
    const fs::path plain = withoutCompression(destination);
    std::vector<fs::path> others;
    std::set<fs::path> namesakes; // The old model may be anyone's, and name any file: only these may be its own.
    for (const fs::path& name : namesIn(folder)) {
        if (isModel(name) && name != destination.filename()) {
            others.push_back(folder / name);
        } else if (name != destination.filename() && name.string().starts_with(plain.stem().string())) {
            namesakes.insert(name);
        }
    }
    std::set<fs::path> stale;
    if (!namesakes.empty()) {
        std::ranges::set_intersection(namesakes, dataReadBy(folder / destination.filename()),
                                      std::inserter(stale, stale.end()));
    }
    for (int generation = 0; generation < generations; ++generation) {
        const fs::path name = withCompression(dataName(plain, generation), compressionOf(destination));
        if (isRegularFile(folder / name)) {
            stale.insert(name);
        }
    }
    for (auto other = others.begin(); other != others.end() && !stale.empty(); ++other) {
        for (const fs::path& name : dataReadBy(*other)) {
            stale.erase(name);
        }
    }
    return {stale.begin(), stale.end()};
}

} // namespace ingot::onnx
