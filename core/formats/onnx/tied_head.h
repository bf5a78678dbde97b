#pragma once

#include "core/formats/onnx/graph.h"
#include "core/io/once.h"

namespace ingot::onnx {

struct Contents;

/// An exporter that folds constants writes a tied embedding twice: as a table, and transposed for the output layer.
class TiedHead {
public:
    struct Ids {
        std::size_t table = 0;
        std::size_t head = 0;
    };

    /// The model's largest table, and a matrix that is its transpose to the bit. The first call may read both.
    [[nodiscard]] std::optional<Ids> in(const Contents& contents) const;

private:
    mutable Once once_;
    mutable std::optional<Ids> ids_;
};

} // namespace ingot::onnx
