#pragma once

#include "core/archive/framing.h"
#include "core/formats/writer.h"

#include <map>

namespace ingot {

/// Finds tensors in the pieces of an output, so that each is compressed as suits its type.
/// What it does not find only comes out less dense.
class TensorMap {
public:
    /// The checkpoints must outlive the map.
    explicit TensorMap(std::span<const CheckpointPtr> checkpoints);

    /// In order of offset.
    [[nodiscard]] std::vector<archive::Region> tensorsIn(const OutputFile& file) const;

private:
    /// By the tensor's offset in its source.
    std::map<const ByteSource*, std::multimap<std::uint64_t, const Tensor*>> bySource_;
};

} // namespace ingot
