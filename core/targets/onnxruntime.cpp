#include "core/targets/onnxruntime.h"

#include "core/formats/onnx/contents.h"
#include "core/formats/onnx/layer_census.h"
#include "core/formats/onnx/onnx_format.h"
#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/precision.h"
#include "core/formats/onnx/rewrite.h"
#include "core/formats/onnx/sensitivity.h"
#include "core/formats/onnx/steering.h"
#include "core/formats/onnx/value_types.h"
#include "core/io/error.h"
#include "core/targets/onnxruntime_forms.h"
#include "core/targets/onnxruntime_running.h"

#include <bit>
#include <utility>

namespace ingot {
namespace onnx {
namespace {

using Action = Decision::Action;

constexpr std::int64_t oldestOpset = 7;
constexpr std::string_view smallConvolution = "a small convolution, whose errors the layers after it magnify";

constexpr std::string_view computeOption = "compute";

bool suitsIntegers(std::optional<DType> cast, const std::optional<Scheme>& scheme) {
    return cast != DType::F16 && scheme && scheme->element() == DType::I8 &&
           scheme->granularity == Granularity::Channel;
}

/// A cast to f16 anywhere makes the option mean f16.
Compute computeOf(const Request& request, std::span<const Decision> decisions) {
    if (!request.options.contains(computeOption)) {
        return Compute::AsBefore;
    }
    const auto suits = [](const Decision& decision) { return suitsIntegers(decision.cast, decision.scheme); };
    return std::ranges::count(decisions, DType::F16, &Decision::cast) == 0 && std::ranges::any_of(decisions, suits)
               ? Compute::Integers
               : Compute::Half;
}

Candidate candidateOf(const Checkpoint& source, std::size_t index, Compute compute, std::uint64_t fixedTokens) {
    const Tensor& tensor = source.tensors[index];
    const Contents& contents = Contents::of(source);
    return {contents.graph, tensor, usageOf(contents.graph, *contents.values.at(tensor.id), tensor), compute,
            fixedTokens};
}

void requireSupported(const Scheme& scheme) {
    if (scheme.element() == DType::F4E2M1) {
        fail("onnxruntime has no 4-bit floats, so it cannot run {}; use int4", scheme.name());
    }
    if (scheme.granularity == Granularity::Block) {
        fail("ONNX has no scales for square blocks, so it cannot hold {}; use fp8", scheme.name());
    }
    const bool needsGroups = scheme.granularity == Granularity::Group || scheme.element() == DType::I4;
    if (needsGroups && (!std::has_single_bit(scheme.size) || scheme.size < 16 || scheme.size > 256)) {
        fail("onnxruntime takes groups of 16, 32, 64, 128 or 256, so it cannot run {}", scheme.name());
    }
}

class Review {
public:
    Review(const Request& request, Compute compute)
        : request_(request), contents_(Contents::of(request.source)), steered_(findSteering(contents_.graph)),
          sensitivity_(contents_.graph), compute_(compute), census_(contents_) {
        if (compute == Compute::Half) {
            halfNodes_ = findHalfNodes(contents_.graph, inferTypes(contents_.graph), Weights::ToBeCast);
        }
    }

    void judge(std::size_t index, Decision& decision) {
        const Tensor& tensor = request_.source.tensors[index];
        const Value& value = *contents_.values.at(tensor.id);
        if (decision.action == Action::Quantize) {
            judgeQuantization(candidateOf(request_.source, index, compute_, census_.fixedTokens), value, decision);
        }
        if (decision.action == Action::Cast) {
            if (std::string reason = whyNotCast(tensor, value, *decision.cast); !reason.empty()) {
                decision.keep(std::move(reason));
            }
        }
        if (decision.action == Action::Copy) {
            return;
        }
        const bool quantizes = decision.action == Action::Quantize;
        if (!quantizes || decision.scheme->granularity != Granularity::Group) {
            newest_ = std::max(newest_, quantizes ? decision.scheme->element() : *decision.cast,
                               [](DType a, DType b) { return opsetToCast(a) < opsetToCast(b); });
        }
        if (value.isInput && contents_.model.proto.ir_version() >= 4 && decision.note.empty()) {
            decision.note = quantizes || decision.cast == DType::F16
                                ? "it can no longer be fed as an input"
                                : "it is also an optional input, whose type changes with it";
        }
        converts_ = true;
    }

