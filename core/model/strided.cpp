#include "core/model/strided.h"

#include "core/io/block_cache.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/text.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

namespace ingot {
namespace {

/// One dimension of a copy. The steps are in elements.
struct Axis {
    std::uint64_t size = 1;
    std::uint64_t from = 1;
    std::uint64_t to = 1;
};

/// Outermost first, with neighbours joined where they step evenly. There is at least one.
std::vector<Axis> axesOf(const StridedView& view) {
    std::vector<Axis> axes;
    std::uint64_t inner = 1;
    for (std::size_t d = view.shape.size(); d-- > 0; inner *= view.shape[d]) {
        if (view.shape[d] == 1) {
            continue;
        }
        if (!axes.empty() && axes.back().from * axes.back().size == view.strides[d]) {
            axes.back().size *= view.shape[d];
        } else {
            axes.push_back({view.shape[d], view.strides[d], inner});
        }
    }
    std::ranges::reverse(axes);
    return axes.empty() ? std::vector<Axis>(1) : axes;
}

/// Calls visit(from, to) for each combination of indexes.
template <typename Visit>
void forEachIndex(std::span<const Axis> axes, std::uint64_t from, std::uint64_t to, const Visit& visit) {
    if (axes.empty()) {
        visit(from, to);
        return;
    }
    for (std::uint64_t i = 0; i < axes[0].size; ++i) {
        forEachIndex(axes.subspan(1), from + i * axes[0].from, to + i * axes[0].to, visit);
    }
}

template <std::size_t Width>
void copyElements(std::span<const Axis> axes, const std::byte* in, std::byte* out) {
    const Axis last = axes.back();
    forEachIndex(axes.first(axes.size() - 1), 0, 0, [=](std::uint64_t from, std::uint64_t to) {
        if (last.from == 1) {
            std::memcpy(out + to * Width, in + from * Width, last.size * Width);
            return;
        }
        for (std::uint64_t i = 0; i < last.size; ++i) {
            std::memcpy(out + (to + i) * Width, in + (from + i * last.from) * Width, Width);
        }
    });
}

template <std::size_t Width = 16>
void copyElements(std::size_t width, std::span<const Axis> axes, const std::byte* in, std::byte* out) {
    if (width == Width) {
        copyElements<Width>(axes, in, out);
    } else if constexpr (Width > 1) {
        copyElements<Width / 2>(width, axes, in, out);
    }
}

/// Makes its bytes in blocks, each a range along one axis with all of the axes inside it.
class StridedSource final : public ByteSource {
public:
    StridedSource(Bytes storage, StridedView view)
        : storage_(std::move(storage)), view_(std::move(view)), axes_(axesOf(view_)),
          width_(info(view_.dtype).byteSize()) {
        // The runs that a transposed view reads are only as long as a block has rows.
        const bool isReordered = !std::ranges::is_sorted(axes_, std::greater(), &Axis::from);
        const std::uint64_t most = (isReordered ? std::uint64_t{4} << 20 : defaultGrain) / width_;
        while (axes_[cut_].to > most) {
            ++cut_;
        }
        blockLength_ = std::min(most / axes_[cut_].to, axes_[cut_].size);
    }

    [[nodiscard]] std::uint64_t size() const override { return axes_[0].size * axes_[0].to * width_; }
    [[nodiscard]] std::uint64_t grain() const override { return blockLength_ * axes_[cut_].to * width_; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        const Axis& cut = axes_[cut_];
        while (!out.empty()) {
            const std::uint64_t index = offset / width_ / cut.to;
            const std::uint64_t skipped = index % cut.size % blockLength_;
            const std::uint64_t first = (index - skipped) * cut.to;
            const std::uint64_t length = std::min(blockLength_, cut.size - (index - skipped) % cut.size);
            const auto block = cache_
                                   .get(first, length * cut.to * width_,
                                        [&](std::span<std::byte> room) { makeBlock(first, length, room); })
                                   .subspan(offset - first * width_);
            const std::size_t count = std::min(out.size(), block.size());
            std::memcpy(out.data(), block.data(), count);
            out = out.subspan(count);
            offset += count;
        }
    }

private:
    void makeBlock(std::uint64_t first, std::uint64_t length, std::span<std::byte> out) const {
        Job::current().throwIfCancelled();
        std::uint64_t start = view_.offset;
        for (const Axis& axis : axes_) {
            start += first / axis.to % axis.size * axis.from;
        }
        std::vector<Axis> box(axes_.begin() + static_cast<std::ptrdiff_t>(cut_), axes_.end());
        box[0].size = length;
        gather(std::move(box), start, out.data());
        respell(out);
    }

