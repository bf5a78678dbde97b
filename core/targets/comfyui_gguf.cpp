#include "core/formats/gguf/container.h"
#include "core/formats/gguf/gguf_format.h"
#include "core/io/error.h"
#include "core/model/block_matrix.h"
#include "core/model/typed_value.h"
#include "core/passes/to_comfyui.h"
#include "core/quant/quantize_blocks.h"
#include "core/targets/comfyui.h"
#include "core/targets/ggml_types.h"
#include "core/targets/linear_layers.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;
using family::ImageModel;
using family::Role;

constexpr std::string_view runtime = "ComfyUI-GGUF";
/// A convolution is stored in rows of this many, with its own shape in the metadata.
constexpr std::uint64_t flatRow = 256;

/// What a mix gives three kinds of layer in place of its base type.
struct Upgrades {
    std::string_view mix;
    std::string_view values;
    std::string_view fusedAttention;
    std::string_view feedForward;
    std::uint32_t earlyLayers = 0; ///< In this many, the values are q5_k.
};

constexpr auto upgrades = std::to_array<Upgrades>({
    {"q2_k", "q3_k", "q2_k", "q2_k"},
    {"q3_k_m", "q4_k", "q4_k", "q4_k", 2},
    {"q3_k_l", "q5_k", "q4_k", "q5_k"},
    {"q4_0", "q4_0", "q4_0", "q4_1"},
    {"q4_k_s", "q4_k", "q4_k", "q5_k", 4},
    {"q4_k_m", "q6_k", "q5_k", "q6_k"},
    {"q5_0", "q5_0", "q5_0", "q5_1"},
    {"q5_k_m", "q6_k", "q6_k", "q6_k"},
});

std::string_view typeIn(const Mix& mix, const Tensor& tensor, const family::TensorName& name) {
    const auto* row = std::ranges::find(upgrades, mix.name, &Upgrades::mix);
    if (row == upgrades.end()) {
        return mix.base;
    }
    if (name.matches(family::attentionValues)) {
        const std::optional<family::Number> layer = family::layerOf(tensor.name);
        return layer && layer->value < row->earlyLayers ? "q5_k" : row->values;
    }
    if (name.matches(family::fusedAttention)) {
        return row->fusedAttention;
    }
    return name.matches(family::feedForwardOutput) ? row->feedForward : mix.base;
}

/// diffusers cannot load a convolution in blocks, so only a model that would hardly shrink otherwise gets them unasked.
bool getsFlattened(const Tensor& tensor, const ImageModel& model, const Decision& decision) {
    return tensor.shape.size() == 4 && tensor.count() % flatRow == 0 &&
           (model.isMostlyConvolutions || decision.isNamed);
}

void chooseType(const Tensor& tensor, const ImageModel& model, Decision& decision) {
    const Mix& mix = ggml::takeMix(decision, runtime);
    if (!mix.isOffered || decision.fit == Fit::Tuned) {
        fail("for {}, Ingot does not write {}; use a mix such as q4_k_m or q8_0", runtime,
             decision.fit == Fit::Tuned ? "tuned weights" : mix.base);
    }
    const family::TensorName name(tensor.name);
    const Role role = family::roleOf(tensor);
    const bool isExact = ggml::asksForBase(decision, mix);
    if (model.stage == family::Stage::TextEncoder && (role == Role::Embedding || role == Role::Head)) {
        ggml::giveType(tensor, tensor.shape.back(), isExact || mix.base == "q8_0" ? mix.base : "q6_k", decision);
        return;
    }
    const bool isFlattened = getsFlattened(tensor, model, decision);
    std::string reason = isFlattened ? "" : linear::whyNotLinear(tensor);
    reason = reason.empty() ? comfyui::whyAnEnd(name, &model) : reason;
    if (reason.empty()) {
        ggml::giveType(tensor, isFlattened ? flatRow : tensor.shape.back(),
                       isExact ? mix.base : typeIn(mix, tensor, name), decision);
    } else if (blocksOf(tensor) != nullptr && !decision.cast) {
        decision.keep(std::move(reason));
    } else {
        ggml::keepAsHalf(tensor, decision, std::move(reason));
    }
}

