#pragma once

#include "core/convert/converter.h"

namespace ingot {

/// Makes a conversion's tensors, one at a time, for the export and for whatever looks at them first. The conversion
/// must outlive it, but not the tensors. Safe from any thread.
class TensorMaker {
public:
    explicit TensorMaker(const Conversion& conversion);
    TensorMaker(const TensorMaker&) = delete;
    TensorMaker& operator=(const TensorMaker&) = delete;

    /// What a source tensor that is not dropped becomes, under its old name.
    [[nodiscard]] Tensor make(std::size_t index, const RangeObserverPtr& observer = {}) const;

private:
    const Conversion& conversion_;
    Request request_;
    Target::Quantize quantize_;
};

} // namespace ingot
