#include "core/formats/gguf/part_reader.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/block_matrix.h"
#include "core/model/typed_value.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <set>

namespace ingot::gguf {
namespace {

constexpr std::uint64_t longestHeader = std::uint64_t{256} << 20;
constexpr std::uint64_t mostKeys = 100'000;
constexpr std::size_t mostFindings = 100;

/// Walks a header, whose length is known only at its end.
class HeaderCursor {
public:
    explicit HeaderCursor(const Bytes& file) : file_(file) {}

    [[nodiscard]] std::uint64_t position() const { return position_; }
    [[nodiscard]] std::string since(std::uint64_t start) const { return buffer_.substr(start, position_ - start); }

    /// Valid until the next call.
    std::string_view take(std::uint64_t count, std::uint64_t size = 1) {
        if (count > (file_.size() - position_) / size) {
            fail("is truncated or damaged inside its header; download it again");
        }
        const std::uint64_t end = position_ + count * size;
        if (end > longestHeader) {
            fail("its header is longer than the limit of {}", formatBytes(longestHeader));
        }
        if (const std::uint64_t have = buffer_.size(); end > have) {
            Job::current().throwIfCancelled();
            buffer_.resize(std::min(file_.size(), std::max(end, have + have / 2 + 65536)));
            file_.read(have, std::as_writable_bytes(std::span(buffer_).subspan(have)));
        }
        return std::string_view(buffer_).substr(std::exchange(position_, end), count * size);
    }

    template <typename T>
    T number() {
        T value{};
        const std::string_view stored = take(sizeof(T));
        std::memcpy(&value, stored.data(), stored.size());
        return value;
    }

    std::string_view text() { return take(number<std::uint64_t>()); }

private:
    const Bytes& file_;
    std::string buffer_;
    std::uint64_t position_ = 0;
};

class PartReader {
public:
    explicit PartReader(const InputFile& file) : file_(file), cursor_(file.bytes) {}

    Checkpoint read() && {
        if (cursor_.take(magic.size()) != magic) {
            fail("is not a GGUF file: it does not start with \"GGUF\"");
        }
        const auto version = cursor_.number<std::uint32_t>();
        if (version > 0xFFFF) {
            fail("is a big-endian GGUF file, which Ingot does not read; get the usual little-endian one");
        }
        if (version != 2 && version != 3) {
            fail("is GGUF version {}, and Ingot reads versions 2 and 3; convert the model again", version);
        }
        const auto tensors = cursor_.number<std::uint64_t>();
        const auto keys = cursor_.number<std::uint64_t>();
        if (tensors > limits::tensors || keys > mostKeys) {
            fail("claims {} and {}, past the limits of {} and {}", countOf(tensors, "tensor"), countOf(keys, "key"),
                 limits::tensors, mostKeys);
        }
        for (std::uint64_t key = 0; key < keys; ++key) {
            readEntry();
        }
        for (std::uint64_t tensor = 0; tensor < tensors; ++tensor) {
            readTensor();
        }
        attachData();
        part_.files = {file_};
        return std::move(part_);
    }

private:
    struct Place {
        std::uint32_t type = 0;
        std::uint64_t offset = 0;
    };

    DType readType(const std::string& key) {
        const auto number = cursor_.number<std::uint32_t>();
        if (number >= valueTypes.size()) {
            fail("its metadata {:.100} has the unknown type {}, so the file is damaged", key, number);
        }
        return valueTypes[number];
    }

    void readEntry() {
        const std::string key(cursor_.text());
        if (key.empty() || !keys_.insert(key).second) {
            fail("its metadata has {}, so the file is damaged",
                 key.empty() ? "an empty key" : fmt::format("{:.100} twice", key));
        }
        DType type = readType(key);
        if (type == DType::String) {
            part_.metadata.emplace_back(key, cursor_.text());
            return;
        }
        const bool isArray = type == DType::Unknown;
        type = isArray ? readType(key) : type;
        if (type == DType::Unknown) {
            fail("its metadata {:.100} is an array of arrays, which neither llama.cpp nor Ingot reads", key);
        }
        const std::uint64_t count = isArray ? cursor_.number<std::uint64_t>() : 1;
        const std::uint64_t start = cursor_.position();
        for (std::uint64_t i = 0; type == DType::String && i < count; ++i) {
            cursor_.text();
        }
        if (type != DType::String) {
            cursor_.take(count, info(type).byteSize());
        }
        const auto value = std::make_shared<const TypedValue>(type, isArray, cursor_.since(start));
        part_.metadata.emplace_back(key, value->summary());
        part_.typedMetadata.emplace(key, value);
    }

    void readTensor() {
        Tensor& tensor = part_.tensors.emplace_back();
        tensor.name = cursor_.text();
        const auto rank = cursor_.number<std::uint32_t>();
        if (rank > limits::rank) {
            fail("{:.100} claims {} dimensions, so the file is damaged", tensor.name, rank);
        }
        tensor.shape.resize(rank);
        std::ranges::generate(std::views::reverse(tensor.shape), [&] { return cursor_.number<std::uint64_t>(); });
        places_.push_back({cursor_.number<std::uint32_t>(), cursor_.number<std::uint64_t>()});
    }

