#include "core/formats/onnx/code_readers.h"

#include "core/formats/onnx/code_patterns.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/formats/onnx/usage.h"

namespace ingot::onnx {
namespace {

std::optional<CodeReader> asMatMulNBits(const Graph& graph, const Use& use, const Value& codes) {
    static const Pattern pattern{"y = com.microsoft.MatMulNBits(x, codes, scale, zero?, blocks?, bias?) *"};
    const Value* result = use.node->output(0);
    std::optional<Match> found = result ? match(graph, pattern, *result, "codes", codes) : std::nullopt;
    if (!found || use.slot != 1) {
        return std::nullopt;
    }
    const TensorProto& stored = codes.initializer ? *codes.initializer : codes.producer->proto->attribute(0).t();
    return CodeReader{.layer = "MatMul",
                      .node = use.node,
                      .result = result,
                      .isTransposed = stored.doc_string() == outputsFirstMark,
                      .match = std::move(*found)};
}

/// Follows a read for as long as nothing else reads what it gives, and takes the longest pattern on the way.
std::optional<CodeReader> asPattern(const Graph& graph, const Use& use, const Value& codes) {
    constexpr int longest = 9;
    const auto isThisRead = [&](const auto& read) {
        return read.first == "codes" && read.second.node == use.node && read.second.slot == use.slot;
    };
    std::optional<CodeReader> reader;
    const Value* value = use.node->output(0);
    for (int step = 0; step < longest && value; ++step) {
        for (const patterns::Known& known : patterns::known()) {
            std::optional<Match> found = match(graph, known.pattern, *value, "codes", codes);
            if (found && std::ranges::any_of(found->reads, isThisRead)) {
                Node* first = found->reads.lower_bound("codes")->second.node;
                reader = {known.layer, &known.pattern, first, value, false, std::move(*found)};
            }
        }
        value = value->uses.size() == 1 && !value->isOutput ? value->uses.front().node->output(0) : nullptr;
    }
    return reader;
}

/// Returns whether every read of `value`, which is the codes or their transpose, is by a layer.
bool addReaders(const Graph& graph, const Value& value, bool isTransposed, std::vector<CodeReader>& readers) {
    const auto add = [&](const Use& use) {
        if (!isTransposed && transposesMatrix(*use.node)) {
            return addReaders(graph, *use.node->output(0), true, readers);
        }
        const bool isNBits = use.node->op == matMulNBitsOp && !isTransposed;
        std::optional<CodeReader> reader = isNBits ? asMatMulNBits(graph, use, value) : asPattern(graph, use, value);
        if (!reader || (isTransposed && reader->layer != "MatMul" && reader->layer != "Identity")) {
            return false;
        }
        reader->isTransposed = reader->isTransposed || isTransposed;
        if (reader->node == use.node) {
            readers.push_back(std::move(*reader));
        }
        return true;
    };
    return !value.isOutput && !value.isRedefined && !value.uses.empty() && std::ranges::all_of(value.uses, add);
}

} // namespace

std::vector<CodeReader> findCodeReaders(const Graph& graph, const Value& codes) {
    const std::optional<Tensor> tensor = graph.tensorOf(&codes);
    const bool areCodes =
        tensor && codes.sparse == nullptr && (tensor->dtype == DType::I8 || tensor->dtype == DType::U8);
    std::vector<CodeReader> readers;
    return areCodes && addReaders(graph, codes, false, readers) ? std::move(readers) : std::vector<CodeReader>();
}

} // namespace ingot::onnx
