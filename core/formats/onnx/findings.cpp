#include "core/formats/onnx/findings.h"

#include "core/formats/onnx/data_file.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <unordered_map>

namespace ingot::onnx {
namespace {

/// Names that share a fault, so that it is told once.
struct Culprits {
    std::string first;
    std::uint64_t count = 0;

    void add(const std::string& name) { first = count++ == 0 ? name : first; }
    [[nodiscard]] std::string text() const {
        return count == 1 ? first : fmt::format("{} and {} more", first, count - 1);
    }
};

void findDamage(const Contents& contents, std::vector<Finding>& findings) {
    std::vector<std::string_view> causes;
    std::unordered_map<std::string_view, Culprits> damaged;
    for (const Tensor& tensor : contents.tensors) {
        if (const std::string& cause = tensor.notes().damage; !cause.empty()) {
            if (!damaged.contains(cause)) {
                causes.push_back(cause);
            }
            damaged[cause].add(tensor.name);
        }
    }
    for (const std::string_view cause : causes) {
        const Culprits& tensors = damaged[cause];
        findings.push_back(
            {Severity::Error, fmt::format("{} cannot be read: {}.", tensors.text(), cause), tensors.first});
    }
}

/// Such a tensor is not listed, so it cannot be dropped.
void findDamagedFills(const Graph& graph, std::vector<Finding>& findings) {
    for (const Node& node : graph.nodes()) {
        const AttributeProto* fill = node.op == "ConstantOfShape" ? findAttribute(*node.proto, "value") : nullptr;
        const std::string cause = fill && fill->has_t() ? readTensor(graph.model(), fill->t()).notes().damage : "";
        if (!cause.empty()) {
            findings.push_back({.severity = Severity::Error,
                                .message = fmt::format("The value of {} cannot be read: {}.", node.label(), cause),
                                .blocksExport = true});
            return;
        }
    }
}

void findOddTensors(const Contents& contents, std::vector<Finding>& findings) {
    Culprits foreign;
    Culprits unused;
    for (std::size_t id = 0; id < contents.tensors.size(); ++id) {
        const Tensor& tensor = contents.tensors[id];
        const Value* value = contents.values[id];
        if (tensor.dtype == DType::Unknown) {
            foreign.add(tensor.name);
        }
        if (value && value->initializer && value->uses.empty() && !value->isOutput && tensor.notes().pinned.empty()) {
            unused.add(tensor.name);
        }
    }
    if (foreign.count > 0) {
        findings.push_back(
            {Severity::Warning,
             fmt::format(
                 "Ingot does not know the element type of {}: it can copy the data, but not show or convert it.",
                 foreign.text()),
             foreign.first});
    }
    if (unused.count > 0) {
        findings.push_back(
            {Severity::Info, fmt::format("No node reads {}, which can be dropped.", unused.text()), unused.first});
    }
}

void findBrokenNames(const Graph& graph, std::vector<Finding>& findings) {
    Culprits undefined;
    for (const Node& node : graph.nodes()) {
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            if (const std::string& name = node.proto->input(static_cast<int>(slot));
                !node.inputs[slot] && !name.empty()) {
                undefined.add(name);
            }
        }
    }
    Culprits redefined;
    for (const Value& value : graph.values()) {
        if (value.isRedefined && value.scope->find(value.name) == &value) {
            redefined.add(value.name);
        }
    }
    if (undefined.count > 0) {
        findings.push_back({Severity::Error, fmt::format("The graph reads {}, which nothing defines, so no runtime "
                                                         "will load it. Export it again from its source.",
                                                         undefined.text())});
    }
    if (redefined.count > 0) {
        findings.push_back({Severity::Warning, fmt::format("The graph has duplicate definitions of {}, and runtimes "
                                                           "differ on which counts. Export it again from its source.",
                                                           redefined.text())});
    }
}

} // namespace

std::vector<Finding> fileFindings(const InputFile& file, std::uint64_t missingBytes, std::uint64_t trailingBytes) {
    const std::string name = file.path.filename().string();
    std::vector<Finding> findings;
    if (missingBytes > 0) {
        findings.push_back(
            {.severity = Severity::Error,
             .message = fmt::format(
                 "{} is truncated: it is missing at least its last {}, as after a broken download. Fetch it again.",
                 name, countOf(missingBytes, "byte")),
             .blocksExport = true});
    }
    if (trailingBytes > 0) {
        findings.push_back({Severity::Warning, fmt::format("{} has {} after the model. A clean copy drops them.", name,
                                                           countOf(trailingBytes, "trailing byte"))});
    }
    if (file.bytes.size() > protobufLimit) {
        findings.push_back({Severity::Warning, fmt::format("{} is past the 2 GiB that runtimes read as one file. A "
                                                           "clean copy moves its weights to external data.",
                                                           name)});
    }
    return findings;
}

std::vector<Finding> modelFindings(const Contents& contents) {
    std::vector<Finding> findings;
    if (contents.model.proto.opset_import().empty() && contents.model.proto.ir_version() >= 3) {
        findings.push_back(
            {Severity::Error,
             "The model names no opset, so no runtime will load it. Its end may have been cut off: fetch it again."});
    }
    findDamage(contents, findings);
    findDamagedFills(contents.graph, findings);
    findBrokenNames(contents.graph, findings);
    findOddTensors(contents, findings);
    return findings;
}

} // namespace ingot::onnx
