#include "core/kernels/bundles.h"

#include "tests/support/every_target.h"
#include "tests/support/fixtures.h"

namespace ingot::kernels {
namespace {

TEST(Bundles, AddProductsEitherWayRound) {
    const std::vector<float> values = test::randomValues(std::size_t{19} * 40, 1, 1);
    const MatrixView stored{values.data(), 19, 37, 40};
    test::forEveryTarget([&] {
        for (const MatrixView& matrix : {stored, stored.transposed()}) {
            const std::vector<float> bundle = test::randomValues(matrix.cols * bundleWidth, 2, 1);
            std::vector<float> out(matrix.rows * bundleWidth, 1);
            addProduct(matrix, bundle.data(), out.data());
            for (std::size_t at = 0; at < out.size(); ++at) {
                double expected = 1;
                for (std::size_t col = 0; col < matrix.cols; ++col) {
                    expected += values[at / bundleWidth * matrix.rowPitch + col * matrix.colPitch] *
                                bundle[col * bundleWidth + at % bundleWidth];
                }
                ASSERT_NEAR(out[at], expected, 1e-4);
            }
        }
    });
}

} // namespace
} // namespace ingot::kernels
