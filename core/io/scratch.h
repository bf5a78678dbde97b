#pragma once

#include <cstddef>
#include <span>

namespace ingot {

namespace detail {
std::span<std::byte> borrowBlock(std::size_t size);
void returnBlock(std::span<std::byte> block) noexcept;
} // namespace detail

/// Uninitialized working memory from a per-thread pool, so that hot loops meet warm pages and no allocator.
template <typename T>
class Scratch {
public:
    explicit Scratch(std::size_t count) : block_(detail::borrowBlock(count * sizeof(T))), count_(count) {}
    ~Scratch() { detail::returnBlock(block_); }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    [[nodiscard]] T* data() const { return reinterpret_cast<T*>(block_.data()); }
    [[nodiscard]] std::size_t size() const { return count_; }
    [[nodiscard]] std::span<T> span() const { return {data(), count_}; }
    [[nodiscard]] std::span<std::byte> bytes() const { return block_.first(count_ * sizeof(T)); }
    T& operator[](std::size_t index) const { return data()[index]; }

private:
    std::span<std::byte> block_;
    std::size_t count_;
};

} // namespace ingot
