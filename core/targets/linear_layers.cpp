#include "core/targets/linear_layers.h"

#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot::linear {
namespace {

constexpr std::string_view weightSuffix = ".weight";

bool hasAny(std::string_view text, std::initializer_list<std::string_view> pieces) {
    return std::ranges::any_of(pieces,
                               [&](std::string_view piece) { return text.find(piece) != std::string_view::npos; });
}

} // namespace

LayerName::LayerName(const Tensor& tensor) : path(lowerCase(tensor.name)) {
    if (path.ends_with(weightSuffix)) {
        path.resize(path.size() - weightSuffix.size());
    }
    // A layer in a list goes by the list's name.
    std::string_view rest = path;
    const auto lastWord = [&] { return rest.substr(rest.find_last_of("./") + 1); };
    while (lastWord().size() < rest.size() && isNumber(lastWord())) {
        rest.remove_suffix(lastWord().size() + 1);
    }
    leaf = lastWord();
}

bool LayerName::isInBlock() const {
    return safetensors::isInBlock(path);
}

bool LayerName::leafIs(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, leaf) != 0;
}

bool LayerName::leafHas(std::initializer_list<std::string_view> pieces) const {
    return hasAny(leaf, pieces);
}

bool LayerName::pathHas(std::initializer_list<std::string_view> pieces) const {
    return hasAny(path, pieces);
}

std::string whyNotLinear(const Tensor& tensor) {
    const LayerName layer(tensor);
    if (layer.leafIs({"bias"}) || layer.leaf.ends_with("_bias")) {
        return "a bias";
    }
    if (layer.leafHas({"norm"}) || layer.leafIs({"ln", "ln_1", "ln_2", "ln_f", "gamma", "beta"})) {
        return "a norm";
    }
    if (tensor.shape.size() != 2) {
        return tensor.shape.size() > 2 ? "not a matrix: a convolution, or several layers in one" : "not a matrix";
    }
    if (tensor.count() == 0) {
        return "empty";
    }
    if (!tensor.name.ends_with(weightSuffix)) {
        return "not the weight of a Linear layer";
    }
    if (layer.leafHas({"emb", "codebook", "token", "position", "rel_pos", "queries", "query_feat"}) ||
        layer.leafIs({"wte", "wpe", "vte", "shared"})) {
        return "an embedding";
    }
    const bool isHead =
        layer.pathHas({"lm_head", "cls.predictions", "classifier", "pooler", "mlm_head"}) ||
        (!layer.isInBlock() && (layer.leafHas({"head"}) || layer.leafIs({"output", "output_layer", "proj_out", "score",
                                                                         "decoder", "vocab_projector", "qa_outputs",
                                                                         "output_projection", "seq_relationship"})));
    if (isHead) {
        return "an output head, which may be tied to the embedding";
    }
    if (layer.leafIs({"gate", "shared_expert_gate", "wg"}) || layer.pathHas({"router"})) {
        return "a router";
    }
    if (layer.pathHas({"lora_a", "lora_b", "lora_up", "lora_down"})) {
        return "part of a LoRA, which runtimes load as plain floats";
    }
    return "";
}

DType floatTypeFor(const Tensor& tensor, const Decision& decision) {
    for (const DType type : {decision.cast.value_or(DType::Unknown), tensor.valueType()}) {
        if (info(type).isFloat() && info(type).bits >= 16) {
            return type == DType::F64 ? DType::F32 : type;
        }
    }
    return DType::BF16;
}

void settleQuantizedInput(const Checkpoint& source, std::span<Decision> decisions, std::string_view layout) {
    const bool quantizesAny = std::ranges::count(decisions, Decision::Action::Quantize, &Decision::action) != 0;
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        const Quantized* stored = source.tensors[i].quantized.get();
        Decision& decision = decisions[i];
        if (!stored || !decision.scheme) {
            continue;
        }
        if (decision.action == Decision::Action::Quantize && stored->layout == layout &&
            stored->scheme == decision.scheme->name()) {
            decision.action = Decision::Action::Copy;
            decision.kept = "already " + stored->scheme;
        } else if (decision.action == Decision::Action::Copy && stored->layout != layout && quantizesAny) {
            decision.action = Decision::Action::Cast;
            decision.cast = stored->floatType;
            decision.note = fmt::format("stored plain, since {} cannot stay beside {}", stored->layout, layout);
        }
    }
}

} // namespace ingot::linear
