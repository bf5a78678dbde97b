#include "tests/bench/window/inputs.h"

#include "tests/support/fixtures.h"

#include <fmt/core.h>

#include <fstream>

namespace ingot::bench {

fs::path writeModel(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols) {
    const std::uint64_t size = byteCount(DType::BF16, rows * cols);
    const std::size_t perLayer = std::max<std::size_t>(1, count / 180) * 3;
    std::string header;
    for (std::size_t i = 0; i < count; ++i) {
        header += fmt::format(R"({}"model.layers.{}.mlp.experts.{}.{}_proj.weight":)", i == 0 ? "{" : ",", i / perLayer,
                              i % perLayer / 3, std::array{"down", "gate", "up"}[i % 3]);
        header += fmt::format(R"({{"dtype":"BF16","shape":[{},{}],"data_offsets":[{},{}]}})", rows, cols, i * size,
                              (i + 1) * size);
    }
    std::ofstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << test::safetensorsBytes(header + "}");

    // One stretch of random values over and over. Its length is a prime, so that no two tensors are the same.
    const std::string noise = test::randomTensor({}, {2'000'003}, DType::BF16).bytes.toString();
    for (std::uint64_t written = 0; written < count * size; written += noise.size()) {
        file << std::string_view(noise).substr(0, count * size - written);
    }
    return path;
}

} // namespace ingot::bench
