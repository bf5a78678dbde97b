#include "core/io/cursor.h"

#include "core/io/error.h"

#include <algorithm>

namespace ingot {

void Cursor::require(std::uint64_t count) const {
    if (count > left()) {
        fail("it ends too early, as an unfinished download or save does; get the file again");
    }
}

void Cursor::seek(std::uint64_t position) {
    position_ = 0;
    skip(position);
}

void Cursor::skip(std::uint64_t count) {
    require(count);
    position_ += count;
}

std::string_view Cursor::take(std::size_t count) {
    // Within what an archive keeps in the frame of a file's structure.
    constexpr std::uint64_t readAhead = 2048;
    require(count);
    if (position_ < bufferStart_ || position_ + count > bufferStart_ + buffer_.size()) {
        buffer_ = bytes_.slice(position_, std::clamp<std::uint64_t>(readAhead, count, left())).toString();
        bufferStart_ = position_;
    }
    position_ += count;
    return std::string_view(buffer_).substr(position_ - count - bufferStart_, count);
}

std::uint64_t Cursor::number(std::size_t size) {
    std::uint64_t value = 0;
    std::ranges::copy(take(size), reinterpret_cast<char*>(&value));
    return value;
}

} // namespace ingot
