#include "core/targets/comfyui.h"

#include "core/formats/gguf/gguf_format.h"
#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/error.h"
#include "core/passes/rename_layers.h"
#include "core/passes/to_comfyui.h"
#include "core/targets/linear_layers.h"
#include "core/targets/precision.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;
using family::ImageModel;
using family::Takes;

constexpr std::string_view fastOption = "fast";

/// Most bits first, each with its advice.
constexpr auto formats = std::to_array<std::array<std::string_view, 2>>({
    {"mxfp8",
     "mxfp8 needs ComfyUI 0.18 or newer, and runs on any card. Fast (--fast) lets an RTX 50 card compute in it."},
    {"int8",
     "int8 needs ComfyUI 0.27 or newer, and runs on any card. Fast (--fast) lets an RTX 20 or newer compute in it."},
    {"fp8:tensor", "fp8 needs nothing but ComfyUI, and runs on any card. It saves memory, and no time."},
    {"nvfp4",
     "nvfp4 needs ComfyUI 0.8 or newer, and runs on any card. Fast (--fast) lets an RTX 50 card compute in it."},
});

/// Null if ComfyUI has none. "fp8" means the only fp8 that it has.
const std::array<std::string_view, 2>* formatOf(const Scheme& scheme) {
    const std::string name = scheme.name() == "fp8" ? "fp8:tensor" : scheme.name();
    const auto* format = std::ranges::find(formats, name, [](const auto& row) { return row[0]; });
    return format == formats.end() ? nullptr : format;
}

/// Holds the decisions for one file to the rules.
class Reviewer {
public:
    explicit Reviewer(const Checkpoint& source)
        : hasBlocks_(std::ranges::any_of(source.tensors, family::isInBlock, &Tensor::name)) {
        const std::vector<family::ImagePart> parts = family::imagePartsOf(source);
        model_ = parts.empty() ? nullptr : parts.front().model;
    }

    void review(const Tensor& tensor, Decision& decision) const {
        if (decision.action == Action::Quantize) {
            chooseFormat(decision);
            if (std::string reason = whyKept(tensor, *decision.scheme); !reason.empty()) {
                decision.keep(std::move(reason));
            }
        }
        if (!linear::isCastToFp8(decision)) {
            return;
        }
        if (takes() == Takes::Floats || family::TensorName(tensor.name).matches(family::builtInVae)) {
            decision.keep(fmt::format("part of a {}, which fp8 would ruin; f16 works",
                                      takes() == Takes::Floats ? model_->title : "VAE"));
        } else if (tensor.shape.size() < 2) {
            decision.keep(linear::whyNotLinear(tensor));
        }
    }

private:
    [[nodiscard]] Takes takes() const { return model_ ? model_->takes : Takes::Scales; }

    static void chooseFormat(Decision& decision) {
        const auto* format = formatOf(*decision.scheme);
        if (!format) {
            fail("for ComfyUI, Ingot writes fp8, int8, mxfp8, nvfp4 and GGUF's types, not {}", decision.scheme->name());
        }
        decision.scheme = Scheme::parse((*format)[0]);
        if (decision.fit == Fit::Tuned && decision.scheme->granularity != Granularity::Tensor) {
            fail("ComfyUI's {} cannot be tuned; leave out --fit tuned", decision.scheme->name());
        }
        if (info(decision.scheme->element()).isInteger()) {
            decision.fit = decision.fit.value_or(Fit::Search);
        }
    }

    [[nodiscard]] std::string whyKept(const Tensor& tensor, const Scheme& scheme) const {
        if (takes() != Takes::Scales) {
            return fmt::format("a {} model, whose loader in ComfyUI ignores scales; cast it to {} instead (--cast {})",
                               model_->title, plainType(), plainType());
        }
        if (std::string reason = linear::whyNotLinear(tensor); !reason.empty()) {
            return reason;
        }
        const family::TensorName name(tensor.name);
        if (name.matches(family::builtInVae) || name.matches(family::builtInTextEncoder)) {
            return "part of a VAE or text encoder inside a checkpoint, which ComfyUI loads as plain floats";
        }
        if (std::string reason = comfyui::whyAnEnd(name, model_); !reason.empty()) {
            return reason;
        }
        // Packing halves a stored row, and an unknown model may be recognised by any layer outside its blocks.
        const bool isPacked = info(scheme.element()).bits < 8;
        if (name.matches(family::denoiserMarkers) || (isPacked && hasBlocks_ && !family::isInBlock(tensor.name))) {
            return "ComfyUI reads its shape to recognise the architecture";
        }
        return safetensors::whyNotComfyUi(tensor.shape, scheme);
    }