    void attachData() {
        const std::uint64_t alignment = alignmentOf(part_);
        const std::uint64_t start = std::min(roundUp(cursor_.position(), alignment), file_.bytes.size());
        data_ = file_.bytes.slice(start, file_.bytes.size() - start);
        std::vector<std::size_t> order(places_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](std::size_t i) { return places_[i].offset; });
        std::uint64_t end = 0;
        bool isPacked = std::ranges::is_sorted(order);
        for (std::size_t at = 0; at < order.size(); ++at) {
            Tensor& tensor = part_.tensors[order[at]];
            const Place place = places_[order[at]];
            const std::uint64_t next =
                at + 1 < order.size() ? places_[order[at + 1]].offset : std::max(data_.size(), place.offset);
            const std::uint64_t size = attach(tensor, place, next - place.offset);
            if (at + 1 < order.size() && size > next - place.offset) {
                damage(tensor, fmt::format("its data overlaps that of {}", part_.tensors[order[at + 1]].name));
                damage(part_.tensors[order[at + 1]], fmt::format("its data overlaps that of {}", tensor.name));
            }
            isPacked = isPacked && (place.offset == end || !tensor.notes().damage.empty());
            end = tensor.notes().damage.empty() ? roundUp(place.offset + size, alignment) : next;
        }
        if (!isPacked) {
            report(Severity::Warning,
                   "its tensors do not follow one another, which llama.cpp refuses; a clean copy repairs that");
        }
        if (end < data_.size()) {
            report(Severity::Warning, fmt::format("{} follow the last tensor; a clean copy drops them",
                                                  countOf(data_.size() - end, "trailing byte")));
        }
    }

    /// Returns its size. A type that is not known is taken to fill the `room` before the next tensor.
    std::uint64_t attach(Tensor& tensor, Place place, std::uint64_t room) {
        const blocks::Codec* codec = blocks::findCodec(place.type);
        const auto* plain = std::ranges::find(plainTypes, place.type, &PlainType::number);
        tensor.dtype = plain == plainTypes.end() ? DType::Unknown : plain->dtype;
        if (tensor.dtype == DType::Unknown) {
            tensor.editNotes().foreignType =
                codec ? std::string(codec->name) : fmt::format("{}{}", foreignTypePrefix, place.type);
        }
        if (!checkedCount(tensor.shape)) {
            damage(tensor,
                   fmt::format("its shape {} is impossibly large", formatShape(std::exchange(tensor.shape, {}))));
            return 0;
        }
        const std::uint64_t cols = tensor.shape.empty() ? 1 : tensor.shape.back();
        if (codec != nullptr && cols % codec->blockSize != 0) {
            damage(tensor,
                   fmt::format("its rows of {} are not whole {} blocks of {}", cols, codec->name, codec->blockSize));
            return 0;
        }
        std::uint64_t size = tensor.dtype == DType::Unknown ? room : byteCount(tensor.dtype, tensor.count());
        size = codec ? tensor.count() / codec->blockSize * codec->blockBytes : size;
        if (const std::uint64_t left = data_.size() - std::min(data_.size(), place.offset); size > left) {
            tensor.editNotes().storedSize = size;
            damage(tensor, fmt::format("{} of it are missing, as the file is truncated", countOf(size - left, "byte")),
                   "download or copy the file again");
            return size;
        }
        tensor.bytes = size > 0 ? data_.slice(place.offset, size) : Bytes();
        if (codec != nullptr && size > 0) {
            tensor.sharedNotes = nullptr;
            tensor = withBlocks(tensor, {*codec, tensor.bytes, cols});
        } else if (tensor.dtype == DType::Unknown && !codec) {
            tensor.editNotes().pinned = fmt::format("of {}, which Ingot does not know", tensor.typeLabel());
            tensor.editNotes().foreignLayout = true;
            report(Severity::Warning,
                   fmt::format("{} is {}; it can be copied but not converted", tensor.name, tensor.notes().pinned),
                   tensor.name);
        }
        return size;
    }

    void damage(Tensor& tensor, const std::string& cause, std::string_view remedy = "get the file again") {
        if (tensor.notes().damage.empty()) {
            tensor.editNotes().damage = cause;
            report(Severity::Error, fmt::format("{}: {}; {}", tensor.name, cause, remedy), tensor.name);
        }
    }

    void report(Severity severity, std::string_view message, const std::string& tensor = {}) {
        if (part_.findings.size() <= mostFindings) {
            const bool isLast = part_.findings.size() == mostFindings;
            part_.findings.push_back({severity,
                                      fmt::format("{}: {}", file_.path.filename().string(),
                                                  isLast ? "it has more findings like these" : message),
                                      isLast ? "" : tensor});
        }
    }

    const InputFile& file_;
    HeaderCursor cursor_;
    Checkpoint part_;
    std::set<std::string> keys_;
    std::vector<Place> places_; ///< One for each tensor.
    Bytes data_;
};

} // namespace

Checkpoint readPart(const InputFile& file) {
    try {
        return PartReader(file).read();
    } catch (const Error& error) {
        fail("{}: {}", file.path.string(), error.what());
    }
}

} // namespace ingot::gguf
