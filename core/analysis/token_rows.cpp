#include "core/analysis/token_rows.h"

#include "core/family/roles.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/reduce.h"
#include "core/model/folder.h"
#include "core/model/values.h"
#include "core/tokenizer/tokenizer.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

Vocabulary vocabularyBeside(const Checkpoint& checkpoint, std::uint64_t rows) {
    if (findValue(checkpoint.metadata, "tokenizer.ggml.tokens")) {
        return vocabularyOf(checkpoint);
    }
    // The hub keeps a model's ONNX files in a subfolder.
    const fs::path folder = checkpoint.path.parent_path();
    const Checkpoint above{.path = folder};
    Companions files(!checkpoint.isFolder && folder.filename() == "onnx" ? above : checkpoint);
    return readVocabulary(files, files.json("config.json"), rows);
}

} // namespace

bool hasTokenRows(const Tensor& tensor) {
    constexpr std::uint64_t fewestTokens = 256;
    constexpr std::uint64_t mostTokens = 2'000'000;
    constexpr std::uint64_t widest = 65536;
    if (tensor.shape.size() != 2 || tensor.shape[0] < fewestTokens || tensor.shape[0] > mostTokens ||
        tensor.shape[1] == 0 || tensor.shape[1] > widest || !tensor.isReadable()) {
        return false;
    }
    constexpr family::NamePattern names{.leafIs = "wte shared lm_head embed_in embed_out",
                                        .leafHas = "embed_tokens token_emb tok_emb word_emb"};
    return tensor.name == "output.weight" || family::TensorName(tensor.name).matches(names);
}

std::vector<std::string> readTokens(const Checkpoint& checkpoint, std::uint64_t rows) try {
    const Vocabulary vocabulary = vocabularyBeside(checkpoint, rows);
    std::vector<std::string> tokens;
    for (std::uint32_t id = 0; vocabulary.tokens.size() == rows && id < rows; ++id) {
        tokens.push_back(bytesOfToken(vocabulary, id));
    }
    return tokens;
} catch (const Error&) {
    return {};
}

std::vector<std::uint64_t> findUntrainedRows(const Tensor& tensor) {
    // Of a usual row's length. The tokens that GPT-2 is known never to have seen lie within it, and no others.
    constexpr double nearness = 0.1;
    const std::uint64_t rows = tensor.shape[0];
    const std::uint64_t width = tensor.shape[1];
    const std::uint64_t bandRows = divideUp(std::uint64_t{1} << 18, width);
    std::vector<double> squares(rows);
    std::vector<double> steps(rows); // The squared distance from the row before.
    parallelFor(divideUp(rows, bandRows), [&](std::size_t band) {
        const std::uint64_t first = band * bandRows;
        const std::uint64_t count = std::min(bandRows, rows - first);
        const std::uint64_t start = first == 0 ? 0 : first - 1;
        const Scratch<float> values((first + count - start) * width);
        readValues(tensor, start * width, values.span());
        const auto rowAt = [&](std::uint64_t row) {
            return kernels::FloatSpan(std::span<const float>(values.span().subspan((row - start) * width, width)));
        };
        for (std::uint64_t row = first; row < first + count; ++row) {
            const kernels::Errors apart = kernels::errors(rowAt(row), rowAt(row == 0 ? 0 : row - 1));
            squares[row] = std::isnan(apart.signal) ? HUGE_VAL : apart.signal;
            steps[row] = row == 0 ? HUGE_VAL : apart.noise;
        }
        Job::current().advance(count * width);
    });
    std::vector<double> sorted = squares;
    std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
    const double limit = nearness * nearness * sorted[rows / 2];
    std::vector<std::uint64_t> untrained;
    for (std::uint64_t row = 0; row < rows && std::isfinite(limit); ++row) {
        if (squares[row] < limit || steps[row] < limit || (row + 1 < rows && steps[row + 1] < limit)) {
            untrained.push_back(row);
        }
    }
    return untrained;
}

} // namespace ingot
