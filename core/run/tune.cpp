#include "core/run/tune.h"

#include "core/blocks/codec.h"
#include "core/io/job.h"
#include "core/model/values.h"
#include "core/passes/views.h"
#include "core/quant/cast.h"
#include "core/run/layer_inputs.h"
#include "core/run/reround.h"
#include "core/run/texts.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ingot {
namespace {

using Action = Decision::Action;

/// More would take more than 1.5 GiB for a model that is 2,048 wide.
constexpr std::size_t mostTokens = 8192;

class Tuner {
public:
    Tuner(const CheckpointPtr& model, std::span<const Decision> decisions, const Target::Quantize& quantize)
        : model_(model), decoder_(model, Precision::Rough), decisions_(decisions), quantize_(quantize),
          balanced_(std::make_shared<Checkpoint>(*model)), spool_(std::make_shared<SpoolFile>(model->path)) {}

    Tuned run(const fs::path& text) && {
        const std::vector<std::uint32_t> tokens = calibrationTokens(decoder_, text, mostTokens);
        if (!text.empty()) {
            balanced_->files.push_back(InputFile::open(text));
        }
        Stream stream = embed(decoder_, tokens);
        Job::current().begin(decoder_.config().layers() + 1);
        for (std::uint32_t index = 0; index < decoder_.config().layers(); ++index) {
            const DecoderLayer layer = decoder_.layer(index, std::min(tokens.size(), windowSize));
            LayerTrace trace{.isForTuning = true};
            runLayer(layer, stream, &trace);
            for (const LayerInput& input : inputsOf(layer, trace)) {
                tuneReaders(input);
            }
            joinExperts();
            Job::current().advance(1);
        }
        const Norm norm = decoder_.finalNorm();
        const Linear head = decoder_.head();
        normalize(norm, stream.residual);
        tuneReaders(inputOfHead(decoder_, stream.residual, head, norm));
        Job::current().advance(1);
        return {std::move(balanced_), std::move(weights_)};
    }

private:
    /// A transposed view of a weight cannot stand in for it.
    [[nodiscard]] const Decision& decisionOn(const Linear& linear) const {
        static const Decision untouched;
        return linear.tensor == &model_->tensors[linear.tensor->id] ? decisions_[linear.tensor->id] : untouched;
    }

    /// The type that the export gives a norm.
    [[nodiscard]] DType typeOf(const Norm& norm) const {
        const Decision& decision = decisions_[norm.tensor->id];
        return decision.action == Action::Cast ? *decision.cast : norm.tensor->dtype;
    }

    /// Only tensors that are converted anyway may change, and norms that nobody asked to keep. A tensor-wide scale is
    /// taken from the weights as they were.
    [[nodiscard]] bool mayBalance(const LayerInput& input) const {
        const auto mayChange = [&](const Linear* linear) {
            return isTuned(decisionOn(*linear)) && decisionOn(*linear).scheme->family->scaleRule != ScaleRule::TwoLevel;
        };
        if (!std::ranges::all_of(input.readers, mayChange)) {
            return false;
        }
        if (input.producer) {
            return mayChange(input.producer) && decisionOn(*input.producer).scheme->granularity != Granularity::Block &&
                   decisionOn(*input.producer).scheme->granularity != Granularity::Tensor;
        }
        return input.norm != nullptr && !input.norm->tensor->quantized && info(typeOf(*input.norm)).bits >= 16 &&
               !decisions_[input.norm->tensor->id].isKeptByUser;
    }

    /// The widest of the readers' ggml blocks, whose scales are searched as the errors come in; 0 for other schemes.
    [[nodiscard]] std::size_t runSizeOf(const LayerInput& input) const {
        std::size_t size = 0;
        for (const Linear* reader : input.readers) {
            const Decision& decision = decisionOn(*reader);
            if (isTuned(decision) && decision.scheme->family->scaleRule == ScaleRule::Ggml) {
                size = std::max<std::size_t>(size, blocks::findCodec(decision.scheme->family->name)->blockSize);
            }
        }
        return size;
    }

    /// Divides the gains by the factors, and then makes the factors exactly what the rounded gains were divided by.
    void foldIntoNorm(const Norm& norm, std::vector<float>& factors) {
        std::vector<float> stored(factors.size());
        std::ranges::transform(norm.gains, factors, stored.begin(),
                               [&](float gain, float factor) { return gain / factor - norm.offset; });
        const auto roundTo = [&](DType type) {
            readValues(
                castTensor({.shape = {stored.size()}, .dtype = DType::F32, .bytes = Bytes::copyOf<float>(stored)}, type,
                           true),
                0, stored);
        };
        roundTo(norm.tensor->dtype);
        roundTo(typeOf(norm));
        for (std::size_t col = 0; col < stored.size(); ++col) {
            const float exact = norm.gains[col] / (stored[col] + norm.offset);
            const bool isUsable = exact > factors[col] / 2 && exact < factors[col] * 2;
            stored[col] = isUsable ? stored[col] : norm.gains[col] - norm.offset;
            factors[col] = isUsable ? exact : 1;
        }
        Tensor& tensor = balanced_->tensors[norm.tensor->id];
        tensor.bytes = castTensor({.shape = tensor.shape, .dtype = DType::F32, .bytes = Bytes::copyOf<float>(stored)},
                                  tensor.dtype)
                           .bytes;
        tensor.editNotes().adjustment = "balanced against the weights that read it";
    }

