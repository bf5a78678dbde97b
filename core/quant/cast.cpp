#include "core/quant/cast.h"

#include "core/io/error.h"
#include "core/kernels/elements.h"
#include "core/model/stored_floats.h"
#include "core/model/tiling.h"
#include "core/model/values.h"
#include "core/quant/integers.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

namespace ingot {
namespace {

class CastSource final : public ByteSource {
public:
    CastSource(Tensor source, DType to, bool clamp, RangeObserverPtr observer)
        : source_(std::move(source)), to_(to), width_(info(to).byteSize()), clamp_(clamp),
          observer_(std::move(observer)) {}

    [[nodiscard]] std::uint64_t size() const override { return source_.count() * width_; }
    [[nodiscard]] std::uint64_t grain() const override {
        return roundUp(defaultGrain, Tiling(source_).runSize() * width_);
    }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        const std::uint64_t first = offset / width_;
        const std::uint64_t end = divideUp(offset + out.size(), width_);
        if ((end - first) * width_ != out.size()) {
            const Scratch<std::byte> whole((end - first) * width_);
            read(first * width_, whole.span());
            std::memcpy(out.data(), &whole[offset % width_], out.size());
            return;
        }
        const std::uint64_t step = Tiling(source_).tileSize();
        for (std::uint64_t next = first; next < end; next += step) {
            std::byte* to = &out[(next - first) * width_];
            const std::size_t count = std::min(step, end - next);
            if (info(to_).isInteger()) {
                castIntegers(next, count, to);
            } else if (source_.dtype == DType::F64) {
                const Scratch<double> values(count);
                readValues(source_, next, values.span());
                castFloats(values.span(), to);
            } else {
                castFloats(StoredFloats(source_, next, count).span(), to);
            }
        }
    }

private:
    template <typename Floats>
    void castFloats(Floats values, std::byte* out) const {
        if (observer_) {
            observer_->observe(values);
        }
        kernels::narrow(values, to_, out, clamp_);
    }

    void castIntegers(std::uint64_t first, std::size_t count, std::byte* out) const {
        const Integers values(source_, first, count);
        if (observer_) {
            observer_->observe(values.extent());
        }
        values.store(to_, out);
    }

    Tensor source_;
    DType to_;
    std::size_t width_;
    bool clamp_;
    RangeObserverPtr observer_;
};

/// Asks the kernel, so that the verdict is on the very bits that an export would hold.
double afterCast(double value, DType to) {
    alignas(8) std::array<std::byte, 8> bits{};
    float result = 0;
    kernels::narrow({&value, 1}, to, bits.data(), false);
    kernels::widen(to, bits.data(), {&result, 1});
    return result;
}

} // namespace

DType requireDType(std::string_view spelling) {
    const std::optional<DType> type = parseDType(spelling);
    if (!type) {
        fail("unknown dtype \"{}\"; `ingot-cli dtypes` lists them", spelling);
    }
    return *type;
}

Tensor castTensor(const Tensor& source, DType to, bool clamp, RangeObserverPtr observer) {
    if (!canCast(source.valueType(), to)) {
        fail("{}: {} cannot be cast to {}", source.name, source.typeLabel(), nameOf(to));
    }
    Tensor result = source;
    result.dtype = to;
    result.quantized = nullptr;
    result.bytes = Bytes(std::make_shared<CastSource>(source, to, clamp, std::move(observer)));
    if (source.notes().storedSize) {
        result.editNotes().storedSize.reset();
    }
    return result;
}

std::string whyNotCast(const Extent& extent, DType to) {
    const DTypeInfo& type = info(to);
    if (type.isInteger()) {
        const bool fits = extent.low >= type.lowest() && extent.high <= type.highest();
        return fits ? ""
                    : fmt::format("it holds {:.0f}, which is out of range for {}",
                                  extent.low < type.lowest() ? extent.low : extent.high, type.name);
    }
    const auto magnitude = static_cast<double>(extent.magnitude());
    const double rounded = to == DType::F64 ? magnitude : afterCast(magnitude, to);
    if (!std::isfinite(rounded)) {
        return fmt::format("its values reach {:g} and would overflow {}, which ends at {:g}", magnitude, type.name,
                           type.highest());
    }
    if (extent.hasInfinity && !type.hasInfinity()) {
        return fmt::format("it holds Inf, which would overflow {}", type.name);
    }
    if (magnitude > 0 && rounded == 0) {
        return fmt::format("its values, at most {:g}, would all vanish to zero in {}", magnitude, type.name);
    }
    return "";
}

} // namespace ingot
