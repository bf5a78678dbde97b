#include "core/formats/gguf/importance_matrix.h"

#include "core/formats/gguf/container.h"
#include "core/formats/gguf/part_reader.h"
#include "core/io/error.h"
#include "core/model/name_index.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>

namespace ingot::gguf {
namespace {

/// Divides each expert's sums by its count. One that saw no token weighs all columns alike.
void addMeans(ImportanceMatrix& matrix, const std::string& name, std::vector<float> sums,
              std::span<const float> counts) {
    if (counts.empty() || sums.empty() || sums.size() % counts.size() != 0) {
        fail("its sums for {} do not match their counts", name);
    }
    for (std::size_t i = 0; i < sums.size(); ++i) {
        const float count = counts[i / (sums.size() / counts.size())];
        sums[i] = count > 0 ? sums[i] / count : 1;
    }
    if (!std::ranges::all_of(sums, [](float mean) { return std::isfinite(mean) && mean >= 0; })) {
        fail("its entry for {} holds NaN, Inf or a negative number", name);
    }
    matrix[name] = std::make_shared<const std::vector<float>>(std::move(sums));
}

std::vector<float> floatsOf(const Tensor& tensor) {
    requireReadable(tensor);
    std::vector<float> values(tensor.count());
    readValues(tensor, 0, values);
    return values;
}

ImportanceMatrix fromGguf(const Checkpoint& file) {
    constexpr std::string_view suffix = ".in_sum2";
    const NameIndex names(file.tensors);
    ImportanceMatrix matrix;
    for (const Tensor& sums : file.tensors) {
        if (sums.name.ends_with(suffix)) {
            const std::string name = sums.name.substr(0, sums.name.size() - suffix.size());
            const std::optional<std::size_t> counts = names.find(name + ".counts");
            addMeans(matrix, name, floatsOf(sums), counts ? floatsOf(file.tensors[*counts]) : std::vector<float>());
        }
    }
    return matrix;
}

ImportanceMatrix fromLegacy(const Bytes& file) {
    std::uint64_t position = 0;
    const auto take = [&](std::uint64_t size) {
        if (size > file.size() - position) {
            fail("it is cut short, or is not one");
        }
        return file.slice(std::exchange(position, position + size), size);
    };
    const auto number = [&] {
        std::uint32_t value = 0;
        take(sizeof(value)).read(0, std::as_writable_bytes(std::span(&value, 1)));
        return std::uint64_t{value};
    };
    ImportanceMatrix matrix;
    for (std::uint64_t entries = number(); entries > 0; --entries) {
        const std::uint64_t length = number();
        constexpr std::uint64_t longestName = 1024;
        const std::string name = take(length <= longestName ? length : UINT64_MAX).toString();
        const auto calls = static_cast<float>(std::max<std::uint64_t>(number(), 1));
        const std::uint64_t count = number();
        addMeans(matrix, name, floatsOf({.shape = {count}, .dtype = DType::F32, .bytes = take(count * sizeof(float))}),
                 {&calls, 1});
    }
    return matrix;
}

} // namespace

ImportanceMatrix readImportanceMatrix(const InputFile& file) {
    const bool isGguf = file.bytes.size() >= magic.size() && file.bytes.slice(0, magic.size()).toString() == magic;
    const Checkpoint contents = isGguf ? readPart(file) : Checkpoint();
    try {
        ImportanceMatrix matrix = isGguf ? fromGguf(contents) : fromLegacy(file.bytes);
        if (matrix.empty()) {
            fail("it has no entries");
        }
        return matrix;
    } catch (const Error& error) {
        fail("{}: cannot be read as an importance matrix: {}; llama-imatrix makes one", file.path.string(),
             error.what());
    }
}

} // namespace ingot::gguf
