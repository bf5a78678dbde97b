#include "core/quant/guessed_importance.h"

#include "core/blocks/importance.h"
#include "core/model/values.h"

#include <algorithm>

namespace ingot {
namespace {

/// In runs that are spread over the tensor, since heads and experts differ.
std::vector<float> sampleOfRows(const Tensor& tensor) {
    constexpr std::uint64_t runs = 8;
    constexpr std::uint64_t longestRun = 16;
    constexpr std::uint64_t mostValues = std::uint64_t{1} << 22;
    const std::uint64_t cols = tensor.shape.back();
    const std::uint64_t rows = tensor.count() / cols;
    const std::uint64_t runSize = std::min({longestRun, rows / runs, mostValues / runs / cols}) * cols;
    std::vector<float> sample(runs * runSize);
    const std::uint64_t pitch = rows / runs * cols;
    // Runs that touch are one read.
    const std::uint64_t readSize = runSize == pitch ? sample.size() : runSize;
    for (std::uint64_t run = 0; run * readSize < sample.size(); ++run) {
        readValues(tensor, run * pitch, std::span(sample).subspan(run * readSize, readSize));
    }
    return sample;
}

} // namespace

const float* GuessedImportance::of(const Tensor& tensor) const {
    once_([&] { columns_ = blocks::guessImportance(sampleOfRows(tensor), tensor.shape.back()); });
    return columns_.data();
}

} // namespace ingot
