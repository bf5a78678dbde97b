#include "core/model/low_rank.h"
#include "tests/support/every_target.h"
#include "tests/support/fixtures.h"

#include <random>

namespace ingot::test {
namespace {

/// The definition: one product after another, in f32.
std::vector<float> plainSum(std::vector<float> base, const Tensor& down, const Tensor& up, bool isTransposed) {
    const std::vector<float> a = valuesOf(down);
    const std::vector<float> b = valuesOf(up);
    const std::size_t rank = down.shape[0];
    const std::size_t ins = down.shape[1];
    const std::size_t outs = up.shape[0];
    for (std::size_t out = 0; out < outs; ++out) {
        for (std::size_t in = 0; in < ins; ++in) {
            float sum = 0;
            for (std::size_t k = 0; k < rank; ++k) {
                sum += b[out * rank + k] * a[k * ins + in];
            }
            base[isTransposed ? in * outs + out : out * ins + in] += sum * 1.7F;
        }
    }
    return base;
}

TEST(LowRank, GivesTheSameBitsOnEveryCpuHoweverTheRowsAreCut) {
    std::mt19937 random(1);
    const auto upTo = [&](std::uint64_t most) { return 1 + random() % most; };
    for (unsigned trial = 0; trial < 60; ++trial) {
        const std::uint64_t rank = upTo(20);
        const Tensor down = randomTensor("a", {rank, upTo(70)}, trial % 3 == 0 ? DType::BF16 : DType::F32, trial);
        const Tensor up = randomTensor("b", {upTo(70), rank}, trial % 5 == 0 ? DType::F16 : DType::F32, trial + 100);
        const bool isTransposed = trial % 2 == 0;
        const std::vector<float> base = randomValues(down.shape[1] * up.shape[0], trial, 1e-3F);
        forEveryTarget([&] {
            const LowRank product(down, up, 1.7F, isTransposed);
            std::vector<float> sum = base;
            for (std::uint64_t row = 0, count = 0; row < product.rows(); row += count) {
                count = upTo(product.rows() - row);
                product.addTo(row, std::span(sum).subspan(row * product.cols(), count * product.cols()));
            }
            EXPECT_EQ(sum, plainSum(base, down, up, isTransposed));
        });
    }
}

} // namespace
} // namespace ingot::test