    /// Throws Error unless the model's opset has the types that were decided on, or can be raised to have them.
    void requireOpset() const {
        const std::int64_t opset = contents_.graph.opset();
        const std::string path = request_.source.path.string();
        if (opset < oldestOpset && (converts_ || compute_ == Compute::Half)) {
            fail("{}: is at opset {}, and conversions need {} or later, where operators broadcast by themselves; "
                 "export it again at a later one",
                 path, opset, oldestOpset);
        }
        if (const std::int64_t needed = opsetToCast(newest_); converts_ && needed > opset) {
            requireRewritable(contents_.graph);
            try {
                Model trial = contents_.model;
                raiseOpset(trial, needed);
            } catch (const Error& error) {
                fail("{}: {} needs opset {}, and the model cannot be raised from {}: {}; f16 and int8 need no newer "
                     "opset",
                     path, nameOf(newest_), needed, opset, error.what());
            }
        }
    }

private:
    /// Why a tensor is left alone, whatever the conversion; empty if it is not.
    [[nodiscard]] std::string whyLeftAlone(const Tensor& tensor, const Value& value, bool needsNoCast) const {
        if (const Node* node = steered_[value.id]) {
            return fmt::format("it steers a shape or an index, at {}", node->label());
        }
        if (std::string reason = sensitivity_.whyExact(value); !reason.empty() && info(tensor.valueType()).isFloat()) {
            return reason;
        }
        return tensor.count() < smallTensor && !needsNoCast ? "too small to gain from it" : "";
    }

    [[nodiscard]] std::string whyNotCast(const Tensor& tensor, const Value& value, DType to) const {
        if (tensor.quantized || (to == commonCast(value) && info(tensor.dtype).isFloat())) {
            return {}; // It goes back to the type that its readers take.
        }
        const auto readsHalf = [&](const Use& use) {
            return halfNodes_[use.node->id] && operatorOf(*use.node).computesWith(use.slot);
        };
        const bool isHalfOperand =
            !halfNodes_.empty() && to == DType::F16 && !value.isOutput && std::ranges::all_of(value.uses, readsHalf);
        std::string reason = whyLeftAlone(tensor, value, isHalfOperand);
        if (reason.empty() && info(to).bits <= 8 && census_.isSmallConvolution[tensor.id]) {
            return std::string(smallConvolution);
        }
        const auto normalizes = [](const Use& use) { return use.node->op == "BatchNormalization"; };
        if (reason.empty() && info(to).bits <= 8 && std::ranges::any_of(value.uses, normalizes)) {
            return "a batch norm, which 8 bits are too few for";
        }
        return reason;
    }

    void judgeQuantization(const Candidate& weight, const Value& value, Decision& decision) const {
        decision.scheme->isSizeFree = false; // MatMulNBits pads its last group, so the default size always fits.
        requireSupported(*decision.scheme);
        std::string reason = whyLeftAlone(weight.tensor, value, false);
        if (reason.empty() && census_.isSmallConvolution[weight.tensor.id]) {
            reason = smallConvolution;
        }
        if (reason.empty()) {
            settleScheme(weight, decision);
            reason = weight.whyNot(*decision.scheme);
        }
        if (!reason.empty()) {
            decision.keep(std::move(reason));
        }
    }

