#include "core/run/forward.h"

#include "core/io/error.h"
#include "core/model/values.h"
#include "core/run/delta_net.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// `count` columns of each token's row of a table, times a factor.
Matrix lookUp(const Tensor& table, std::span<const std::uint32_t> tokens, std::size_t firstCol, std::size_t count,
              float factor) {
    // In order of their rows, so that a quantizer makes each band once.
    std::vector<std::size_t> order(tokens.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t position) { return tokens[position]; });
    if (!order.empty() && tokens[order.back()] >= table.shape.front()) {
        fail("{} has no row {}", table.name, tokens[order.back()]);
    }
    Matrix rows(tokens.size(), count);
    forEachRow(order.size(), [&](std::size_t i) {
        readValues(table, tokens[order[i]] * table.shape.back() + firstCol, rows.row(order[i]));
        kernels::scale(factor, rows.row(order[i]));
    });
    return rows;
}

/// Adds a sublayer's output to the stream, through its norm if it has one.
void addTo(const Stream& stream, const Norm& norm, const Matrix& output, Matrix* kept = nullptr) {
    if (kept != nullptr && !norm.gains.empty()) {
        *kept = Matrix::copyOf(output);
    }
    normalize(norm, output);
    add(output, stream.residual);
}

/// Of rows that have runs of `size` in pairs, the first or the second run of each pair.
Matrix halfOfEachPair(const Matrix& x, std::size_t size, std::size_t which) {
    Matrix half(x.rows, x.cols / 2);
    forEachRow(half.rows * half.cols / size,
               [&](std::size_t run) { std::copy_n(x.data + (2 * run + which) * size, size, half.data + run * size); });
    return half;
}

void addKeysAndValues(const Attention& attention, Stream& stream, LayerTrace& trace, AttentionInputs& inputs) {
    AttentionInputs& lent = stream.lent[attention.window == SIZE_MAX ? 0 : 1];
    if (!attention.key.tensor) {
        if (lent.keys.cols != attention.keyHeads * attention.headSize) {
            fail("a layer of the model shares keys that no layer before it makes");
        }
        inputs.keys = Matrix::copyOf(lent.keys);
        inputs.values = Matrix::copyOf(lent.values);
        return;
    }
    inputs.keys = project(attention.key, trace.attentionInput);
    inputs.values =
        attention.value.tensor ? project(attention.value, trace.attentionInput) : Matrix::copyOf(inputs.keys);
    trace.rawKeys = trace.isForGradients ? Matrix::copyOf(inputs.keys) : Matrix();
    normalize(attention.keyNorm, inputs.keys);
    normalize(attention.valueNorm, inputs.values);
    rotate(attention, inputs.keys);
    if (attention.lendsKeys) {
        lent = {{}, Matrix::copyOf(inputs.keys), Matrix::copyOf(inputs.values)};
    }
}

Matrix runAttention(const Attention& attention, Stream& stream, LayerTrace& trace) {
    AttentionInputs inputs{project(attention.query, trace.attentionInput)};
    const Matrix gates = attention.isGated ? halfOfEachPair(inputs.queries, attention.headSize, 1) : Matrix();
    if (attention.isGated) {
        inputs.queries = halfOfEachPair(inputs.queries, attention.headSize, 0);
    }
    trace.rawQueries = trace.isForGradients ? Matrix::copyOf(inputs.queries) : Matrix();
    normalize(attention.queryNorm, inputs.queries);
    rotate(attention, inputs.queries);
    addKeysAndValues(attention, stream, trace, inputs);
    trace.curvatures = trace.isForTuning ? curvaturesOf(attention, inputs) : HeadCurvatures();
    Matrix attended = attend(attention, inputs);
    forEachRow(gates.rows, [&](std::size_t token) {
        std::ranges::transform(attended.row(token), gates.row(token), attended.row(token).begin(),
                               [](float value, float gate) { return value * sigmoid(gate); });
    });
    trace.rotated = trace.isForGradients ? std::move(inputs) : AttentionInputs();
    return attended;
}