    void foldIntoRows(const LayerInput& input, std::span<const float> factors) {
        const Linear& producer = *input.producer;
        std::vector<float>& rows = rowFactors_[producer.tensor->id];
        rows.resize(producer.tensor->shape.front(), 1);
        for (std::size_t col = 0; col < factors.size(); ++col) {
            rows[producer.firstRow + input.sourceOf(col)] = 1 / factors[col];
        }
    }

    void tuneReaders(const LayerInput& input) {
        if (std::ranges::none_of(input.readers, [&](const Linear* reader) { return isTuned(decisionOn(*reader)); })) {
            return;
        }
        const bool balances = mayBalance(input);
        ErrorFeedback feedback = feedbackFor(input, balances, runSizeOf(input));
        std::vector<float> factors = feedback.factors();
        if (balances && input.norm) {
            foldIntoNorm(*input.norm, factors);
            feedback.setFactors(factors);
        } else if (balances) {
            foldIntoRows(input, factors);
        }

        const Tensor* done = nullptr;
        for (const Linear* reader : input.readers) {
            // Fused projections are one weight.
            if (std::exchange(done, reader->tensor) != reader->tensor && isTuned(decisionOn(*reader))) {
                tuneWeight(*reader, factors, {feedback, input.headCurvaturesOf(*reader->tensor)});
            }
        }
    }

    [[nodiscard]] Tensor search(const Tensor& weight, const Tensor& original,
                                std::shared_ptr<const std::vector<float>> importance) const {
        // The scales keep the model's type, whatever the balanced values have.
        Decision decision = decisions_[original.id];
        decision.cast = decision.cast.value_or(original.valueType());
        return quantize_(weight, decision,
                         {.scheme = *decision.scheme, .fit = Fit::Search, .importance = std::move(importance)});
    }

    void tuneWeight(const Linear& reader, const std::vector<float>& factors, const Feedback& feedback) {
        const Tensor& original = *reader.tensor;
        const bool isStacked = original.shape.size() == 3;
        const std::size_t expert = isStacked ? reader.firstRow / original.shape[1] : 0;
        const std::vector<float> rows = std::move(rowFactors_[original.id]);
        const Tensor weight = scaleAxes(isStacked ? matrixOf(original, expert) : original, rows, factors, DType::F32);
        const auto importance = std::make_shared<const std::vector<float>>(feedback.columns.costs());
        const Tensor tuned = reround(weight, search(weight, original, importance), feedback, spool_);
        if (isStacked) {
            stacks_[&original].emplace(expert, tuned);
            return;
        }
        weights_[original.id] = tuned;
        if (!rows.empty() || std::ranges::count(factors, 1) < std::ssize(factors)) {
            balanced_->tensors[original.id] = scaleAxes(
                original, rows, factors, info(original.valueType()).bits == 16 ? original.valueType() : DType::F32);
        }
    }

    void joinExperts() {
        for (const auto& [stacked, tuned] : std::exchange(stacks_, {})) {
            std::vector<Tensor> experts;
            experts.reserve(stacked->shape.front());
            for (std::size_t expert = 0; expert < stacked->shape.front(); ++expert) {
                experts.push_back(tuned.contains(expert) ? tuned.at(expert)
                                                         : search(matrixOf(*stacked, expert), *stacked,
                                                                  std::make_shared<const std::vector<float>>(
                                                                      stacked->shape.back(), 1.0F)));
            }
            weights_[stacked->id] = concatenate(experts, stacked->shape);
        }
    }

    CheckpointPtr model_;
    Decoder decoder_;
    std::span<const Decision> decisions_;
    const Target::Quantize& quantize_;
    std::shared_ptr<Checkpoint> balanced_;
    std::shared_ptr<SpoolFile> spool_;
    std::map<std::size_t, Tensor> weights_;
    std::map<std::size_t, std::vector<float>> rowFactors_;          ///< For producers that are still to be tuned.
    std::map<const Tensor*, std::map<std::size_t, Tensor>> stacks_; ///< This layer's tuned experts.
};

/// Multiplications and additions a second, on all threads.
double measureSpeed() {
    const Matrix a = Matrix::zeros(384, 384);
    const Matrix product(a.rows, a.cols);
    multiply(a, a, Transposing::Second, product);
    const auto start = std::chrono::steady_clock::now();
    multiply(a, a, Transposing::Second, product);
    return 2 * std::pow(a.rows, 3) * static_cast<double>(threadCount()) /
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace

bool isTuned(const Decision& decision) {
    return decision.action == Action::Quantize && decision.fit == Fit::Tuned;
}

Tuned tune(const CheckpointPtr& model, std::span<const Decision> decisions, const Target::Quantize& quantize,
           const fs::path& text) {
    return Tuner(model, decisions, quantize).run(text);
}

double secondsToTune(const Checkpoint& model) {
    // For each weight and token, in the time of an f32 operation. About half runs the model, and the rest rounds it.
    constexpr double operationsForAWeight = 1.6;
    constexpr double bytesInAToken = 3.6;
    static const double speed = measureSpeed();
    return static_cast<double>(model.parameters()) * operationsForAWeight *
           static_cast<double>(calibrationText.size()) / bytesInAToken / speed;
}

} // namespace ingot
