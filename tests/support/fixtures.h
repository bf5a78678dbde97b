#pragma once

#include "core/model/checkpoint.h"

namespace ingot::test {

/// A folder that is removed with all that it holds.
class TempDir {
public:
    TempDir();
    ~TempDir();
    TempDir(const TempDir&) = delete;
    TempDir& operator=(const TempDir&) = delete;

    [[nodiscard]] const fs::path& path() const { return path_; }
    fs::path operator/(const fs::path& name) const { return path_ / name; }

private:
    fs::path path_;
};

/// Creates its folder too, and returns the path.
fs::path writeFile(const fs::path& path, std::string_view content);
std::string readFile(const fs::path& path);

/// Seeded values, normally distributed.
std::vector<float> randomValues(std::size_t count, unsigned seed = 1, float deviation = 0.02F);

/// A tensor in memory with the values rounded to a float type.
Tensor makeTensor(std::string name, Shape shape, const std::vector<float>& values, DType dtype = DType::F32);
Tensor randomTensor(std::string name, Shape shape, DType dtype = DType::F32, unsigned seed = 1);
/// A tensor in memory with exactly these bytes.
template <typename T>
Tensor rawTensor(const std::string& name, const Shape& shape, DType dtype, const std::vector<T>& items) {
    return {.name = name, .shape = shape, .dtype = dtype, .bytes = Bytes::copyOf<T>(items)};
}

std::vector<float> valuesOf(const Tensor& tensor);

/// The bytes of a safetensors file with this header, written out by hand.
std::string safetensorsBytes(std::string_view header, std::string_view data = {});
/// Writes the tensors in order, without the library's writer, and returns the path.
fs::path writeSafetensors(const fs::path& path, const std::vector<Tensor>& tensors, const Metadata& metadata = {});

} // namespace ingot::test
