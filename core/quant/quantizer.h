#pragma once

#include "core/quant/band.h"
#include "core/quant/quantize.h"

namespace ingot {

/// Whether blocks reach across bands, so that their scales need a pass of their own before any code is known.
bool spansBands(const Encoding& layout);
/// The fewest rows that hold whole blocks and end on a byte in every part.
std::uint64_t leastBandRows(const Encoding& layout);

/// Quantizes any rectangle of one tensor, and holds what takes a pass over all of it. Safe from any thread.
class Quantizer {
public:
    Quantizer(Tensor source, const Encoding& layout, QuantizeOptions options);

    [[nodiscard]] const Encoding& layout() const { return *layout_; }
    /// How many rows of this many columns to quantize at once.
    [[nodiscard]] std::uint64_t bandRows(std::uint64_t cols) const;
    /// The rectangle of one of the tensor's bands.
    [[nodiscard]] Rect band(std::size_t index) const;

    /// One for just these columns, if the source is transposed. Their blocks must be one column wide.
    [[nodiscard]] std::shared_ptr<Quantizer> ofTransposedColumns(std::uint64_t first, std::uint64_t count) const;

    /// Writes the codes of a rectangle of whole blocks, a byte each, in rows that are cut or padded to `pitch`, and
    /// returns the blocks' scales. If blocks span bands, the rectangle is any whole rows, and it returns none.
    Scales quantize(const Rect& rect, std::span<std::byte> codes, std::size_t pitch);
    const Scales& spanningScales();
    /// 1 unless the scheme has two levels.
    float divisor();

private:
    struct Spanning {
        Once once;
        Scales scales;
    };

    Fitter makeFitter();
    [[nodiscard]] Scales fit(const Fitter& fitter, const Ranges& ranges, const Fitter::Measure& measure) const;
    Scales quantizeBand(const Rect& rect, std::byte* codes, std::size_t pitch, std::size_t cols);
    template <typename Sum, typename Add, typename Merge>
    void sumBands(const Sum& none, const Add& add, const Merge& merge) const;
    Scales fitSpanning();

    Tensor source_;
    std::shared_ptr<const Encoding> layout_;
    QuantizeOptions options_;
    std::unique_ptr<Spanning> spanning_; ///< Null unless blocks span bands.
};

} // namespace ingot
