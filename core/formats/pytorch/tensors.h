#pragma once

#include "core/formats/pytorch/container.h"
#include "core/model/strided.h"

namespace ingot::pytorch {

/// Understands the calls by which PyTorch and NumPy would rebuild their arrays.
class TensorMaker {
public:
    explicit TensorMaker(const Container& container) : container_(container), objects_(container.objects) {}

    /// The tensor, without a name, if the value is one. One that cannot be read says why. The same view of the same
    /// storage always gets the same bytes.
    std::optional<Tensor> tensorOf(pickle::Value value);
    /// The same for a NumPy scalar.
    std::optional<Tensor> scalarOf(pickle::Value value);

private:
    Tensor viewOf(pickle::Value arguments, bool hasOwnType);
    Tensor arrayOf(pickle::Value type, pickle::Value shape, bool columnMajor, pickle::Value data);
    [[nodiscard]] Tensor unreadable(pickle::Value shape, std::string_view type, std::string_view cause) const;
    [[nodiscard]] std::optional<Shape> sizesOf(pickle::Value tuple) const;
    Bytes bytesOf(pickle::Value value);

    const Container& container_;
    const pickle::Objects& objects_;
    std::map<std::pair<const Bytes*, StridedView>, Bytes> views_;
    std::uint64_t decodedSize_ = 0;
};

} // namespace ingot::pytorch
