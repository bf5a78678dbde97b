#include "core/run/compare_outputs.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/run/forward.h"
#include "core/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// Bounds the memory for a long text.
constexpr std::size_t tokensAtOnce = 8 * windowSize;

/// One model's prediction at one position, summed up as the vocabulary goes by.
struct Prediction {
    float top = -std::numeric_limits<float>::infinity();
    std::uint32_t topToken = 0;
    double sum = 0; ///< Of exp(logit - top).
    float logitOfNext = 0;

    /// Leaves exp(logit - top) in `logits`, and returns what earlier sums are to be multiplied by.
    double add(std::span<float> logits, std::size_t firstId, std::size_t next) {
        const float before = top;
        if (const float most = kernels::largest(logits); most > top) {
            top = most;
            topToken = static_cast<std::uint32_t>(
                firstId + static_cast<std::size_t>(std::ranges::find(logits, most) - logits.begin()));
        }
        logitOfNext = next - firstId < logits.size() ? logits[next - firstId] : logitOfNext;
        const double rescale = std::exp(static_cast<double>(before) - top);
        sum = sum * rescale + kernels::exponentiate(logits, top);
        return rescale;
    }

    [[nodiscard]] double logSum() const { return top + std::log(sum); }
};

struct Position {
    Prediction before;
    Prediction after;
    double gap = 0; ///< The sum of the first model's exp(logit - top) times the difference of the logits.

    [[nodiscard]] double kl() const { return gap / before.sum - before.logSum() + after.logSum(); }
};

double distanceBetween(const Matrix& before, const Matrix& after) {
    std::vector<double> distances(before.rows);
    forEachRow(before.rows, [&](std::size_t token) {
        const std::span first = before.row(token);
        const Scratch<float> error(first.size());
        std::ranges::transform(first, after.row(token), error.data(), std::minus());
        distances[token] =
            std::sqrt(kernels::dot(error.span(), error.data()) / std::max(kernels::dot(first, first.data()), 1e-30F));
    });
    return std::reduce(distances.begin(), distances.end());
}

class Comparer {
public:
    Comparer(const CheckpointPtr& before, const CheckpointPtr& after) : before_(before), after_(after) {
        if (before_.head().rows != after_.head().rows) {
            fail("{} has {} tokens and {} has {}, so their predictions cannot be compared", before->path.string(),
                 before_.head().rows, after->path.string(), after_.head().rows);
        }
        const bool areAlike =
            before_.width() == after_.width() && before_.config().layers() == after_.config().layers();
        result_.layerErrors.resize(areAlike ? before_.config().layers() : 0);
    }

    OutputComparison compare(std::string_view text) && {
        const Vocabulary vocabulary = before_.vocabulary();
        const std::vector<std::uint32_t> tokens = tokenize(vocabulary, text);
        if (tokens.size() < 2) {
            fail("the text is too short to run a model on; give at least a sentence");
        }
        Job::current().begin(tokens.size() * (before_.config().layers() + after_.config().layers() + stepsForHead));
        positions_.resize(tokens.size());
        for (std::size_t first = 0; first < tokens.size(); first += tokensAtOnce) {
            const std::size_t count = std::min(tokensAtOnce, tokens.size() - first);
            run(std::span(tokens).subspan(first, count), std::span(positions_).subspan(first, count));
        }
        const auto textOf = [&](std::uint32_t id) {
            return id < vocabulary.tokens.size() ? bytesOfToken(vocabulary, id) : "";
        };
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            const Position& at = positions_[i];
            result_.tokens.push_back({textOf(tokens[i]), textOf(at.before.topToken), textOf(at.after.topToken),
                                      at.before.topToken == at.after.topToken, std::max(at.kl(), 0.0)});
        }
        summarize();
        return std::move(result_);
    }

