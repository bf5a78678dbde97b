#include "core/run/layer_inputs.h"

#include "core/io/error.h"
#include "core/run/texts.h"
#include "core/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

constexpr std::size_t fewestTokens = 128;

/// Adds the squares of each column, over their mean, to the source that it comes from.
void addEnergy(const LayerInput& input, std::span<const float> squares, std::vector<double>& energy) {
    const double mean = std::reduce(squares.begin(), squares.end(), 0.0) / static_cast<double>(squares.size());
    for (std::size_t col = 0; col < squares.size(); ++col) {
        energy[input.sourceOf(col)] += mean > 0 && std::isfinite(mean) ? squares[col] / mean : 1;
    }
}

/// From what an error in each column costs, and the weights' energy in each source.
std::vector<float> factorsOf(const LayerInput& input, std::span<const float> costs, std::span<const double> ofWeights) {
    // A quarter would suit a scale for each row. In small groups, a column that stands out coarsens its neighbours.
    constexpr double exponent = 0.19;
    constexpr double widest = 16;
    std::vector<double> logs(ofWeights.size(), 1e-6);
    addEnergy(input, costs, logs);
    std::ranges::transform(logs, ofWeights, logs.begin(),
                           [](double x, double w) { return std::log(x / w) * exponent; });
    const double mean = std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size());
    std::vector<float> factors(costs.size());
    for (std::size_t col = 0; col < factors.size(); ++col) {
        factors[col] = static_cast<float>(std::clamp(std::exp(logs[input.sourceOf(col)] - mean), 1 / widest, widest));
    }
    return factors;
}

} // namespace

std::vector<LayerInput> inputsOf(const DecoderLayer& layer, const LayerTrace& trace) {
    const Attention& attention = layer.attention;
    const auto ifBare = [](const Linear& producer) {
        return producer.tensor != nullptr && producer.bias.empty() && producer.tensor->shape.size() == 2 ? &producer
                                                                                                         : nullptr;
    };
    const auto ifPlain = [](const Norm& norm) { return norm.bias.empty() ? &norm : nullptr; };
    std::vector<LayerInput> inputs;
    if (const std::optional<DeltaNet>& net = layer.deltaNet) {
        inputs.push_back({&trace.attended, {&net->output}});
        inputs.push_back(
            {&trace.attentionInput, {&net->mixed, &net->gate, &net->decay, &net->strength}, &layer.attentionNorm});
    } else {
        inputs.push_back({&trace.attended,
                          {&attention.output},
                          nullptr,
                          attention.valueNorm.gains.empty() ? ifBare(attention.value) : nullptr,
                          attention.headSize,
                          attention.heads / attention.keyHeads});
        inputs.push_back({.activations = &trace.attentionInput,
                          .readers = {&attention.query, &attention.key, &attention.value},
                          .norm = ifPlain(layer.attentionNorm),
                          .isOfStream = true,
                          .headCurvatures = {{&attention.query, &trace.curvatures.queries},
                                             {&attention.key, &trace.curvatures.keys}}});
    }
    for (const MlpTrace& mlp : trace.mlps) {
        if (mlp.hidden.rows >= fewestTokens) {
            inputs.push_back(
                {&mlp.hidden, {&mlp.mlp->down}, nullptr, mlp.mlp->gate.tensor ? ifBare(mlp.mlp->up) : nullptr});
            inputs.push_back({.activations = mlp.tokens.empty() ? &trace.mlpInput : &mlp.routed,
                              .readers = {&mlp.mlp->gate, &mlp.mlp->up},
                              .norm = layer.experts.mlps.empty() ? ifPlain(layer.mlpNorm) : nullptr,
                              .isOfStream = mlp.tokens.empty()});
        }
    }
    if (layer.embedding.table) {
        inputs.push_back({&trace.gatedEmbedding, {&layer.embedding.output}});
        inputs.push_back({&trace.embeddingGateInput, {&layer.embedding.gate}});
    }
    for (LayerInput& input : inputs) {
        std::erase_if(input.readers, [](const Linear* reader) { return reader->tensor == nullptr; });
        std::erase_if(input.headCurvatures, [](const auto& ofReader) { return ofReader.second->rows == 0; });
    }
    return inputs;
}

Matrix LayerInput::headCurvaturesOf(const Tensor& tensor) const {
    Matrix all;
    for (const auto& [linear, curvatures] : headCurvatures) {
        if (linear->tensor == &tensor) {
            all = all.rows > 0 ? std::move(all) : Matrix::zeros(tensor.shape.front(), curvatures->cols);
            std::ranges::copy(curvatures->all(), all.row(linear->firstRow).begin());
        }
    }
    return all;
}

LayerInput inputOfHead(const Decoder& decoder, const Matrix& hidden, const Linear& head, const Norm& norm) {
    // A tied head's columns are the embedding's too, so no norm can take their factors.
    return {&hidden, {&head}, head.tensor != decoder.embedding().tensor && norm.bias.empty() ? &norm : nullptr};
}

ErrorFeedback feedbackFor(const LayerInput& input, bool balances, std::size_t runSize) {
    const Matrix& activations = *input.activations;
    // Heads that have nothing to say attend to the first token, so an error there reaches all the others.
    constexpr float sinkWeight = 1024;
    const Matrix sinks = Matrix::copyOf(
        {activations.data, divideUp(activations.rows, windowSize), activations.cols, activations.pitch * windowSize});
    const ErrorFeedback::Options options{runSize, input.isOfStream ? &sinks : nullptr, sinkWeight};
    if (!balances || (!input.norm && !input.producer)) {
        return {activations, std::vector<float>(activations.cols, 1), options};
    }
    std::vector<double> ofWeights(activations.cols / input.headGroup, 1e-6);
    for (const Linear* reader : input.readers) {
        addEnergy(input, columnSquares(reader->weights()), ofWeights);
    }
    // A loud column whose errors others make up for needs less room than its input's size suggests.
    ErrorFeedback feedback(activations, factorsOf(input, columnSquares(activations), ofWeights), options);
    std::vector<float> costs = feedback.costs();
    std::ranges::transform(costs, feedback.factors(), costs.begin(),
                           [](float cost, float factor) { return cost * factor * factor; });
    feedback.setFactors(factorsOf(input, costs, ofWeights));
    return feedback;
}

std::vector<std::uint32_t> calibrationTokens(const Decoder& decoder, const fs::path& text, std::size_t most) {
    const Vocabulary vocabulary = decoder.vocabulary();
    const std::vector<std::uint32_t> all = tokenize(vocabulary, readText(text, calibrationText));
    if (all.size() < fewestTokens) {
        fail("{}: has only {} tokens, and tuning needs at least {}; a few pages are best", text.string(), all.size(),
             fewestTokens);
    }
    const std::size_t there = divideUp(all.size(), windowSize);
    const std::size_t taken = std::min(there, most / windowSize);
    std::vector<std::uint32_t> tokens;
    for (std::size_t window = 0; window < taken; ++window) {
        const std::size_t first = window * there / taken * windowSize;
        std::ranges::copy(std::span(all).subspan(first, std::min(windowSize, all.size() - first)),
                          std::back_inserter(tokens));
        // A model that expects a first token behaves differently without it.
        tokens[window * windowSize] = vocabulary.addsBos ? all.front() : all[first];
    }
    return tokens;
}

} // namespace ingot
