#include "core/targets/onnxruntime.h"

#include "core/formats/onnx/contents.h"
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

#include <bit>
#include <utility>

namespace ingot {
namespace onnx {
namespace {

using Action = Decision::Action;

constexpr std::int64_t oldestOpset = 7;

Candidate candidateOf(const Request& request, std::size_t index) {
    const Tensor& tensor = request.source.tensors[index];
    const Contents& contents = Contents::of(request.source);
    return {contents.graph, tensor, usageOf(*contents.values.at(tensor.id), tensor),
            request.options.contains(computeOption)};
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
    explicit Review(const Request& request)
        : request_(request), contents_(Contents::of(request.source)), steered_(findSteering(contents_.graph)),
          sensitivity_(contents_.graph) {
        if (request.options.contains(computeOption)) {
            halfNodes_ = findHalfNodes(contents_.graph, inferTypes(contents_.graph), Weights::ToBeCast);
        }
    }

    void judge(std::size_t index, Decision& decision) {
        const Tensor& tensor = request_.source.tensors[index];
        const Value& value = *contents_.values.at(tensor.id);
        if (decision.action == Action::Quantize) {
            judgeQuantization(candidateOf(request_, index), value, decision);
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
            decision.note = quantizes ? "it can no longer be fed as an input"
                                      : "it is also an optional input, whose type changes with it";
        }
        converts_ = true;
    }

    /// Throws Error unless the model's opset has the types that were decided on, or can be raised to have them.
    void requireOpset() const {
        const std::int64_t opset = contents_.graph.opset();
        const std::string path = request_.source.path.string();
        if (opset < oldestOpset && (converts_ || request_.options.contains(computeOption))) {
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
        const auto normalizes = [](const Use& use) { return use.node->op == "BatchNormalization"; };
        if (reason.empty() && info(to).bits <= 8 && std::ranges::any_of(value.uses, normalizes)) {
            return "a batch norm, which 8 bits are too few for";
        }
        return reason;
    }

    void judgeQuantization(const Candidate& weight, const Value& value, Decision& decision) const {
        Scheme& scheme = *decision.scheme;
        requireSupported(scheme);
        std::string reason = whyLeftAlone(weight.tensor, value, false);
        if (reason.empty()) {
            reason = weight.whyNot(scheme);
            const Scheme byChannel = Scheme::parse(scheme.asymmetric ? "int8:asym" : "int8");
            if (!reason.empty() && scheme.granularity == Granularity::Group && weight.whyNot(byChannel).empty()) {
                decision.note =
                    fmt::format("{} in place of {}: {}", byChannel.name(), scheme.name(), std::exchange(reason, {}));
                scheme = byChannel;
            }
        }
        if (!reason.empty()) {
            decision.keep(std::move(reason));
        }
    }

    const Request& request_;
    const Contents& contents_;
    std::vector<const Node*> steered_;
    Sensitivity sensitivity_;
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
        static constexpr std::array options{
            TargetOption{.name = computeOption,
                         .title = "Compute in f16",
                         .help = "With a cast to f16, the graph computes in f16 too",
                         .suits = [](std::optional<DType> cast,
                                     const std::optional<Scheme>& /*scheme*/) { return cast == DType::F16; },
                         .needs = "an ONNX model and a cast to f16"}};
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
        Review review(request);
        for (std::size_t index = 0; index < decisions.size(); ++index) {
            if (decisions[index].action == Action::Cast || decisions[index].action == Action::Quantize) {
                review.judge(index, decisions[index]);
            }
        }
        review.requireOpset();
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> /*decisions*/) const override {
        return [&request](const Tensor& tensor, const Decision& decision, QuantizeOptions options) {
            // With signed scales in both, the search gave worse outputs on most of the models measured.
            options.fit = decision.fit.value_or(Fit::MinMax);
            return candidateOf(request, tensor.id).quantized(std::move(options));
        };
    }
};

} // namespace
} // namespace onnx

const Target& onnxruntimeTarget() {
    static const onnx::OnnxruntimeTarget target;
    return target;
}

} // namespace ingot
