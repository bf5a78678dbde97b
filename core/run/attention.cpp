#include "core/run/attention.h"

#include "core/io/job.h"
#include "core/io/scratch.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Queries go in blocks, so that the keys after a block cost nothing.
constexpr std::size_t blockSize = 64;

/// Some queries of one head, and the keys that they may see.
struct Block {
    std::size_t start; ///< The row of the window's first token.
    std::size_t first; ///< Within the window.
    std::size_t count;
    std::size_t queryCol;
    std::size_t keyCol;
    std::size_t headSize;

    [[nodiscard]] MatrixView ofQueries(const MatrixView& all) const {
        return all.rowRange(start + first, count).colRange(queryCol, headSize);
    }
    [[nodiscard]] MatrixView ofKeys(const MatrixView& all) const {
        return all.rowRange(start, first + count).colRange(keyCol, headSize);
    }
};

/// Calls visit(block, shares) with how much each query takes from each key. One thread has all of a key head's blocks.
template <typename Visit>
void forEachBlock(const Attention& attention, const AttentionInputs& inputs, const Visit& visit) {
    const std::size_t tokens = inputs.queries.rows;
    const std::size_t group = attention.heads / attention.keyHeads;
    parallelFor(divideUp(tokens, windowSize) * attention.keyHeads, [&](std::size_t task) {
        const std::size_t start = task / attention.keyHeads * windowSize;
        const std::size_t keyHead = task % attention.keyHeads;
        const std::size_t length = std::min(windowSize, tokens - start);
        const Scratch<float> room(blockSize * length);
        for (std::size_t step = 0; step < group * divideUp(length, blockSize); ++step) {
            const std::size_t first = step / group * blockSize;
            const Block block{start,
                              first,
                              std::min(blockSize, length - first),
                              (keyHead * group + step % group) * attention.headSize,
                              keyHead * attention.headSize,
                              attention.headSize};
            const MatrixView shares{room.data(), block.count, first + block.count, first + block.count};
            multiply(block.ofQueries(inputs.queries), block.ofKeys(inputs.keys), Transposing::Second, shares,
                     attention.scale);
            for (std::size_t query = 0; query < block.count; ++query) {
                const std::size_t end = first + query + 1;
                const std::size_t begin = end - std::min(end, attention.window);
                const std::span seen = shares.row(query).subspan(begin, end - begin);
                if (attention.softCap > 0) {
                    kernels::softCap(seen, attention.softCap);
                }
                const float sink =
                    attention.sinks.empty() ? -HUGE_VALF : attention.sinks[block.queryCol / block.headSize];
                const float top = std::max(kernels::largest(seen), sink);
                kernels::scale(1 / (kernels::exponentiate(seen, top) + std::exp(sink - top)), seen);
                std::ranges::fill(shares.row(query).first(begin), 0.0F);
                std::ranges::fill(shares.row(query).subspan(end), 0.0F);
            }
            visit(block, shares);
        }
    });
}

} // namespace

void rotate(const Attention& attention, const Matrix& heads, bool isBackward) {
    const Rope& rope = attention.rope;
    const std::size_t pairs = rope.frequencies.size();
    if (pairs == 0) {
        return;
    }
    const std::size_t stride = rope.arePairsAdjacent ? 2 : 1;
    const std::size_t apart = rope.arePairsAdjacent ? 1 : pairs;
    forEachRow(std::min(heads.rows, windowSize), [&](std::size_t position) {
        const Scratch<float> cosines(pairs);
        const Scratch<float> sines(pairs);
        for (std::size_t pair = 0; pair < pairs; ++pair) {
            const auto angle = static_cast<float>(static_cast<double>(position) * rope.frequencies[pair]);
            cosines[pair] = rope.gain * std::cos(angle);
            sines[pair] = rope.gain * std::sin(isBackward ? -angle : angle);
        }
        for (std::size_t token = position; token < heads.rows; token += windowSize) {
            for (std::size_t head = 0; head < heads.cols; head += attention.headSize) {
                for (std::size_t pair = 0; pair < pairs; ++pair) {
                    float* first = &heads.row(token)[head + pair * stride];
                    const float x = first[0];
                    first[0] = x * cosines[pair] - first[apart] * sines[pair];
                    first[apart] = x * sines[pair] + first[apart] * cosines[pair];
                }
            }
        }
    });
}

Matrix attend(const Attention& attention, const AttentionInputs& inputs) {
    Matrix result(inputs.queries.rows, inputs.queries.cols);
    forEachBlock(attention, inputs, [&](const Block& block, const MatrixView& shares) {
        multiply(shares, block.ofKeys(inputs.values), Transposing::Neither, block.ofQueries(result));
    });
    return result;
}

AttentionInputs attendBackward(const Attention& attention, const AttentionInputs& inputs, const Matrix& gradient) {
    AttentionInputs result{Matrix(gradient.rows, gradient.cols), Matrix::zeros(gradient.rows, inputs.keys.cols),
                           Matrix::zeros(gradient.rows, inputs.keys.cols)};
    forEachBlock(attention, inputs, [&](const Block& block, const MatrixView& shares) {
        multiply(shares, block.ofQueries(gradient), Transposing::First, block.ofKeys(result.values), 1, 1);
        const Scratch<float> room(shares.rows * shares.cols);
        const MatrixView scores{room.data(), shares.rows, shares.cols, shares.cols};
        multiply(block.ofQueries(gradient), block.ofKeys(inputs.values), Transposing::Second, scores);
        for (std::size_t query = 0; query < scores.rows; ++query) {
            const std::span row = scores.row(query);
            const float mean = kernels::dot(row, shares.row(query).data());
            kernels::scaleEach(1, shares.row(query).data(), row.data(), row);
            kernels::addScaled(-mean, shares.row(query).data(), row);
        }
        multiply(scores, block.ofKeys(inputs.keys), Transposing::Neither, block.ofQueries(result.queries),
                 attention.scale);
        multiply(scores, block.ofQueries(inputs.queries), Transposing::First, block.ofKeys(result.keys),
                 attention.scale, 1);
    });
    return result;
}

} // namespace ingot
