#pragma once

#include "core/analysis/diff.h"
#include "core/convert/layer_series.h"
#include "ui/document/catalog.h"

namespace ingot::ui {

/// How two checkpoints' tensors correspond, as one list. Made on a worker thread, as is the next.
struct Comparison {
    struct Row {
        const Tensor* before = nullptr; ///< One of `a`'s own.
        const Tensor* after = nullptr;
        std::optional<std::size_t> pair;

        [[nodiscard]] const std::string& nameIn(const Catalog& open) const;
    };

    Comparison(const Catalog& open, const CheckpointPtr& other);

    /// "added", "bf16 → int8", "values differ"; the difference is null until it is measured.
    static std::string changeIn(const Row& row, const Difference* difference);

    CheckpointPtr a;
    CheckpointPtr b;
    Matching matching;
    std::vector<Row> rows; ///< What differs in structure, and then the pairs, each in natural order.
    std::vector<LayerSeries> layers;
};

/// A comparison's values, measured.
struct Changes {
    explicit Changes(const Comparison& comparison);

    std::vector<Difference> differences; ///< By pair.
    std::vector<std::size_t> listed;     ///< The rows of all but identical tensors, those with a NaN or an Inf first.
    std::vector<double> relative;        ///< By tensor of `a`; NaN where it has no partner or is identical to it.
    Difference total;                    ///< Of all the pairs. Its `mismatched` counts only NaN and Inf.
    std::size_t identical = 0;
};

} // namespace ingot::ui
