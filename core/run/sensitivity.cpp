#include "core/run/sensitivity.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/spool_file.h"
#include "core/run/error_feedback.h"
#include "core/run/layer_inputs.h"
#include "core/run/rough_products.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ingot {
namespace {

constexpr std::size_t mostTokens = 4 * windowSize;

/// Turns the gradient of a norm's output into that of its input `x`.
void normalizeBackward(const Norm& norm, const Matrix& x, const Matrix& gradient) {
    const std::size_t size = norm.gains.size();
    forEachRow(norm.tensor ? x.rows * x.cols / size : 0, [&](std::size_t run) {
        const std::span values = x.all().subspan(run * size, size);
        const std::span slopes = gradient.all().subspan(run * size, size);
        const float squares = kernels::dot(values, values.data()) + norm.epsilon * static_cast<float>(size);
        kernels::scaleEach(std::sqrt(static_cast<float>(size) / squares), norm.gains.data(), slopes.data(), slopes);
        kernels::addScaled(-kernels::dot(slopes, values.data()) / squares, values.data(), slopes);
    });
}

/// With labels drawn from the model's own predictions, the squared gradient of an output is the curvature of the KL
/// divergence along it (the Fisher information).
class Backward {
public:
    explicit Backward(const CheckpointPtr& model)
        : decoder_(model, Precision::Rough), spool_(model->path), result_(model->tensors.size()) {}

    std::vector<double> run(const fs::path& text) && {
        if (!decoder_.config().family().hasBackwardPass) {
            return {};
        }
        const std::vector<std::uint32_t> tokens = calibrationTokens(decoder_, text, mostTokens);
        tokens_ = static_cast<double>(tokens.size());
        const std::uint32_t layers = decoder_.config().layers();
        const std::size_t longest = std::min(tokens.size(), windowSize);
        Job::current().begin(std::uint64_t{4} * layers);
        Stream stream = embed(decoder_, tokens);
        const std::span bytes = std::as_writable_bytes(stream.residual.all());
        spool_.requireRoomFor(bytes.size() * layers);
        for (std::uint32_t index = 0; index < layers; ++index) {
            spool_.append(bytes);
            runLayer(decoder_.layer(index, longest), stream);
            Job::current().advance(1);
        }
        const Matrix gradient = throughHead(stream.residual);
        for (std::uint32_t index = layers; index-- > 0;) {
            spool_.read(index * bytes.size(), bytes);
            throughLayer(decoder_.layer(index, longest), stream.residual, gradient);
            Job::current().advance(3);
        }
        addEmbedding(tokens, gradient);
        return std::move(result_);
    }

private:
    /// Rounding errors that error feedback would leave in a row of weights, as the tokens see them.
    struct Probe {
        std::vector<float> factors;
        Matrix outputs; ///< For each token, what each sample of the errors adds to the row's output.
        std::map<const Linear*, const Matrix*> headCurvatures;
    };

    void addProbe(const LayerInput& input) {
        constexpr std::size_t samples = 64;
        const ErrorFeedback feedback = feedbackFor(input, true);
        const auto probe = std::make_shared<const Probe>(feedback.factors(), Matrix(input.activations->rows, samples),
                                                         input.headCurvatures);
        multiplyInTiles(*input.activations, feedback.sampleErrors(samples), Transposing::Neither, probe->outputs);
        for (const Linear* reader : input.readers) {
            probes_[reader] = probe;
        }
    }

