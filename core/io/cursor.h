#pragma once

#include "core/io/bytes.h"

#include <string_view>

namespace ingot {

/// Reads small things one after another, through a buffer. A read past the end throws Error.
class Cursor {
public:
    explicit Cursor(Bytes bytes) : bytes_(std::move(bytes)) {}

    [[nodiscard]] const Bytes& bytes() const { return bytes_; }
    [[nodiscard]] std::uint64_t position() const { return position_; }
    [[nodiscard]] std::uint64_t left() const { return bytes_.size() - position_; }

    void seek(std::uint64_t position);
    void skip(std::uint64_t count);
    /// Valid until the next read.
    std::string_view take(std::size_t count);
    /// An unsigned little-endian number of up to 8 bytes.
    std::uint64_t number(std::size_t size);

private:
    void require(std::uint64_t count) const;

    Bytes bytes_;
    std::uint64_t position_ = 0;
    std::uint64_t bufferStart_ = 0;
    std::string buffer_;
};

} // namespace ingot
