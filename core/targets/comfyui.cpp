#include "core/targets/comfyui.h"

#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/error.h"
#include "core/targets/linear_layers.h"
#include "core/targets/precision.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;
using family::UnscaledKind;

const Scheme& scaledFp8() {
    static const Scheme scheme = Scheme::parse("fp8:tensor");
    return scheme;
}

std::string whyNoScales(const UnscaledKind& kind) {
    return fmt::format(
        fmt::runtime(kind.isRenamed ? "{} under diffusers' names, which ComfyUI renames without their scales; {}"
                                    : "{}, whose loader in ComfyUI ignores scales; {}"),
        kind.what, kind.bearsFp8 ? "cast it to fp8 instead (--cast fp8)" : "cast it to f16 instead (--cast f16)");
}

std::string whyKept(const Tensor& tensor) {
    if (std::string reason = linear::whyNotLinear(tensor); !reason.empty()) {
        return reason;
    }
    const family::TensorName name(tensor.name);
    if (name.matches(family::builtInVae) || name.matches(family::builtInTextEncoder)) {
        return "part of a VAE or text encoder inside a checkpoint, which ComfyUI loads as plain floats";
    }
    if (name.matches(family::denoiserEnds)) {
        return "an input or output layer, whose shape ComfyUI reads to recognise the architecture";
    }
    if (name.matches(family::denoiserMarkers)) {
        return "ComfyUI reads its shape to recognise the architecture";
    }
    return whyTooWide(safetensors::comfyUiEncoding(tensor.shape));
}

/// Throws, with the way that works for the largest of a pipeline's components.
void refusePipeline(const Checkpoint& source) {
    std::map<std::string_view, std::uint64_t> sizes;
    for (const Tensor& tensor : source.tensors) {
        const std::string_view prefix = source.componentOf(tensor).prefix;
        sizes[prefix] += prefix.starts_with("text_encoder") ? 0 : tensor.storedSize();
    }
    const std::string_view denoiser =
        std::ranges::max_element(sizes, {}, [](const auto& row) { return row.second; })->first;
    std::vector<Tensor> tensors;
    for (const Tensor& tensor : source.tensors) {
        if (source.componentOf(tensor).prefix == denoiser) {
            tensors.push_back({.name = tensor.name.substr(denoiser.size()), .shape = tensor.shape});
        }
    }
    fail("{} is a whole pipeline, and ComfyUI loads each part from a file of its own. Open {} and export that to one "
         ".safetensors file, with {}",
         source.path.string(), (source.path / denoiser).string(),
         family::unscaledKindOf(tensors) ? "a cast to fp8 (--cast fp8)" : "the scheme fp8 (--quantize fp8)");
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
        const Checkpoint& source = request.source;
        if (source.folder->components.size() > 1) {
            refusePipeline(source);
        }
        keepPreciseTensors(source, decisions);
        const std::optional<UnscaledKind> unscaled = family::unscaledKindOf(source.tensors);
        for (const Tensor& tensor : source.tensors) {
            Decision& decision = decisions[tensor.id];
            if (decision.action == Action::Quantize) {
                if (decision.scheme != scaledFp8() && decision.scheme != Scheme::parse("fp8")) {
                    fail("for ComfyUI, Ingot writes fp8 with one scale for each tensor, not {}",
                         decision.scheme->name());
                }
                decision.scheme = scaledFp8();
                if (std::string reason = unscaled ? whyNoScales(*unscaled) : whyKept(tensor); !reason.empty()) {
                    decision.keep(std::move(reason));
                }
            }
            if (linear::isCastToFp8(decision) &&
                ((unscaled && !unscaled->bearsFp8) || family::TensorName(tensor.name).matches(family::builtInVae))) {
                decision.keep(
                    fmt::format("part of {}, which fp8 would ruin; f16 works", unscaled ? unscaled->what : "a VAE"));
            }
        }
        linear::settleQuantizedInput(source, decisions, safetensors::comfyUiLayout);
    }

    [[nodiscard]] Quantize quantizer(const Request& /*request*/,
                                     std::span<const Decision> /*decisions*/) const override {
        return [](const Tensor& tensor, const Decision& decision, const QuantizeOptions& options) {
            return safetensors::toComfyUi(tensor, linear::floatTypeFor(tensor, decision), options);
        };
    }

    void finish(const Request& /*request*/, std::span<const Decision> decisions, Checkpoint& result) const override {
        linear::noteWideLeftovers(decisions, result);
    }
};

} // namespace

const Target& comfyUiTarget() {
    static const ComfyUiTarget target;
    return target;
}

} // namespace ingot
