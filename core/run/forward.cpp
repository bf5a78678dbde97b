#include "core/run/forward.h"

#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/ranges.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// An fp8 export has its runtime round each token's inputs too, as a whole or in groups as wide as a block.
Matrix withRoundedInputs(const Quantized& weight, const Matrix& x) {
    const std::size_t group = std::min<std::size_t>(weight.encoding.blockCols, x.cols);
    const auto highest = static_cast<float>(info(DType::F8E4M3FN).highest());
    Matrix rounded = Matrix::copyOf(x);
    forEachRow(x.rows, [&](std::size_t token) {
        const Scratch<std::byte> codes(group);
        for (std::size_t first = 0; first + group <= x.cols; first += group) {
            const std::span values = rounded.row(token).subspan(first, group);
            const float scale = std::max(kernels::largestMagnitude(values) / highest, 1e-30F);
            kernels::scale(1 / scale, values);
            kernels::narrow(values, DType::F8E4M3FN, codes.data(), true);
            kernels::widen(DType::F8E4M3FN, codes.data(), values);
            kernels::scale(scale, values);
        }
    });
    return rounded;
}

Matrix project(const Linear& linear, const Matrix& x) {
    const Quantized* quantized = linear.tensor->quantized.get();
    const bool roundsInputs = quantized != nullptr && linear.tensor->dtype == DType::F8E4M3FN &&
                              !quantized->declaration.empty() &&
                              member(member(parseJson(quantized->declaration), "input_activations"), "dynamic") == true;
    const Matrix rounded = roundsInputs ? withRoundedInputs(*quantized, x) : Matrix();
    Matrix result(x.rows, linear.rows);
    multiplyInTiles(roundsInputs ? rounded : x, linear.weights(), Transposing::Second, result);
    forEachRow(linear.bias.empty() ? 0 : x.rows,
               [&](std::size_t token) { kernels::addScaled(1, linear.bias.data(), result.row(token)); });
    return result;
}

Matrix normalized(const Norm& norm, const Matrix& x) {
    Matrix result = Matrix::copyOf(x);
    normalize(norm, result);
    return result;
}

/// Adds a sublayer's output to the stream, through its norm if it has one.
void addTo(const Matrix& stream, const Norm& norm, const Matrix& output, Matrix* kept) {
    if (kept != nullptr && norm.tensor != nullptr) {
        *kept = Matrix::copyOf(output);
    }
    normalize(norm, output);
    forEachRow(stream.rows,
               [&](std::size_t token) { kernels::addScaled(1, output.row(token).data(), stream.row(token)); });
}

void runAttention(const DecoderLayer& layer, const Matrix& stream, LayerTrace& trace) {
    trace.attentionInput = normalized(layer.attentionNorm, stream);
    AttentionInputs inputs{project(layer.query, trace.attentionInput), project(layer.key, trace.attentionInput),
                           project(layer.value, trace.attentionInput)};
    if (trace.isForGradients && layer.queryNorm.tensor != nullptr) {
        trace.rawQueries = Matrix::copyOf(inputs.queries);
        trace.rawKeys = Matrix::copyOf(inputs.keys);
    }
    normalize(layer.queryNorm, inputs.queries);
    normalize(layer.keyNorm, inputs.keys);
    rotate(layer.attention, inputs.queries);
    rotate(layer.attention, inputs.keys);
    trace.attended = attend(layer.attention, inputs);
    trace.rotated = trace.isForGradients ? std::move(inputs) : AttentionInputs();
    addTo(stream, layer.postAttentionNorm, project(layer.output, trace.attended),
          trace.isForGradients ? &trace.attentionOutput : nullptr);
}

/// Gives each token to the experts that score highest.
std::vector<MlpTrace> route(const DecoderLayer& layer, const Matrix& input) {
    std::vector<MlpTrace> routes(layer.experts.size());
    const Matrix scores = project(layer.router, input);
    std::vector<std::uint32_t> order(routes.size());
    for (std::uint32_t token = 0; token < input.rows; ++token) {
        const std::span shares = scores.row(token);
        float sum = kernels::exponentiate(shares, kernels::largest(shares));
        std::iota(order.begin(), order.end(), 0);
        const std::span chosen = std::span(order).first(layer.expertsUsed);
        if (std::isfinite(sum)) {
            std::ranges::partial_sort(order, order.begin() + std::ssize(chosen), std::greater(),
                                      [&](std::uint32_t expert) { return shares[expert]; });
        }
        sum = layer.normalizesRoutes
                  ? std::accumulate(chosen.begin(), chosen.end(), 0.0F,
                                    [&](float total, std::uint32_t expert) { return total + shares[expert]; })
                  : sum;
        for (const std::uint32_t expert : chosen) {
            routes[expert].tokens.push_back(token);
            routes[expert].shares.push_back(shares[expert] / sum);
        }
    }
    for (std::size_t expert = 0; expert < routes.size(); ++expert) {
        routes[expert].mlp = &layer.experts[expert];
    }
    std::erase_if(routes, [](const MlpTrace& expert) { return expert.tokens.empty(); });
    return routes;
}

