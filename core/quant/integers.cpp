#include "core/quant/integers.h"

#include "core/model/values.h"

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

template <typename Wide>
Extent extentAs(std::span<const std::int64_t> values) {
    Wide low = 0;
    Wide high = 0;
    for (const std::int64_t value : values) {
        low = std::min(low, static_cast<Wide>(value));
        high = std::max(high, static_cast<Wide>(value));
    }
    return {static_cast<long double>(low), static_cast<long double>(high)};
}

template <typename Wide>
void storeAs(std::span<const std::int64_t> values, const DTypeInfo& type, std::byte* out) {
    using Limits = std::numeric_limits<Wide>;
    // Where a long double is only a double, the largest value rounds up to one that does not convert back.
    const auto low = static_cast<Wide>(std::max<long double>(type.lowest(), Limits::min()));
    const Wide high =
        type.highest() < static_cast<long double>(Limits::max()) ? static_cast<Wide>(type.highest()) : Limits::max();
    for (const std::int64_t value : values) {
        const Wide clamped = std::clamp(static_cast<Wide>(value), low, high);
        std::memcpy(out, &clamped, type.byteSize());
        out += type.byteSize();
    }
}

} // namespace

Integers::Integers(const Tensor& tensor, std::uint64_t first, std::size_t count)
    : values_(count), isUnsigned_(tensor.dtype == DType::U64) {
    if (info(tensor.dtype).bits == 64) {
        tensor.bytes.read(first * 8, values_.bytes());
        return;
    }
    const Scratch<double> exact(count);
    readValues(tensor, first, exact.span());
    std::ranges::transform(exact.span(), values_.data(), [](double value) { return static_cast<std::int64_t>(value); });
}

Extent Integers::extent() const {
    return isUnsigned_ ? extentAs<std::uint64_t>(values_.span()) : extentAs<std::int64_t>(values_.span());
}

void Integers::store(DType type, std::byte* out) const {
    (isUnsigned_ ? storeAs<std::uint64_t> : storeAs<std::int64_t>)(values_.span(), info(type), out);
}

} // namespace ingot
