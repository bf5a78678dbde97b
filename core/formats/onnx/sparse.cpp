#include "core/formats/onnx/sparse.h"

#include "core/formats/onnx/tensor_data.h"
#include "core/io/error.h"
#include "core/io/once.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace ingot::onnx {
namespace {

class DenseSource final : public ByteSource {
public:
    DenseSource(Tensor values, const Tensor& indices, const Shape& shape)
        : values_(std::move(values)), indices_(indices.bytes), count_(checkedCount(shape).value()),
          axes_(indices.shape.size() == 1 ? Shape{count_} : shape),
          bits_(static_cast<std::uint64_t>(info(values_.dtype).bits)) {}

    [[nodiscard]] std::uint64_t size() const override { return byteCount(values_.dtype, count_); }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        checked_([this] { checkOrder(); });
        const std::uint64_t first = entriesBefore(offset * 8 / bits_);
        const std::uint64_t count = entriesBefore(divideUp((offset + out.size()) * 8, bits_)) - first;
        const std::uint64_t firstByte = first * bits_ / 8;
        std::vector<std::byte> stored(divideUp((first + count) * bits_, 8) - firstByte);
        values_.bytes.read(firstByte, stored);

        std::ranges::fill(out, std::byte{0});
        const std::uint64_t step = std::min<std::uint64_t>(bits_, 8);
        const auto mask = static_cast<std::byte>((1U << step) - 1);
        std::uint64_t from = first * bits_ % 8;
        for (const std::uint64_t position : positions(first, count)) {
            for (std::uint64_t to = position * bits_; to < (position + 1) * bits_; to += step, from += step) {
                if (to / 8 >= offset && to / 8 - offset < out.size()) {
                    out[to / 8 - offset] |= (stored[from / 8] >> from % 8 & mask) << to % 8;
                }
            }
        }
    }

private:
    /// Where some of the stored values lie, in row-major order.
    [[nodiscard]] std::vector<std::uint64_t> positions(std::uint64_t first, std::uint64_t count) const {
        std::vector<std::uint64_t> coordinates(count * axes_.size());
        indices_.read(first * axes_.size() * sizeof(std::uint64_t), std::as_writable_bytes(std::span(coordinates)));
        std::vector<std::uint64_t> result(count);
        for (std::size_t index = 0; index < coordinates.size(); ++index) {
            const std::uint64_t extent = axes_[index % axes_.size()];
            if (coordinates[index] >= extent) {
                fail("{}: an index of this sparse tensor lies outside its shape", values_.name);
            }
            std::uint64_t& position = result[index / axes_.size()];
            position = position * extent + coordinates[index];
        }
        return result;
    }

    [[nodiscard]] std::uint64_t entriesBefore(std::uint64_t position) const {
        const auto entries = std::views::iota(std::uint64_t{0}, values_.count());
        return *std::ranges::partition_point(entries,
                                             [&](std::uint64_t entry) { return positions(entry, 1)[0] < position; });
    }

    void checkOrder() const {
        constexpr std::uint64_t atOnce = 4096;
        for (std::uint64_t first = 0; first < values_.count(); first += atOnce) {
            const auto run = positions(first, std::min(atOnce + 1, values_.count() - first));
            if (std::ranges::adjacent_find(run, std::greater_equal()) != run.end()) {
                fail("{}: the indices of this sparse tensor do not ascend", values_.name);
            }
        }
    }

    Tensor values_;
    Bytes indices_;
    std::uint64_t count_;
    Shape axes_; ///< What one index counts along: the shape, or the flattened tensor.
    std::uint64_t bits_;
    mutable Once checked_;
};

void checkParts(const Tensor& values, const Tensor& indices, const Shape& shape) {
    if (!values.notes().damage.empty()) {
        throw Error(values.notes().damage);
    }
    if (values.count() > 0 && !indices.notes().damage.empty()) {
        throw Error(indices.notes().damage);
    }
    const bool isShaped =
        indices.shape == Shape{values.count()} || indices.shape == Shape{values.count(), shape.size()};
    if (values.count() > 0 && (indices.dtype != DType::I64 || !isShaped)) {
        fail("its indices do not fit its {} values", values.count());
    }
}

} // namespace

Tensor readSparse(const Model& model, const SparseTensorProto& proto) {
    const Tensor values = readTensor(model, proto.values());
    const Tensor indices = readTensor(model, proto.indices());
    Tensor dense = values;
    Notes& notes = dense.editNotes();
    notes.pinned = "a sparse tensor";
    notes.storedSize = values.storedSize() + indices.storedSize();
    try {
        dense.shape = shapeOf(proto.dims());
        checkParts(values, indices, dense.shape);
        if (std::has_single_bit(static_cast<unsigned>(info(values.dtype).bits))) {
            dense.bytes = Bytes(std::make_shared<DenseSource>(values, indices, dense.shape));
        }
    } catch (const Error& error) {
        notes.damage = error.what();
    }
    return dense;
}

} // namespace ingot::onnx
