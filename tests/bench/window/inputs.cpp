#include "tests/bench/window/inputs.h"

#include "tests/support/fixtures.h"

#include <fmt/core.h>

#include <fstream>

namespace ingot::bench {
namespace {

using namespace std::string_literals;

template <typename... Numbers>
std::string bytesOf(Numbers... numbers) {
    return (std::string(reinterpret_cast<const char*>(&numbers), sizeof(numbers)) + ...);
}

template <std::size_t Bytes>
std::string little(std::uint64_t number) {
    return bytesOf(number).substr(0, Bytes);
}

class ModelFile {
public:
    ModelFile(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols)
        : path_(path), count_(count), rows_(rows), cols_(cols), size_(byteCount(DType::BF16, rows * cols)),
          file_(path, std::ios::binary) {
        file_.exceptions(std::ios::failbit | std::ios::badbit);
    }

    void writeSafetensors() {
        std::string header;
        for (std::size_t i = 0; i < count_; ++i) {
            header += fmt::format(R"({}"{}":{{"dtype":"BF16","shape":[{},{}],"data_offsets":[{},{}]}})",
                                  i == 0 ? "{" : ",", nameOf(i), rows_, cols_, i * size_, (i + 1) * size_);
        }
        writeAfter(test::safetensorsBytes(header + "}"));
    }

    void writeGguf() {
        constexpr std::uint32_t stringType = 8;
        constexpr std::uint32_t bf16Type = 30;
        const auto text = [](const std::string& word) { return little<8>(word.size()) + word; };
        std::string header = "GGUF" + little<4>(3) + little<8>(count_) + little<8>(1) + text("general.architecture") +
                             bytesOf(stringType) + text("llama");
        for (std::size_t i = 0; i < count_; ++i) {
            header += text(nameOf(i)) + little<4>(2) + bytesOf(cols_, rows_, bf16Type, i * size_);
        }
        header.resize(roundUp(header.size(), 32));
        writeAfter(header);
    }

    /// As torch.save does: a zip of a pickle, and a member for each storage.
    void writePyTorch() {
        const auto text = [](const std::string& word) { return "X" + little<4>(word.size()) + word; };
        const auto number = [](std::uint64_t value) { return "J" + little<4>(value); };
        // The function and the storage's type go into the memo, as numbers 0 and 1.
        std::string pickle = "\x80\2ctorch._utils\n_rebuild_tensor_v2\nq\0000ctorch\nBFloat16Storage\nq\0010}("s;
        for (std::size_t i = 0; i < count_; ++i) {
            pickle += text(nameOf(i)) + "h\0(("s + text("storage") + "h\1" + text(std::to_string(i)) + text("cpu") +
                      number(rows_ * cols_) + "tQ" + number(0) + number(rows_) + number(cols_) + "\x86" +
                      number(cols_) + number(1) + "\x86\x89}tR";
        }
        pickle += "u.";
        startMember("model/data.pkl", pickle.size());
        file_ << pickle;
        for (std::size_t i = 0; i < count_; ++i) {
            startMember(fmt::format("model/data/{}", i), size_);
            writeValues(size_);
        }
        const std::uint64_t start = position();
        const std::uint64_t members = count_ + 1;
        file_ << directory_ << "PK\6\6" << little<8>(44) << little<2>(45) << little<2>(45) << little<8>(0)
              << bytesOf(members, members, directory_.size(), start) << "PK\6\7" << little<4>(0)
              << little<8>(start + directory_.size()) << little<4>(1) << "PK\5\6" << little<4>(0)
              << std::string(12, '\xFF') << little<2>(0);
    }

private:
    [[nodiscard]] std::string nameOf(std::size_t i) const {
        const std::size_t perLayer = std::max<std::size_t>(1, count_ / 180) * 3;
        return fmt::format("model.layers.{}.mlp.experts.{}.{}_proj.weight", i / perLayer, i % perLayer / 3,
                           std::array{"down", "gate", "up"}[i % 3]);
    }

    std::uint64_t position() { return static_cast<std::uint64_t>(file_.tellp()); }

    /// It is stored as it is, with no date and no checksum.
    void startMember(const std::string& name, std::uint64_t size) {
        const std::string facts = little<2>(20) + std::string(12, '\0') + little<4>(size) + little<4>(size) +
                                  little<2>(name.size()) + little<2>(0);
        directory_ += "PK\1\2" + little<2>(20) + facts + std::string(10, '\0') + little<4>(position()) + name;
        file_ << "PK\3\4" << facts << name;
    }

    void writeAfter(const std::string& header) {
        constexpr std::uint64_t mostWritten = std::uint64_t{2} << 30;
        file_ << header;
        const std::uint64_t written = std::min(size_, mostWritten / count_ / 4 * 4);
        for (std::size_t i = 0; i < count_; ++i) {
            if (written < size_) {
                file_.seekp(static_cast<std::streamoff>(header.size() + i * size_ + (size_ - written) / 2));
            }
            writeValues(written);
        }
        file_.close();
        fs::resize_file(path_, header.size() + count_ * size_);
    }

    void writeValues(std::uint64_t size) {
        while (size > 0) {
            const std::string_view piece = std::string_view(noise_).substr(noiseAt_, size);
            file_ << piece;
            size -= piece.size();
            noiseAt_ = (noiseAt_ + piece.size()) % noise_.size();
        }
    }

    fs::path path_;
    std::size_t count_;
    std::uint64_t rows_;
    std::uint64_t cols_;
    std::uint64_t size_; ///< Of each tensor.
    std::ofstream file_;
    std::string directory_;
    /// One stretch of random values over and over. Its length is a prime, so that no two tensors are the same.
    std::string noise_ = test::randomTensor({}, {2'000'003}, DType::BF16).bytes.toString();
    std::size_t noiseAt_ = 0;
};

} // namespace

fs::path writeModel(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols) {
    ModelFile file(path, count, rows, cols);
    if (path.extension() == ".gguf") {
        file.writeGguf();
    } else if (path.extension() == ".pt") {
        file.writePyTorch();
    } else {
        file.writeSafetensors();
    }
    return path;
}

} // namespace ingot::bench
