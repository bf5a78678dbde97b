#include "core/targets/comfyui.h"

#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/error.h"
#include "core/targets/linear_layers.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;

const Scheme& scaledFp8() {
    static const Scheme scheme = Scheme::parse("fp8:tensor");
    return scheme;
}

std::string whyKept(const Tensor& tensor) {
    if (std::string reason = linear::whyNotLinear(tensor); !reason.empty()) {
        return reason;
    }
    const linear::LayerName layer(tensor);
    if (layer.pathHas({"first_stage_model.", "vae.", "vae/", "cond_stage_model.", "conditioner.", "text_encoders."})) {
        return "part of a VAE or text encoder inside a checkpoint, which ComfyUI loads as plain floats";
    }
    if (layer.pathHas({"embed", "_emb", "img_in", "txt_in", "time_in", "vector_in", "guidance_in", "final_layer",
                       "time_projection", "patchify", "caption_projection", "adaln_single", "add_embedding"})) {
        return "an input or output layer, whose shape ComfyUI reads to recognise the architecture";
    }
    if (layer.path.ends_with("transformer_blocks.0.attn2.to_k") || layer.path.ends_with("blocks.0.ffn.0") ||
        layer.path.ends_with("head.head")) {
        return "ComfyUI reads its shape to recognise the architecture";
    }
    return whyTooWide(safetensors::comfyUiEncoding(tensor.shape));
}

/// ComfyUI maps these models from diffusers' names to its own, weight by weight, and drops what the map lacks.
bool hasDiffusersNames(const Checkpoint& source) {
    return std::ranges::any_of(source.tensors, [](const Tensor& tensor) {
        return tensor.name.starts_with("single_transformer_blocks.") ||
               (tensor.name.starts_with("down_blocks.") && tensor.name.find(".attentions.") != std::string::npos);
    });
}

class ComfyUiTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "comfyui"; }
    [[nodiscard]] std::string_view title() const override { return "ComfyUI"; }
    [[nodiscard]] const Writer& writer() const override { return safetensorsWriter(); }
    [[nodiscard]] std::vector<Scheme> schemes() const override { return {scaledFp8()}; }
    [[nodiscard]] bool loads(const Quantized& weight) const override {
        return weight.layout.starts_with(safetensors::comfyUiLayout);
    }
    [[nodiscard]] bool loadsOneFile() const override { return true; }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const bool isRenamed = hasDiffusersNames(request.source);
        for (std::size_t i = 0; i < decisions.size(); ++i) {
            Decision& decision = decisions[i];
            if (decision.action != Action::Quantize) {
                continue;
            }
            if (decision.scheme != scaledFp8() && decision.scheme != Scheme::parse("fp8")) {
                fail("for ComfyUI, Ingot writes fp8 with one scale for each tensor, not {}", decision.scheme->name());
            }
            decision.scheme = scaledFp8();
            if (std::string reason = isRenamed ? "it has diffusers' name, and ComfyUI would rename it without its "
                                                 "scale; use the model's single-file release"
                                               : whyKept(request.source.tensors[i]);
                !reason.empty()) {
                decision.keep(std::move(reason));
            }
        }
        linear::settleQuantizedInput(request.source, decisions, safetensors::comfyUiLayout);
    }

    [[nodiscard]] Quantize quantizer(const Request& /*request*/,
                                     std::span<const Decision> /*decisions*/) const override {
        return [](const Tensor& tensor, const Decision& decision, const QuantizeOptions& options) {
            return safetensors::toComfyUi(tensor, linear::floatTypeFor(tensor, decision), options);
        };
    }
};

} // namespace

const Target& comfyUiTarget() {
    static const ComfyUiTarget target;
    return target;
}

} // namespace ingot