void reviewTensor(const Tensor& tensor, const ImageModel& model, Decision& decision) {
    if (decision.action == Action::Drop) {
        return;
    }
    if (tensor.notes().foreignLayout) {
        fail("{} is {}, so it cannot go into a GGUF; start from the model's plain weights", tensor.name,
             tensor.notes().pinned);
    }
    ggml::requireRunnableCast(decision, runtime);
    if (decision.action != Action::Copy && staysPlainInGguf(tensor, model) &&
        (decision.action != Action::Cast || decision.cast != DType::F32)) {
        decision = {.kept = fmt::format("{} needs it as plain floats", runtime)};
    } else if (decision.action == Action::Quantize) {
        chooseType(tensor, model, decision);
    }
}

class ComfyUiGgufTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "comfyui-gguf"; }
    [[nodiscard]] std::string_view title() const override { return runtime; }
    [[nodiscard]] const Writer& writer() const override { return ggufWriter(); }
    [[nodiscard]] bool takes(const Checkpoint& source) const override {
        return (source.folder != nullptr || source.format == ggufReader().name) &&
               !family::imagePartsOf(source).empty();
    }
    [[nodiscard]] bool loadsOneFile() const override { return true; }

    [[nodiscard]] std::span<const TargetOption> options() const override {
        static const std::array options{comfyui::partOptionWith(ggufPartChoices)};
        return options;
    }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        return parseSchemes({"q8_0", "q6_k", "q5_1", "q5_k_m", "q5_k_s", "q5_0", "q4_1", "q4_k_m", "q4_k_s", "q4_0",
                             "q3_k_l", "q3_k_m", "q3_k_s", "q2_k"});
    }

    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes({"q8_0:pure", "q6_k:pure", "q5_k:pure", "q4_k:pure", "q3_k:pure", "q2_k:pure"});
    }

    [[nodiscard]] std::string_view adviceOn(const Scheme& /*scheme*/) const override {
        return "GGUF needs the ComfyUI-GGUF extension, and runs on any card. It saves memory, and costs some time.";
    }

    [[nodiscard]] CheckpointPtr adapt(CheckpointPtr source, const Options& options) const override {
        return toComfyUiGguf(source, comfyui::partIn(options));
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const Checkpoint& source = request.source;
        comfyui::requireKnownNames(source, decisions);
        const std::vector<family::ImagePart> parts = family::imagePartsOf(source);
        if (parts.empty() || parts.front().model == nullptr) {
            fail("{}: lacks the layers that ComfyUI recognises a model by", source.path.string());
        }
        for (const Tensor& tensor : source.tensors) {
            reviewTensor(tensor, *parts.front().model, decisions[tensor.id]);
            if (source.folder) {
                ggml::makeRunnable(tensor, decisions[tensor.id], runtime);
            }
        }
    }

    [[nodiscard]] Quantize quantizer(const Request& /*request*/,
                                     std::span<const Decision> /*decisions*/) const override {
        return [](const Tensor& tensor, const Decision& /*decision*/, const QuantizeOptions& options) {
            Tensor rows = tensor;
            rows.shape = tensor.shape.size() == 2 ? tensor.shape : Shape{tensor.count() / flatRow, flatRow};
            Tensor result = quantizeToBlocks(rows, *blocks::findCodec(options.scheme.family->name), options);
            result.shape = tensor.shape;
            return result;
        };
    }

    void finish(const Request& request, std::span<const Decision> decisions, Checkpoint& result) const override {
        for (const Tensor& tensor : result.tensors) {
            if (const BlockMatrix* blocks = blocksOf(tensor); blocks != nullptr && tensor.shape.size() != 2) {
                const std::vector<std::int32_t> shape(tensor.shape.begin(), tensor.shape.end());
                setTyped(result, std::string(gguf::originalShapeKey) + tensor.name,
                         TypedValue::ofNumbers<std::int32_t>(DType::I32, shape));
            }
        }
        comfyui::noteAdvice(*this, decisions, result);
        ggml::finish(request.source, decisions, result);
    }
};

} // namespace

const Target& comfyUiGgufTarget() {
    static const ComfyUiGgufTarget target;
    return target;
}

} // namespace ingot