    [[nodiscard]] std::string_view plainType() const { return takes() == Takes::PlainFp8 ? "fp8" : "f16"; }

    const ImageModel* model_;
    bool hasBlocks_;
};

class ComfyUiTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "comfyui"; }
    [[nodiscard]] std::string_view title() const override { return "ComfyUI"; }
    [[nodiscard]] const Writer& writer() const override { return safetensorsWriter(); }
    [[nodiscard]] bool takes(const Checkpoint& source) const override {
        return source.folder != nullptr ||
               (source.format == ggufReader().name && !family::imagePartsOf(source).empty());
    }
    [[nodiscard]] bool loads(const Quantized& weight) const override {
        return weight.layout.starts_with(safetensors::comfyUiLayout);
    }
    [[nodiscard]] bool loadsOneFile() const override { return true; }

    [[nodiscard]] std::span<const TargetOption> options() const override {
        static const std::array options{
            comfyui::partOptionWith(partChoices),
            TargetOption{
                .name = fastOption,
                .title = "Fast",
                .help = "Let a card that can multiply in the weights' format do so, which rounds each layer's "
                        "inputs too",
                .suits = [](std::optional<DType> /*cast*/,
                            const std::optional<Scheme>& scheme) { return scheme && scheme->family->name != "fp8"; },
                .needs = "int8, mxfp8 or nvfp4 for ComfyUI"}};
        return options;
    }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        std::vector<Scheme> schemes;
        std::ranges::transform(formats, std::back_inserter(schemes),
                               [](const auto& format) { return Scheme::parse(format[0]); });
        return schemes;
    }

    /// int8 has less error than the 8-bit floats, in no more room.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override { return parseSchemes({"int8", "nvfp4"}); }

    [[nodiscard]] std::string_view adviceOn(const Scheme& scheme) const override {
        const auto* format = formatOf(scheme);
        return format ? (*format)[1] : "";
    }

    [[nodiscard]] CheckpointPtr adapt(CheckpointPtr source, const Options& options) const override {
        return toComfyUi(source, comfyui::partIn(options));
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const Checkpoint& source = request.source;
        comfyui::requireKnownNames(source, decisions);
        keepPreciseTensors(source, decisions);
        const Reviewer reviewer(source);
        for (const Tensor& tensor : source.tensors) {
            reviewer.review(tensor, decisions[tensor.id]);
        }
        linear::settleQuantizedInput(source, decisions, safetensors::comfyUiLayout);
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> /*decisions*/) const override {
        return [isFast = request.options.contains(fastOption)](const Tensor& tensor, const Decision& decision,
                                                               const QuantizeOptions& options) {
            return safetensors::toComfyUi(tensor, linear::floatTypeFor(tensor, decision), options, isFast);
        };
    }

    void finish(const Request& /*request*/, std::span<const Decision> decisions, Checkpoint& result) const override {
        comfyui::noteAdvice(*this, decisions, result);
        linear::noteWideLeftovers(decisions, result);
    }
};

} // namespace

const Target& comfyUiTarget() {
    static const ComfyUiTarget target;
    return target;
}

namespace comfyui {

TargetOption partOptionWith(Metadata (*choices)(const Checkpoint&)) {
    return {.name = partOption,
            .title = "Part",
            .help = "Which model of a pipeline or an all-in-one checkpoint to export: denoiser, vae, or a text encoder",
            .needs = "an export for ComfyUI",
            .choices = choices};
}

std::string_view partIn(const Options& options) {
    const auto part = options.find(partOption);
    return part == options.end() ? std::string_view() : part->second;
}

void requireKnownNames(const Checkpoint& model, std::span<const Decision> decisions) {
    for (const Tensor& tensor : model.tensors) {
        if (tensor.notes().pinned == hasNoOtherName && decisions[tensor.id].action != Action::Drop) {
            fail("{}: {} is {}. Use the makers' single file or, if the model works without the tensor, drop it",
                 model.path.string(), tensor.name, hasNoOtherName);
        }
    }
}

std::string whyAnEnd(const family::TensorName& name, const ImageModel* model) {
    const bool isEnd =
        name.matches(family::denoiserEnds) || (model != nullptr && name.matches({.pathHas = model->ends}));
    return isEnd ? "an input or output layer, which is small and needs its precision" : "";
}

void noteAdvice(const Target& target, std::span<const Decision> decisions, Checkpoint& result) {
    for (const Decision& decision : decisions) {
        const std::string_view advice = decision.action == Action::Quantize ? target.adviceOn(*decision.scheme) : "";
        if (!advice.empty() && std::ranges::count(result.notices, advice) == 0) {
            result.notices.emplace_back(advice);
        }
    }
}

} // namespace comfyui
} // namespace ingot
