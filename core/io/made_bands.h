#pragma once

#include "core/io/banded_source.h"

namespace ingot {

/// Banded bytes that a function makes. It must be safe from any thread.
class MadeBands final : public BandedSource {
public:
    using Make = std::function<void(std::size_t band, const Shares& shares)>;

    MadeBands(std::span<const Part> parts, Make make) : BandedSource(parts), make_(std::move(make)) {}

    /// Of all the parts, end to end.
    static Bytes bytesOf(std::initializer_list<Part> parts, Make make) {
        return Bytes(std::make_shared<MadeBands>(std::span(parts), std::move(make)));
    }

    void makeBand(std::size_t band, const Shares& shares) const override { make_(band, shares); }

private:
    Make make_;
};

} // namespace ingot
