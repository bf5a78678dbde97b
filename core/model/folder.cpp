#include "core/model/folder.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot {

std::shared_ptr<const nlohmann::json> noConfig() {
    static const auto none = std::make_shared<const nlohmann::json>();
    return none;
}

DType mainFloatType(std::span<const Tensor> tensors) {
    constexpr std::array types{DType::BF16, DType::F16, DType::F32, DType::F64};
    std::array<std::uint64_t, types.size() + 1> counts{};
    for (const Tensor& tensor : tensors) {
        counts[static_cast<std::size_t>(std::ranges::find(types, tensor.valueType()) - types.begin())] +=
            tensor.count();
    }
    const auto* most = std::max_element(counts.begin(), counts.end() - 1);
    return *most == 0 ? DType::Unknown : types[static_cast<std::size_t>(most - counts.begin())];
}

} // namespace ingot