    /// Adds the divergence that errors in some rows of a weight make, given the gradient of their outputs. The errors
    /// are in proportion to a row's size. All the tokens of a window meet the same ones, so their effects add up before
    /// they are squared.
    void addRows(const Linear& linear, const Matrix& weights, const Matrix& gradient) {
        if (!probes_.contains(&linear)) {
            return;
        }
        const Probe& probe = *probes_.at(&linear);
        std::vector<double> terms(weights.rows);
        const Matrix effects(weights.rows, probe.outputs.cols);
        for (std::size_t first = 0; first < gradient.rows; first += windowSize) {
            const std::size_t count = std::min(windowSize, gradient.rows - first);
            multiplyInTiles(gradient.rowRange(first, count), probe.outputs.rowRange(first, count), Transposing::First,
                            effects);
            forEachRow(effects.rows,
                       [&](std::size_t row) { terms[row] += kernels::dot(effects.row(row), effects.row(row).data()); });
        }
        forEachRow(weights.rows, [&](std::size_t row) {
            const Scratch<float> balanced(weights.cols);
            kernels::scaleEach(1, probe.factors.data(), weights.row(row).data(), balanced.span());
            terms[row] *= kernels::dot(balanced.span(), balanced.data());
        });
        if (probe.headCurvatures.contains(&linear)) {
            std::ranges::transform(terms, sharesLeft(*probe.headCurvatures.at(&linear), weights), terms.begin(),
                                   std::multiplies());
        }
        result_[linear.tensor->id] +=
            std::reduce(terms.begin(), terms.end()) / static_cast<double>(effects.cols * weights.cols) / tokens_ / 2;
    }

    /// Also adds the gradient of the layer's input to `sum`.
    void through(const Linear& linear, const Matrix& gradient, const Matrix& sum) {
        const Matrix weights = linear.weights();
        addRows(linear, weights, gradient);
        multiplyRoughly(gradient, weights, Transposing::Neither, sum, 1);
    }

    /// Calls visit(weights, logits) for one range of the vocabulary after another.
    template <typename Visit>
    void forEachLogits(const Linear& head, const Matrix& hidden, const Visit& visit) const {
        for (std::size_t first = 0; first < head.rows; first += logitsAtOnce) {
            const Matrix weights = Matrix::ofRows(*head.tensor, first, std::min(logitsAtOnce, head.rows - first));
            visit(weights, logitsOf(hidden, weights, decoder_.logitCap()));
        }
    }

    Matrix throughHead(const Matrix& stream) {
        const Norm norm = decoder_.finalNorm();
        const Linear head = decoder_.head();
        const Matrix hidden = normalized(norm, stream);
        addProbe(inputOfHead(decoder_, hidden, head, norm));
        std::vector<double> logSums(stream.rows, -std::numeric_limits<double>::infinity());
        forEachLogits(head, hidden, [&](const Matrix& /*weights*/, const Matrix& logits) {
            forEachRow(logits.rows, [&](std::size_t i) {
                const float top = std::max(kernels::largest(logits.row(i)), static_cast<float>(logSums[i]));
                logSums[i] = top + std::log(std::exp(logSums[i] - top) + kernels::exponentiate(logits.row(i), top));
            });
        });
        std::vector<float> draws(stream.rows);
        std::ranges::generate(
            draws, [random = std::mt19937(1)]() mutable { return static_cast<float>(random()) * 0x0.FFFp-32F; });
        Matrix gradient = Matrix::zeros(stream.rows, stream.cols);
        forEachLogits(head, hidden, [&](const Matrix& weights, const Matrix& logits) {
            forEachRow(logits.rows, [&](std::size_t i) {
                const float sum = kernels::exponentiate(logits.row(i), static_cast<float>(logSums[i]));
                if (float left = std::exchange(draws[i], draws[i] - sum); left >= 0 && left < sum) {
                    const std::span shares = logits.row(i);
                    *std::find_if(shares.begin(), shares.end() - 1, [&](float share) { return (left -= share) < 0; }) -=
                        1;
                }
            });
            addRows(head, weights, logits);
            multiplyInTiles(logits, weights, Transposing::Neither, gradient, 1);
        });
        normalizeBackward(norm, stream, gradient);
        return gradient;
    }

