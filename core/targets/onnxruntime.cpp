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

/// What a plan's weights have in common.
struct Setting {
    Setting(const Request& request, std::span<const Decision> decisions)
        : source(request.source), contents(Contents::of(source)), compute(computeOf(request, decisions)),
          census(contents) {
        const bool drops = std::ranges::count(decisions, Action::Drop, &Decision::action) > 0;
        if (const auto tied = drops ? contents.tiedHead.in(contents) : std::nullopt;
            tied && decisions[tied->head].action == Action::Drop) {
            sharedTable = tied->table;
        }
    }

    [[nodiscard]] Candidate candidateOf(std::size_t index) const {
        const Tensor& tensor = source.tensors[index];
        Usage usage = usageOf(contents.graph, *contents.values.at(tensor.id), tensor);
        if (index == sharedTable) {
            usage.isMultiplied = usage.isRearranged = true;
        }
        return {contents.graph, tensor, usage, compute, census.fixedTokens};
    }

    const Checkpoint& source;
    const Contents& contents;
    Compute compute;
    LayerCensus census;
    std::optional<std::size_t> sharedTable; ///< It also stands in for its transposed copy, which is dropped.
};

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
    Review(const Request& request, std::span<const Decision> decisions)
        : setting_(request, decisions), contents_(setting_.contents), steered_(findSteering(contents_.graph)),
          sensitivity_(contents_.graph) {
        if (setting_.compute == Compute::Half) {
            halfNodes_ = findHalfNodes(contents_.graph, inferTypes(contents_.graph), Weights::ToBeCast);
        }
    }

    /// Drops the transposed copy of a tied embedding, if both are to be quantized and the table can serve for both.
    void shareTable(std::span<Decision> decisions) {
        const bool quantizes = std::ranges::count(decisions, Action::Quantize, &Decision::action) > 1;
        const auto tied = quantizes ? contents_.tiedHead.in(contents_) : std::nullopt;
        if (!tied || decisions[tied->table].scheme != decisions[tied->head].scheme) {
            return;
        }
        const auto staysQuantized = [&](std::size_t index) {
            Decision trial = decisions[index];
            if (trial.action == Action::Quantize) {
                judgeQuantization(index, trial);
            }
            return trial.action == Action::Quantize;
        };
        if (staysQuantized(tied->table) && staysQuantized(tied->head)) {
            setting_.sharedTable = tied->table;
            decisions[tied->head] = {.action = Action::Drop,
                                     .note = fmt::format("a copy of {}, which is stored once for both",
                                                         setting_.source.tensors[tied->table].name)};
        }
    }

    void judge(std::size_t index, Decision& decision) {
        const Tensor& tensor = setting_.source.tensors[index];
        const Value& value = *contents_.values.at(tensor.id);
        if (decision.action == Action::Quantize) {
            judgeQuantization(index, decision);
        }
        if (decision.action == Action::Cast) {
            if (std::string reason = whyNotCast(tensor, value, decision); !reason.empty()) {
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
        const std::string path = setting_.source.path.string();
        if (opset < oldestOpset && (converts_ || setting_.compute == Compute::Half)) {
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
    [[nodiscard]] std::string whyLeftAlone(const Tensor& tensor, const Value& value, bool isNamed,
                                           bool needsNoCast) const {
        if (const Node* node = steered_[value.id]) {
            return fmt::format("it steers a shape or an index, at {}", node->label());
        }
        if (std::string reason = sensitivity_.whyExact(value, isNamed);
            !reason.empty() && info(tensor.valueType()).isFloat()) {
            return reason;
        }
        return tensor.count() < smallTensor && !needsNoCast ? "too small to gain from it" : "";
    }

    [[nodiscard]] std::string whyNotCast(const Tensor& tensor, const Value& value, const Decision& decision) const {
        const DType to = *decision.cast;
        if (tensor.quantized || (to == commonCast(value) && info(tensor.dtype).isFloat())) {
            return {}; // It goes back to the type that its readers take.
        }
        const auto readsHalf = [&](const Use& use) {
            return halfNodes_[use.node->id] && operatorOf(*use.node).computesWith(use.slot);
        };
        const bool isHalfOperand =
            !halfNodes_.empty() && to == DType::F16 && !value.isOutput && std::ranges::all_of(value.uses, readsHalf);
        std::string reason = whyLeftAlone(tensor, value, decision.isNamed, isHalfOperand);
        if (reason.empty() && info(to).bits <= 8 && setting_.census.isSmallConvolution[tensor.id]) {
            return std::string(smallConvolution);
        }
        const auto normalizes = [](const Use& use) { return use.node->op == "BatchNormalization"; };
        if (reason.empty() && info(to).bits <= 8 && std::ranges::any_of(value.uses, normalizes)) {
            return "a batch norm, which 8 bits are too few for";
        }
        return reason;
    }

    void judgeQuantization(std::size_t index, Decision& decision) const {
        const Candidate weight = setting_.candidateOf(index);
        decision.scheme->isSizeFree = false; // MatMulNBits pads its last group, so the default size always fits.
        requireSupported(*decision.scheme);
        std::string reason =
            whyLeftAlone(weight.tensor, *contents_.values.at(weight.tensor.id), decision.isNamed, false);
        if (reason.empty() && setting_.census.isSmallConvolution[weight.tensor.id]) {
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
                   setting_.census.hasMatrixLayers) {
            replace(false, "an embedding loses much in 4 bits, and takes them only if it is named or selected");
        } else if (asked.granularity == Granularity::Group && asked.element() == DType::I8) {
            decision.note = fmt::format("needs onnxruntime {} or later", firstWithByteGroups);
        }
        if (decision.scheme->asymmetric && weight.roundsActivations(*decision.scheme)) {
            replace(false, "with zero points, the products could saturate on CPUs without VNNI");
        } else if (setting_.compute != Compute::Integers && weight.roundsActivations(*decision.scheme)) {
            decision.note = fmt::format(
                "its inputs are rounded to 8 bits too, or {} tokens would take more memory than in the source",
                weight.fixedTokens);
        }
    }

    Setting setting_;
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
        Review review(request, decisions);
        review.shareTable(decisions);
        for (std::size_t index = 0; index < decisions.size(); ++index) {
            if (decisions[index].action == Action::Cast || decisions[index].action == Action::Quantize) {
                review.judge(index, decisions[index]);
            }
        }
        review.requireOpset();
    }

    [[nodiscard]] std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& source) const override {
        const Contents& contents = Contents::of(source);
        const auto tied = contents.tiedHead.in(contents);
        return tied ? std::vector(1, std::vector{tied->table, tied->head}) : Target::fusedGroups(source);
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> decisions) const override {
        return [setting = Setting(request, decisions)](const Tensor& tensor, const Decision& decision,
                                                       QuantizeOptions options) {
            // With signed scales in both, the search gave worse outputs on most of the models measured.
            options.fit = decision.fit.value_or(Fit::MinMax);
            return setting.candidateOf(tensor.id).quantized(std::move(options));
        };
    }

    void finish(const Request& request, std::span<const Decision> decisions, Checkpoint& result) const override {
        if (computeOf(request, decisions) == Compute::Half) {
            result.formatData = std::make_shared<InHalf>(result.formatData);
        }
        std::ranges::move(runningNoticesOf(result), std::back_inserter(result.notices));
    }

    [[nodiscard]] std::uint64_t loadedSize(const Checkpoint& result) const override { return loadedSizeOf(result); }
};

} // namespace
} // namespace onnx

const Target& onnxruntimeTarget() {
    static const onnx::OnnxruntimeTarget target;
    return target;
}

} // namespace ingot
