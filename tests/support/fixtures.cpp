#include "tests/support/fixtures.h"

#include "core/io/disk.h"
#include "core/model/values.h"
#include "core/quant/cast.h"

#include <fmt/format.h>

#include <fstream>
#include <random>

namespace ingot::test {
namespace {

std::string jsonString(std::string_view text) {
    std::string json = "\"";
    for (const char c : text) {
        json += c == '"' || c == '\\' || (c >= 0 && c < ' ') ? fmt::format("\\u{:04x}", static_cast<int>(c))
                                                             : std::string(1, c);
    }
    return json + '"';
}

} // namespace

TempDir::TempDir()
    : path_(fs::temp_directory_path() / fmt::format("ingot-test-{}-{:08x}", processId(), std::random_device()())) {
    fs::create_directory(path_);
}

TempDir::~TempDir() {
    removeAll(path_);
}

fs::path writeFile(const fs::path& path, std::string_view content) {
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << content;
    return path;
}

std::string readFile(const fs::path& path) {
    return InputFile::open(path).bytes.toString();
}

std::vector<float> randomValues(std::size_t count, unsigned seed, float deviation) {
    std::mt19937 generator(seed);
    std::normal_distribution<float> normal(0, deviation);
    std::vector<float> values(count);
    for (float& value : values) {
        value = normal(generator);
    }
    return values;
}

Tensor makeTensor(std::string name, Shape shape, const std::vector<float>& values, DType dtype) {
    Tensor tensor = castTensor(rawTensor("", {values.size()}, DType::F32, values), dtype);
    tensor.name = std::move(name);
    tensor.shape = std::move(shape);
    tensor.bytes = Bytes::fromString(tensor.bytes.toString());
    return tensor;
}

Tensor randomTensor(std::string name, Shape shape, DType dtype, unsigned seed) {
    const std::vector<float> values = randomValues(*checkedCount(shape), seed);
    return makeTensor(std::move(name), std::move(shape), values, dtype);
}

std::vector<float> valuesOf(const Tensor& tensor) {
    std::vector<float> values(tensor.count());
    readValues(tensor, 0, values);
    return values;
}

std::string safetensorsBytes(std::string_view header, std::string_view data) {
    const std::uint64_t length = header.size();
    return fmt::format("{}{}{}", std::string_view(reinterpret_cast<const char*>(&length), 8), header, data);
}

fs::path writeSafetensors(const fs::path& path, const std::vector<Tensor>& tensors, const Metadata& metadata) {
    std::vector<std::string> entries;
    for (const auto& [key, value] : metadata) {
        entries.push_back(jsonString(key) + ":" + jsonString(value));
    }
    if (!entries.empty()) {
        entries = {fmt::format(R"("__metadata__":{{{}}})", fmt::join(entries, ","))};
    }
    std::string data;
    for (const Tensor& tensor : tensors) {
        entries.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                      jsonString(tensor.name), info(tensor.dtype).safetensors,
                                      fmt::join(tensor.shape, ","), data.size(), data.size() + tensor.bytes.size()));
        data += tensor.bytes.toString();
    }
    return writeFile(path, safetensorsBytes(fmt::format("{{{}}}", fmt::join(entries, ",")), data));
}

} // namespace ingot::test