    /// The routes are taken as fixed.
    void throughMlp(const DecoderLayer& layer, const MlpTrace& mlp, const Matrix& gradient, const Matrix& sum) {
        const auto tokenOf = [&](std::size_t i) { return mlp.tokens.empty() ? i : mlp.tokens[i]; };
        const Matrix ofOutput = Matrix::zeros(mlp.hidden.rows, gradient.cols);
        forEachRow(ofOutput.rows, [&](std::size_t i) {
            kernels::addScaled(mlp.shares.empty() ? 1 : mlp.shares[i], gradient.row(tokenOf(i)).data(),
                               ofOutput.row(i));
        });
        const Matrix ofHidden = Matrix::zeros(mlp.hidden.rows, mlp.hidden.cols);
        through(mlp.mlp->down, ofOutput, ofHidden);
        forEachRow(ofHidden.rows, [&](std::size_t i) {
            kernels::gateGradients(layer.activation, ofHidden.row(i), mlp.gate.row(i).data(), mlp.up.row(i).data());
        });
        const Matrix ofInput = Matrix::zeros(ofOutput.rows, ofOutput.cols);
        through(mlp.mlp->gate, mlp.gate, ofInput);
        through(mlp.mlp->up, mlp.up, ofInput);
        forEachRow(ofInput.rows,
                   [&](std::size_t i) { kernels::addScaled(1, ofInput.row(i).data(), sum.row(tokenOf(i))); });
    }

    /// Turns the gradient of the layer's output into that of its input.
    void throughLayer(const DecoderLayer& layer, const Matrix& input, const Matrix& gradient) {
        LayerTrace trace{.isForGradients = true, .isForTuning = true};
        Stream stream{Matrix::copyOf(input)};
        runLayer(layer, stream, &trace);
        probes_.clear();
        for (const LayerInput& each : inputsOf(layer, trace)) {
            addProbe(each);
        }
        Matrix ofOutput = Matrix::copyOf(gradient);
        normalizeBackward(layer.postMlpNorm, trace.mlpOutput, ofOutput);
        Matrix ofInput = Matrix::zeros(input.rows, input.cols);
        for (const MlpTrace& mlp : trace.mlps) {
            throughMlp(layer, mlp, ofOutput, ofInput);
        }
        normalizeBackward(layer.mlpNorm, trace.middle, ofInput);
        add(ofInput, gradient);

        ofOutput = Matrix::copyOf(gradient);
        normalizeBackward(layer.postAttentionNorm, trace.attentionOutput, ofOutput);
        const Matrix ofAttended = Matrix::zeros(input.rows, trace.attended.cols);
        through(layer.attention.output, ofOutput, ofAttended);
        const AttentionInputs ofHeads = attendBackward(layer.attention, trace.rotated, ofAttended);
        rotate(layer.attention, ofHeads.queries, true);
        rotate(layer.attention, ofHeads.keys, true);
        normalizeBackward(layer.attention.queryNorm, trace.rawQueries, ofHeads.queries);
        normalizeBackward(layer.attention.keyNorm, trace.rawKeys, ofHeads.keys);
        ofInput = Matrix::zeros(input.rows, input.cols);
        through(layer.attention.query, ofHeads.queries, ofInput);
        through(layer.attention.key, ofHeads.keys, ofInput);
        through(layer.attention.value, ofHeads.values, ofInput);
        normalizeBackward(layer.attentionNorm, input, ofInput);
        add(ofInput, gradient);
    }

    void addEmbedding(std::span<const std::uint32_t> tokens, const Matrix& gradient) {
        const Matrix rows = embed(decoder_, tokens).residual;
        for (std::size_t i = 0; i < rows.rows; ++i) {
            result_[decoder_.embedding().tensor->id] +=
                static_cast<double>(kernels::dot(rows.row(i), rows.row(i).data())) *
                kernels::dot(gradient.row(i), gradient.row(i).data()) / static_cast<double>(rows.cols) / tokens_ / 2;
        }
    }

    Decoder decoder_;
    SpoolFile spool_; ///< Each layer's input.
    double tokens_ = 0;
    std::map<const Linear*, std::shared_ptr<const Probe>> probes_; ///< For the layer at hand.
    std::vector<double> result_;
};

} // namespace

std::vector<double> measureSensitivities(const CheckpointPtr& model, const fs::path& text) {
    return Backward(model).run(text);
}

} // namespace ingot