/// Gives each token to the experts that score highest.
std::vector<MlpTrace> route(const Experts& experts, const Matrix& input) {
    std::vector<MlpTrace> routes(experts.mlps.size());
    const Matrix scores = project(experts.router, input);
    std::vector<std::uint32_t> order(routes.size());
    for (std::uint32_t token = 0; token < input.rows; ++token) {
        const std::span shares = scores.row(token);
        float sum = kernels::exponentiate(shares, kernels::largest(shares));
        std::iota(order.begin(), order.end(), 0);
        const std::span chosen = std::span(order).first(experts.used);
        if (std::isfinite(sum)) {
            std::ranges::partial_sort(order, order.begin() + std::ssize(chosen), std::greater(),
                                      [&](std::uint32_t expert) { return shares[expert]; });
        }
        sum = experts.normalizesShares
                  ? std::accumulate(chosen.begin(), chosen.end(), 0.0F,
                                    [&](float total, std::uint32_t expert) { return total + shares[expert]; })
                  : sum;
        for (const std::uint32_t expert : chosen) {
            routes[expert].tokens.push_back(token);
            routes[expert].shares.push_back(shares[expert] / sum *
                                            (experts.scales.empty() ? 1 : experts.scales[expert]));
        }
    }
    for (std::size_t expert = 0; expert < routes.size(); ++expert) {
        routes[expert].mlp = &experts.mlps[expert];
    }
    std::erase_if(routes, [](const MlpTrace& expert) { return expert.tokens.empty(); });
    return routes;
}

/// Adds its share to the output.
void runMlp(kernels::Activation activation, const Matrix& allInputs, bool isForGradients, MlpTrace& mlp,
            const Matrix& output) {
    const bool isRouted = !mlp.tokens.empty();
    mlp.routed = Matrix(mlp.tokens.size(), output.cols);
    forEachRow(mlp.tokens.size(),
               [&](std::size_t i) { std::ranges::copy(allInputs.row(mlp.tokens[i]), mlp.routed.row(i).begin()); });
    const Matrix& input = isRouted ? mlp.routed : allInputs;
    mlp.hidden = project(mlp.mlp->up, input);
    mlp.up = isForGradients ? Matrix::copyOf(mlp.hidden) : Matrix();
    if (mlp.mlp->gate.tensor) {
        Matrix gate = project(mlp.mlp->gate, input);
        applyGate(activation, gate, mlp.hidden);
        mlp.gate = isForGradients ? std::move(gate) : Matrix();
    } else {
        activate(activation, mlp.hidden);
    }
    const Matrix result = project(mlp.mlp->down, mlp.hidden);
    forEachRow(input.rows, [&](std::size_t i) {
        kernels::addScaled(mlp.shares.empty() ? 1 : mlp.shares[i], result.row(i).data(),
                           output.row(isRouted ? mlp.tokens[i] : i));
    });
}

Matrix runExperts(const DecoderLayer& layer, const Matrix& residual, LayerTrace& trace) {
    const Experts& experts = layer.experts;
    const bool hasOwnNorms = experts.inputNorm.tensor != nullptr;
    const Matrix ownInput = hasOwnNorms ? normalized(experts.inputNorm, residual) : Matrix();
    trace.mlps =
        hasOwnNorms ? route(experts, normalized(experts.routerNorm, residual)) : route(experts, trace.mlpInput);
    Matrix output = Matrix::zeros(residual.rows, residual.cols);
    for (MlpTrace& mlp : trace.mlps) {
        runMlp(layer.activation, hasOwnNorms ? ownInput : trace.mlpInput, trace.isForGradients, mlp, output);
    }
    normalize(experts.outputNorm, output);
    return output;
}

