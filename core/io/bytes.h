#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ingot {

constexpr std::uint64_t divideUp(std::uint64_t value, std::uint64_t by) {
    return (value / by) + (value % by != 0 ? 1 : 0);
}

constexpr std::uint64_t roundUp(std::uint64_t value, std::uint64_t multiple) {
    return divideUp(value, multiple) * multiple;
}

/// Bytes that any thread can read at any offset: a file, a buffer, or a conversion made on demand.
class ByteSource {
public:
    static constexpr std::uint64_t defaultGrain = std::uint64_t{512} << 10;

    ByteSource() = default;
    ByteSource(const ByteSource&) = delete;
    ByteSource& operator=(const ByteSource&) = delete;
    virtual ~ByteSource() = default;

    [[nodiscard]] virtual std::uint64_t size() const = 0;
    /// Fills `out` from a range within size(), or throws Error.
    virtual void read(std::uint64_t offset, std::span<std::byte> out) const = 0;
    /// One thread should read this many bytes in a row, since they share work.
    [[nodiscard]] virtual std::uint64_t grain() const { return defaultGrain; }
};

/// A range of a source. Cheap to copy; it keeps the source alive.
class Bytes {
public:
    Bytes() = default;
    explicit Bytes(std::shared_ptr<const ByteSource> source);

    static Bytes fromString(std::string content);
    template <typename T>
    static Bytes copyOf(std::span<const T> items) {
        return fromString({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
    }
    /// The pieces end to end.
    static Bytes join(std::vector<Bytes> pieces);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t offset() const { return offset_; }
    [[nodiscard]] const ByteSource* source() const { return source_.get(); }

    /// A copy that does not keep the source alive. Threads would queue for a count that all of a file's tensors share.
    [[nodiscard]] Bytes borrowed() const;

    /// Like every read here, throws Error for a range that is not inside this one.
    [[nodiscard]] Bytes slice(std::uint64_t offset, std::uint64_t size) const;
    void read(std::uint64_t offset, std::span<std::byte> out) const;
    /// Fills `out` with runs of `width` bytes that lie `pitch` apart.
    void readStrided(std::uint64_t offset, std::uint64_t pitch, std::size_t width, std::span<std::byte> out) const;
    /// Compares on the worker threads.
    [[nodiscard]] bool holdsSameAs(const Bytes& other) const;
    /// All of it at once: for headers and other small things.
    [[nodiscard]] std::string toString() const;

private:
    void requireInside(std::uint64_t offset, std::uint64_t size) const;

    std::shared_ptr<const ByteSource> source_;
    std::uint64_t offset_ = 0;
    std::uint64_t size_ = 0;
};

/// Of the pieces end to end.
std::uint64_t sizeOf(std::span<const Bytes> pieces);

} // namespace ingot
