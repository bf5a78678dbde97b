#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/kernels/rotation.h"
#include "core/model/values.h"
#include "tests/support/every_target.h"
#include "tests/support/fixtures.h"

#include <random>

namespace ingot {
namespace {

/// Each digit in base 4 on the anti-diagonal changes the sign.
double hadamardAt(std::size_t row, std::size_t col, std::size_t size) {
    double entry = 1;
    for (; size > 1; size /= 4, row /= 4, col /= 4) {
        entry *= row % 4 + col % 4 == 3 ? -0.5 : 0.5;
    }
    return entry;
}

TEST(Rotation, IsTheHadamardMatrixWithTheSameBitsOnEveryInstructionSet) {
    for (const std::size_t size : {4U, 16U, 64U, 256U, 1024U}) {
        const std::vector<float> values = test::randomValues(3 * size, 1, 1);
        std::vector<float> first = values;
        kernels::rotate(first, size);
        for (std::size_t i = 0; i < values.size(); ++i) {
            double expected = 0;
            for (std::size_t k = 0; k < size; ++k) {
                expected += hadamardAt(i % size, k, size) * values[i / size * size + k];
            }
            ASSERT_NEAR(first[i], expected, 1e-5);
        }
        test::forEveryTarget([&] {
            std::vector<float> again = values;
            kernels::rotate(again, size);
            EXPECT_EQ(again, first);
        });
    }
}

TEST(ComfyUi, AnyRectangleOfAWeightIsPartOfTheWhole) {
    constexpr std::uint64_t rows = 288;
    constexpr std::uint64_t cols = 320;
    const Tensor source = test::randomTensor("l.weight", {rows, cols}, DType::BF16);
    std::mt19937 random(1);
    for (const Scheme& scheme : parseSchemes({"int8", "mxfp8", "nvfp4"})) {
        const Tensor weight = safetensors::toComfyUi(source, DType::BF16, {.scheme = scheme}, false);
        const std::vector<float> whole = test::valuesOf(weight);
        for (int trial = 0; trial < 20; ++trial) {
            Rect rect{random() % rows, random() % cols};
            rect.rows = 1 + random() % (rows - rect.row);
            rect.cols = 1 + random() % (cols - rect.col);
            std::vector<float> part(rect.count());
            readValues(weight, cols, rect, part);
            for (std::size_t i = 0; i < part.size(); ++i) {
                ASSERT_EQ(part[i], whole[(rect.row + i / rect.cols) * cols + rect.col + i % rect.cols])
                    << scheme.name();
            }
        }
    }
}

} // namespace
} // namespace ingot