    /// Halves the box until it fits the cache, along the widest step, which keeps the runs in the storage long.
    void gather(std::vector<Axis> box, std::uint64_t start, std::byte* out) const {
        constexpr std::uint64_t tileSize = std::uint64_t{128} << 10;
        std::uint64_t size = width_;
        for (const Axis& axis : box) {
            size *= axis.size;
        }
        if (size <= tileSize) {
            gatherTile(box, start, out);
            return;
        }
        Axis& widest =
            *std::ranges::max_element(box, {}, [](const Axis& axis) { return std::pair(axis.size > 1, axis.from); });
        const Axis whole = widest;
        const std::uint64_t half = whole.size / 2;
        widest.size = half;
        gather(box, start, out);
        widest.size = whole.size - half;
        gather(box, start + half * whole.from, out + half * whole.to * width_);
    }

    /// Reads the runs that hold the tile's elements end to end, and then puts the elements in order.
    void gatherTile(std::vector<Axis>& tile, std::uint64_t start, std::byte* out) const {
        std::vector<Axis*> byStep(tile.size());
        std::iota(byStep.begin(), byStep.end(), tile.data());
        std::ranges::sort(byStep, {}, &Axis::from);
        std::uint64_t run = 1;
        std::uint64_t wanted = 1;
        std::uint64_t loaded = 1;
        std::vector<Axis> runs;
        for (Axis* axis : byStep) {
            const std::uint64_t longer = run + (axis->size - 1) * axis->from;
            if (runs.empty() && longer <= 2 * wanted * axis->size) {
                loaded = run = longer;
                wanted *= axis->size;
            } else if (axis->size > 1) {
                runs.insert(runs.begin(), {axis->size, axis->from, loaded});
                axis->from = loaded;
                loaded *= axis->size;
            }
        }
        const Axis nearest = runs.empty() ? Axis{1, run, run} : runs.back();
        runs.resize(std::max<std::size_t>(runs.size(), 1) - 1);
        const Scratch<std::byte> buffer(loaded * width_);
        forEachIndex(runs, start, 0, [&](std::uint64_t from, std::uint64_t to) {
            storage_.readStrided(from * width_, nearest.from * width_, run * width_,
                                 buffer.span().subspan(to * width_, nearest.size * run * width_));
        });
        copyElements(width_, tile, buffer.data(), out);
    }

    void respell(std::span<std::byte> bytes) const {
        const std::size_t part = info(view_.dtype).kind == Kind::Complex ? width_ / 2 : width_;
        for (std::size_t at = 0; view_.isBigEndian && at < bytes.size(); at += part) {
            std::ranges::reverse(bytes.subspan(at, part));
        }
        const auto flipSigns = [&](std::size_t step) {
            for (std::size_t at = step - 1; at < bytes.size(); at += step) {
                bytes[at] ^= std::byte{0x80};
            }
        };
        if (view_.isNegated) {
            flipSigns(part);
        }
        if (view_.isConjugated) {
            flipSigns(width_);
        }
    }

    Bytes storage_;
    StridedView view_;
    std::vector<Axis> axes_;
    std::size_t width_;
    std::size_t cut_ = 0;
    std::uint64_t blockLength_ = 0;
    BlockCache cache_;
};

/// Nothing if it is past any storage.
std::optional<std::uint64_t> farthestElement(const StridedView& view) {
    std::uint64_t last = view.offset;
    for (std::size_t d = 0; d < view.shape.size(); ++d) {
        std::uint64_t reach = 0;
        if (__builtin_mul_overflow(view.shape[d] - 1, view.strides[d], &reach) ||
            __builtin_add_overflow(last, reach, &last)) {
            return std::nullopt;
        }
    }
    return last;
}

} // namespace

std::vector<std::uint64_t> packedStrides(const Shape& shape, bool columnMajor) {
    std::vector<std::uint64_t> strides(shape.size());
    if (columnMajor) {
        std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), std::uint64_t{1}, std::multiplies());
    } else {
        std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::uint64_t{1}, std::multiplies());
    }
    return strides;
}

Bytes packedBytes(const Bytes& storage, const StridedView& view) {
    const std::optional<std::uint64_t> count = checkedCount(view.shape);
    if (!count || view.strides.size() != view.shape.size()) {
        fail("its shape is impossible");
    }
    if (*count == 0) {
        return storage.slice(0, 0);
    }
    const std::uint64_t width = info(view.dtype).byteSize();
    if (const auto last = farthestElement(view); !last || *last >= storage.size() / width) {
        fail("its values reach past the end of the {} that the file has for them", formatBytes(storage.size()));
    }
    if (*count * width > std::max(storage.size(), largestExpansion)) {
        fail("it repeats {} to fill {}, past the limit of {}", formatBytes(storage.size()), formatBytes(*count * width),
             formatBytes(largestExpansion));
    }
    const std::vector<Axis> axes = axesOf(view);
    if (axes.size() == 1 && axes[0].from == 1 && !view.isBigEndian && !view.isNegated && !view.isConjugated) {
        return storage.slice(view.offset * width, *count * width);
    }
    return Bytes(std::make_shared<StridedSource>(storage, view));
}

} // namespace ingot