void runMlp(const DecoderLayer& layer, const LayerTrace& trace, MlpTrace& mlp, const Matrix& output) {
    const bool isRouted = !mlp.tokens.empty();
    mlp.routed = Matrix(mlp.tokens.size(), output.cols);
    forEachRow(mlp.tokens.size(),
               [&](std::size_t i) { std::ranges::copy(trace.mlpInput.row(mlp.tokens[i]), mlp.routed.row(i).begin()); });
    const Matrix& input = isRouted ? mlp.routed : trace.mlpInput;
    mlp.hidden = project(mlp.mlp->gate, input);
    mlp.gate = trace.isForGradients ? Matrix::copyOf(mlp.hidden) : Matrix();
    mlp.up = project(mlp.mlp->up, input);
    forEachRow(input.rows, [&](std::size_t i) {
        kernels::applyGate(layer.activation, mlp.hidden.row(i).data(), mlp.up.row(i).data(), mlp.hidden.row(i));
    });
    if (!trace.isForGradients) {
        mlp.up = {};
    }
    const Matrix result = project(mlp.mlp->down, mlp.hidden);
    forEachRow(input.rows, [&](std::size_t i) {
        kernels::addScaled(mlp.shares.empty() ? 1 : mlp.shares[i], result.row(i).data(),
                           output.row(isRouted ? mlp.tokens[i] : i));
    });
}

void runMlps(const DecoderLayer& layer, const Matrix& stream, LayerTrace& trace) {
    trace.middle = trace.isForGradients ? Matrix::copyOf(stream) : Matrix();
    trace.mlpInput = normalized(layer.mlpNorm, stream);
    trace.mlps = layer.experts.empty() ? std::vector<MlpTrace>() : route(layer, trace.mlpInput);
    if (layer.dense) {
        trace.mlps.push_back({.mlp = &*layer.dense});
    }
    if (layer.sharedGate.tensor) {
        const Matrix scores = project(layer.sharedGate, trace.mlpInput);
        std::ranges::transform(scores.all(), std::back_inserter(trace.mlps.back().shares),
                               [](float score) { return 1 / (1 + std::exp(-score)); });
    }
    const Matrix output = Matrix::zeros(stream.rows, stream.cols);
    for (MlpTrace& mlp : trace.mlps) {
        runMlp(layer, trace, mlp, output);
    }
    addTo(stream, layer.postMlpNorm, output, trace.isForGradients ? &trace.mlpOutput : nullptr);
}

} // namespace

Matrix embed(const Decoder& decoder, std::span<const std::uint32_t> tokens) {
    const Linear embedding = decoder.embedding();
    Matrix stream(tokens.size(), decoder.width());
    // In order of their rows, so that a quantizer makes each band once.
    std::vector<std::size_t> order(tokens.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t position) { return tokens[position]; });
    if (!order.empty() && tokens[order.back()] >= embedding.rows) {
        fail("{} has no row for the token {}", embedding.tensor->name, tokens[order.back()]);
    }
    forEachRow(order.size(), [&](std::size_t i) {
        readValues(*embedding.tensor, tokens[order[i]] * stream.cols, stream.row(order[i]));
        kernels::scale(decoder.embeddingScale(), stream.row(order[i]));
    });
    return stream;
}

void normalize(const Norm& norm, const Matrix& x) {
    const std::size_t size = norm.gains.size();
    forEachRow(norm.tensor ? x.rows * x.cols / size : 0, [&](std::size_t run) {
        const std::span values = x.all().subspan(run * size, size);
        const float meanSquare = kernels::dot(values, values.data()) / static_cast<float>(size);
        kernels::scaleEach(1 / std::sqrt(meanSquare + norm.epsilon), norm.gains.data(), values.data(), values);
    });
}

void runLayer(const DecoderLayer& layer, const Matrix& stream, LayerTrace* trace) {
    LayerTrace own;
    runAttention(layer, stream, trace ? *trace : own);
    own = {};
    runMlps(layer, stream, trace ? *trace : own);
}

Matrix logitsOf(const Matrix& hidden, const Matrix& weights, float cap) {
    Matrix logits(hidden.rows, weights.rows);
    multiplyInTiles(hidden, weights, Transposing::Second, logits);
    forEachRow(cap > 0 ? logits.rows : 0, [&](std::size_t token) { kernels::softCap(logits.row(token), cap); });
    return logits;
}

} // namespace ingot