private:
    /// The two heads take about as long as this many layers.
    static constexpr std::size_t stepsForHead = 8;

    void run(std::span<const std::uint32_t> tokens, std::span<Position> positions) {
        const std::array decoders{&before_, &after_};
        std::array streams{embed(before_, tokens), embed(after_, tokens)};
        for (std::uint32_t layer = 0; layer < std::max(before_.config().layers(), after_.config().layers()); ++layer) {
            for (std::size_t side = 0; side < decoders.size(); ++side) {
                if (layer < decoders[side]->config().layers()) {
                    runLayer(decoders[side]->layer(layer, std::min(positions_.size(), windowSize)), streams[side]);
                    Job::current().advance(tokens.size());
                }
            }
            if (layer < result_.layerErrors.size()) {
                result_.layerErrors[layer] +=
                    distanceBetween(streams[0].residual, streams[1].residual) / static_cast<double>(positions_.size());
            }
        }
        normalize(before_.finalNorm(), streams[0].residual);
        normalize(after_.finalNorm(), streams[1].residual);
        const std::size_t vocabulary = before_.head().rows;
        for (std::size_t first = 0; first < vocabulary; first += logitsAtOnce) {
            const auto logits = [&](std::size_t side) {
                return logitsOf(
                    streams[side].residual,
                    Matrix::ofRows(*decoders[side]->head().tensor, first, std::min(logitsAtOnce, vocabulary - first)),
                    decoders[side]->logitCap());
            };
            addLogits(logits(0), logits(1), first, tokens, positions);
            Job::current().advance(tokens.size() * stepsForHead * logitsAtOnce / vocabulary);
        }
    }

    static void addLogits(const Matrix& before, const Matrix& after, std::size_t firstId,
                          std::span<const std::uint32_t> tokens, std::span<Position> positions) {
        forEachRow(tokens.size(), [&](std::size_t i) {
            const std::size_t next = tokens[std::min(i + 1, tokens.size() - 1)];
            const Scratch<float> gaps(before.cols);
            std::ranges::copy(before.row(i), gaps.data());
            kernels::addScaled(-1, after.row(i).data(), gaps.span());
            Position& at = positions[i];
            at.gap *= at.before.add(before.row(i), firstId, next);
            at.gap += kernels::dot(before.row(i), gaps.data());
            at.after.add(after.row(i), firstId, next);
        });
    }

    void summarize() {
        constexpr std::size_t runSize = 32;
        const auto count = static_cast<double>(positions_.size());
        std::vector<double> runs(divideUp(positions_.size(), runSize));
        double predicted = 0;
        for (std::size_t i = 0; i < positions_.size(); ++i) {
            const Position& at = positions_[i];
            result_.kl += result_.tokens[i].kl / count;
            result_.sameTop += result_.tokens[i].isSameTop ? 1 : 0;
            // The last token of a window has none to predict.
            if ((i + 1) % windowSize != 0 && i + 1 < positions_.size()) {
                ++predicted;
                result_.perplexityBefore += at.before.logSum() - at.before.logitOfNext;
                result_.perplexityAfter += at.after.logSum() - at.after.logitOfNext;
            }
        }
        result_.sameTop /= count;
        result_.perplexityBefore = std::exp(result_.perplexityBefore / predicted);
        result_.perplexityAfter = std::exp(result_.perplexityAfter / predicted);
        for (std::size_t i = 0; i < positions_.size(); ++i) {
            runs[i / runSize] += result_.tokens[i].kl - result_.kl;
        }
        const auto samples = static_cast<double>(runs.size());
        result_.klUncertainty =
            runs.size() < 2
                ? result_.kl
                : std::sqrt(std::inner_product(runs.begin(), runs.end(), runs.begin(), 0.0) * samples / (samples - 1)) /
                      count;
    }

    Decoder before_;
    Decoder after_;
    std::vector<Position> positions_;
    OutputComparison result_;
};

/// A KL divergence below this is very close.
constexpr double veryClose = 0.03;

} // namespace

bool OutputComparison::isWorthImproving() const {
    return kl >= veryClose;
}

std::string_view OutputComparison::verdict() const {
    constexpr auto scale =
        std::to_array<std::pair<double, std::string_view>>({{0.003, "As good as the original"},
                                                            {veryClose, "Very close to the original"},
                                                            {0.08, "Close to the original"},
                                                            {0.2, "Noticeably changed"},
                                                            {1, "Clearly worse"}});
    const auto* step = std::ranges::find_if(scale, [&](const auto& each) { return kl < each.first; });
    return step == scale.end() ? "Ruined" : step->second;
}

OutputComparison compareOutputs(const CheckpointPtr& before, const CheckpointPtr& after, std::string_view text) {
    return Comparer(before, after).compare(text);
}

} // namespace ingot
