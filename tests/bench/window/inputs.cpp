#include "tests/bench/window/inputs.h"

#include "core/convert/export.h"
#include "tests/support/fixtures.h"

#include <fmt/core.h>

namespace ingot::bench {

fs::path writeModel(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols) {
    // Tensors repeat one stretch of random values, each from its own place in it.
    constexpr std::uint64_t stretch = 1 << 21;
    const Bytes noise = test::randomTensor({}, {2 * stretch}, DType::BF16).bytes;
    const std::size_t perLayer = std::max<std::size_t>(3, count / 60);
    Checkpoint checkpoint{.format = "safetensors"};
    for (std::size_t i = 0; i < count; ++i) {
        std::vector<Bytes> pieces;
        for (std::uint64_t done = 0; done < rows * cols; done += stretch) {
            pieces.push_back(noise.slice(2 * i, 2 * std::min(stretch, rows * cols - done)));
        }
        checkpoint.tensors.push_back(
            {.name = fmt::format("model.layers.{}.mlp.experts.{}.{}_proj.weight", i / perLayer, i % perLayer / 3,
                                 std::array{"down", "gate", "up"}[i % perLayer % 3]),
             .shape = {rows, cols},
             .dtype = DType::BF16,
             .id = static_cast<std::uint32_t>(i),
             .bytes = Bytes::join(std::move(pieces))});
    }
    exportCheckpoint(Converter(std::make_shared<Checkpoint>(std::move(checkpoint))), {}, path, true);
    return path;
}

} // namespace ingot::bench