    /// Gives a weight int8 by channel where what was asked for does not suit it.
    void settleScheme(const Candidate& weight, Decision& decision) const {
        const Scheme asked = *decision.scheme;
        const auto replace = [&](bool asymmetric, std::string_view reason) {
            if (const Scheme other = Scheme::parse(asymmetric ? "int8:asym" : "int8"); weight.whyNot(other).empty()) {
                decision.note = fmt::format("{} in place of {}: {}", other.name(), asked.name(), reason);
                decision.scheme = other;
            }
        };
        if (const std::string reason = asked.granularity == Granularity::Group ? weight.whyNot(asked) : "";
            !reason.empty()) {
            replace(asked.asymmetric, reason);
        } else if (asked.element() == DType::I4 && weight.usage.isLookedUp && !decision.isNamed &&
                   census_.hasMatrixLayers) {
            replace(false, "an embedding loses much in 4 bits, and takes them only if it is named or selected");
        } else if (asked.granularity == Granularity::Group && asked.element() == DType::I8) {
            decision.note = fmt::format("needs onnxruntime {} or later", firstWithByteGroups);
        }
        if (decision.scheme->asymmetric && weight.roundsActivations(*decision.scheme)) {
            replace(false, "with zero points, the products could saturate on CPUs without VNNI");
        }
    }

    const Request& request_;
    const Contents& contents_;
    std::vector<const Node*> steered_;
    Sensitivity sensitivity_;
    Compute compute_;
    LayerCensus census_;
    std::vector<bool> halfNodes_; ///< Empty unless the graph is to compute in f16.
    DType newest_ = DType::F32;   ///< Of the types decided on, the one that came to ONNX last.
    bool converts_ = false;
};

class OnnxruntimeTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "onnxruntime"; }
    [[nodiscard]] std::string_view title() const override { return "ONNX Runtime"; }
    [[nodiscard]] const Writer& writer() const override { return onnxWriter(); }
    [[nodiscard]] bool takes(const Checkpoint& source) const override { return source.format == onnxReader().name; }

    [[nodiscard]] std::span<const TargetOption> options() const override {
        static constexpr std::array options{TargetOption{
            .name = computeOption,
            .title = "Compute in f16",
            .help = "With int8, the activations are rounded to 8 bits too, which is fastest. With a cast to "
                    "f16, the graph computes in f16",
            .suits =
                [](std::optional<DType> cast, const std::optional<Scheme>& scheme) {
                    return cast == DType::F16 || suitsIntegers(cast, scheme);
                },
            .needs = "an ONNX model, and int8 or a cast to f16"}};
        return options;
    }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        return parseSchemes({"int8", "fp8", "int4:g32:asym", "int4:g32", "int4:g128:asym", "int4:g128"});
    }

    /// Without fp8, which is no smaller than int8 and may need a newer opset.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes({"int8", "int4:g32:asym", "int4:g128:asym", "int4:g128"});
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        Review review(request, computeOf(request, decisions));
        for (std::size_t index = 0; index < decisions.size(); ++index) {
            if (decisions[index].action == Action::Cast || decisions[index].action == Action::Quantize) {
                review.judge(index, decisions[index]);
            }
        }
        review.requireOpset();
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> decisions) const override {
        const Compute compute = computeOf(request, decisions);
        const std::uint64_t tokens = LayerCensus(Contents::of(request.source)).fixedTokens;
        return [&request, compute, tokens](const Tensor& tensor, const Decision& decision, QuantizeOptions options) {
            // With signed scales in both, the search gave worse outputs on most of the models measured.
            options.fit = decision.fit.value_or(Fit::MinMax);
            return candidateOf(request.source, tensor.id, compute, tokens).quantized(std::move(options));
        };
    }

    void finish(const Request& request, std::span<const Decision> decisions, Checkpoint& result) const override {
        if (computeOf(request, decisions) == Compute::Half) {
            result.formatData = std::make_shared<InHalf>(result.formatData);
        }
        std::ranges::move(runningNoticesOf(result), std::back_inserter(result.notices));
    }

    [[nodiscard]] std::uint64_t loadedSize(const Checkpoint& result, const Options& /*options*/) const override {
        return loadedSizeOf(result);
    }
};

} // namespace
} // namespace onnx

const Target& onnxruntimeTarget() {
    static const onnx::OnnxruntimeTarget target;
    return target;
}

} // namespace ingot
