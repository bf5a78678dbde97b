#include "core/model/node_paths.h"

#include "core/io/text.h"

#include <algorithm>
#include <unordered_set>

namespace ingot {
namespace {

/// "onnx::MatMul_787", "val_12", "1043"; a quantizer may have added to it.
bool isOnlyNumbered(std::string_view name) {
    return name.starts_with("onnx::") || name.starts_with("val_") || name.starts_with("_v_") ||
           isNumber(name.substr(0, name.find('_')));
}

bool isLayer(std::string_view op) {
    return op.starts_with("MatMul") || op.starts_with("Conv") || op == "Gemm";
}

/// A layer's weight that was folded into a constant, such as a normalized one, is named after the last node of that.
bool isFoldedWeight(const Tensor& tensor) {
    const std::string_view label = tensor.graphUse().users.front();
    return tensor.name.ends_with("_output_0") && tensor.shape.size() > 1 && isLayer(label.substr(0, label.find(' ')));
}

/// A node's label is its operator and its name: "MatMul /encoder/layer.0/attention/self/query/MatMul".
std::string pathOf(const Tensor& tensor, std::string_view label) {
    const std::string_view op = label.substr(0, label.find(' '));
    std::vector<std::string_view> words = split(label.substr(op.size()), " /");
    std::erase(words, "");
    if (words.size() < 2) {
        return {};
    }
    // A module's further nodes of one kind are numbered, and keep that.
    if (isLayer(op) && !isNumber(split(words.back(), "_").back())) {
        words.back() = tensor.shape.size() > 1 ? "weight" : "bias";
    }
    std::string path;
    for (std::size_t at = 0; at < words.size(); ++at) {
        // torch names a list's members after the list: "layer1/layer1.0".
        if (at + 1 == words.size() || !words[at + 1].starts_with(std::string(words[at]) + ".")) {
            path.append(path.empty() ? "" : ".").append(words[at]);
        }
    }
    return path;
}

} // namespace

std::vector<std::string> nodePathsOf(std::span<const Tensor> tensors) {
    const auto wantsPath = [](const Tensor& tensor) {
        return !tensor.graphUse().users.empty() && (isOnlyNumbered(tensor.name) || isFoldedWeight(tensor));
    };
    if (std::ranges::none_of(tensors, wantsPath)) {
        return {};
    }
    std::unordered_set<std::string_view> taken;
    for (const Tensor& tensor : tensors) {
        taken.insert(tensor.name);
    }
    std::vector<std::string> paths(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const std::string path = wantsPath(tensors[i]) ? pathOf(tensors[i], tensors[i].graphUse().users.front()) : "";
        paths[i] = taken.contains(path) ? path + " (" + tensors[i].name + ")" : path;
        if (!path.empty() && !taken.insert(paths[i]).second) {
            paths[i].clear();
        }
    }
    return paths;
}

} // namespace ingot
