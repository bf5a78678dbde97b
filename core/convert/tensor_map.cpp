#include "core/convert/tensor_map.h"

#include <ranges>

namespace ingot {

TensorMap::TensorMap(std::span<const CheckpointPtr> checkpoints) {
    for (const CheckpointPtr& checkpoint : checkpoints) {
        for (const Tensor& tensor : checkpoint->tensors) {
            for (const Tensor& part : tensor.parts()) {
                bySource_[part.bytes.source()].emplace(part.bytes.offset(), &part);
            }
        }
    }
}

std::vector<archive::Region> TensorMap::tensorsIn(const OutputFile& file) const {
    std::vector<archive::Region> regions;
    std::uint64_t start = 0;
    for (const Bytes& piece : file.pieces) {
        if (const auto known = bySource_.find(piece.source()); known != bySource_.end()) {
            const std::uint64_t end = piece.offset() + piece.size();
            for (const auto& [offset, tensor] :
                 std::ranges::subrange(known->second.lower_bound(piece.offset()), known->second.lower_bound(end))) {
                regions.push_back(
                    {start + offset - piece.offset(), std::min(tensor->bytes.size(), end - offset), tensor->dtype});
            }
        }
        start += piece.size();
    }
    return regions;
}

} // namespace ingot