Matrix runMlps(const DecoderLayer& layer, const Matrix& residual, LayerTrace& trace) {
    const Matrix ofExperts = layer.experts.mlps.empty() ? Matrix() : runExperts(layer, residual, trace);
    Matrix output = Matrix::zeros(residual.rows, residual.cols);
    if (layer.dense) {
        MlpTrace& dense = trace.mlps.emplace_back(MlpTrace{.mlp = &*layer.dense});
        const Matrix scores =
            layer.experts.sharedGate.tensor ? project(layer.experts.sharedGate, trace.mlpInput) : Matrix();
        std::ranges::transform(scores.all(), std::back_inserter(dense.shares), sigmoid);
        runMlp(layer.activation, trace.mlpInput, trace.isForGradients, dense, output);
        normalize(layer.experts.denseOutputNorm, output);
    }
    if (ofExperts.rows > 0) {
        add(ofExperts, output);
    }
    return output;
}

void addLayerEmbedding(const DecoderLayer& layer, const Stream& stream, LayerTrace& trace) {
    const LayerEmbedding& embedding = layer.embedding;
    trace.embeddingGateInput = Matrix::copyOf(stream.residual);
    trace.gatedEmbedding = project(embedding.projection, stream.embedded);
    const Matrix& input = trace.gatedEmbedding;
    kernels::scale(1 / std::sqrt(static_cast<float>(stream.embedded.cols)), input.all());
    normalize(embedding.projectionNorm, input);
    add(lookUp(*embedding.table, stream.tokens, embedding.firstCol, input.cols,
               std::sqrt(static_cast<float>(input.cols))),
        input);
    kernels::scale(std::sqrt(0.5F), input.all());
    applyGate(layer.activation, project(embedding.gate, stream.residual), input);
    addTo(stream, embedding.outputNorm, project(embedding.output, input));
}

} // namespace

Stream embed(const Decoder& decoder, std::span<const std::uint32_t> tokens) {
    Stream stream{lookUp(*decoder.embedding().tensor, tokens, 0, decoder.width(), decoder.embeddingScale()), tokens};
    if (decoder.expects("position_embd")) {
        std::vector<std::uint32_t> positions(tokens.size());
        std::ranges::generate(positions, [next = 0U]() mutable { return next++ % windowSize; });
        const Linear table =
            decoder.linear("position_embd", decoder.config().size("max_position_embeddings"), decoder.width());
        add(lookUp(*table.tensor, positions, 0, decoder.width(), 1), stream.residual);
    }
    stream.embedded = decoder.find("per_layer_token_embd.weight") ? Matrix::copyOf(stream.residual) : Matrix();
    return stream;
}

void runLayer(const DecoderLayer& layer, Stream& stream, LayerTrace* trace) {
    LayerTrace own;
    LayerTrace& kept = trace ? *trace : own;
    kept.attentionInput = normalized(layer.attentionNorm, stream.residual);
    kept.attended = layer.deltaNet ? runDeltaNet(*layer.deltaNet, kept.attentionInput)
                                   : runAttention(layer.attention, stream, kept);
    addTo(stream, layer.postAttentionNorm,
          project(layer.deltaNet ? layer.deltaNet->output : layer.attention.output, kept.attended),
          kept.isForGradients ? &kept.attentionOutput : nullptr);
    own = {};

    kept.middle = kept.isForGradients ? Matrix::copyOf(stream.residual) : Matrix();
    kept.mlpInput = normalized(layer.mlpNorm, stream.residual);
    addTo(stream, layer.postMlpNorm, runMlps(layer, stream.residual, kept),
          kept.isForGradients ? &kept.mlpOutput : nullptr);
    if (layer.embedding.table) {
        addLayerEmbedding(layer, stream, kept);
    }
    if (layer.outputScale != 1) {
        kernels::scale(layer.outputScale, stream.residual.all());
    }
}

Matrix logitsOf(const Matrix& hidden, const Matrix& weights, float cap) {
    Matrix logits(hidden.rows, weights.rows);
    multiplyInTiles(hidden, weights, Transposing::Second, logits);
    forEachRow(cap > 0 ? logits.rows : 0, [&](std::size_t token) { kernels::softCap(logits.row(token), cap); });
    return logits;
}

} // namespace ingot
