#include "core/formats/impostor.h"
#include "core/formats/safetensors/header.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

#include <simdjson.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace ingot::safetensors {
namespace {

namespace json = simdjson::ondemand;

/// Past this many findings in a file, the rest are only counted.
constexpr std::size_t mostFindings = 100;

struct Span {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    auto operator<=>(const Span&) const = default;
};

class HeaderReader {
public:
    explicit HeaderReader(const InputFile& file) : file_(file), fileName_(file.path.filename().string()) {}

    Header read() && {
        parse(loadText());
        dropHiddenTensors();
        checkTiling();
        if (unreported_ > 0) {
            header_.findings.push_back(
                {worstUnreported_, fmt::format("{}: {} like these", fileName_, countOf(unreported_, "more finding"))});
        }
        return std::move(header_);
    }

private:
    simdjson::padded_string loadText() {
        const std::uint64_t size = file_.bytes.size();
        const std::string head = file_.bytes.slice(0, std::min<std::uint64_t>(size, 512)).toString();
        if (!startsLikeHeader(head)) {
            const std::string_view impostor = describeImpostor(head);
            fail("{}", impostor.empty() ? "is not a safetensors file: it does not start with a header's length and JSON"
                                        : impostor);
        }
        std::uint64_t length = 0;
        std::memcpy(&length, head.data(), 8);
        if (length > longestHeaderRead) {
            fail("its header claims {}, past the limit of {}", formatBytes(length), formatBytes(longestHeaderRead));
        }
        if (length > size - 8) {
            fail("is truncated inside its header, which needs {} bytes where {} are left; download it again", length,
                 size - 8);
        }
        if (length > longestHeader) {
            report(Severity::Warning,
                   "its header is over 100 MB, which the safetensors library refuses; export it in shards");
        }
        data_ = file_.bytes.slice(8 + length, size - 8 - length);
        simdjson::padded_string text(length);
        file_.bytes.read(8, std::as_writable_bytes(std::span(text.data(), length)));
        if (length > 0 && text.data()[length - 1] == '\0') {
            report(Severity::Warning, "its header is padded with NUL bytes, which the safetensors library refuses; a "
                                      "clean copy repairs that");
            for (; length > 0 && text.data()[length - 1] == '\0'; --length) {
                text.data()[length - 1] = ' ';
            }
        }
        return text;
    }

    void parse(const simdjson::padded_string& text) {
        constexpr std::size_t shortEntry = 64;
        header_.tensors.reserve(std::min(text.size() / shortEntry, limits::tensors));
        spans_.reserve(header_.tensors.capacity());
        json::parser parser;
        try {
            json::document document = parser.iterate(text);
            for (json::field field : document.get_object()) {
                const std::string_view name = field.unescaped_key();
                if (name == "__metadata__") {
                    parseMetadata(field.value());
                } else {
                    parseEntry(name, field.value());
                }
            }
            if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
                fail("its header has more text after the JSON; the file is damaged");
            }
        } catch (const simdjson::simdjson_error& error) {
            fail("its header is not valid JSON, so the file is damaged ({})", error.what());
        }
    }

    void parseMetadata(json::value value) {
        if (value.type() == json::json_type::null) {
            return;
        }
        if (value.type() != json::json_type::object) {
            report(Severity::Warning,
                   "its metadata is not a map, which the safetensors library refuses; a clean copy drops it");
            return;
        }
        std::unordered_map<std::string_view, std::size_t> places;
        for (json::field field : value.get_object()) {
            const std::string_view key = field.unescaped_key();
            std::string_view text;
            if (field.value().type() == json::json_type::string) {
                text = field.value().get_string();
            } else {
                text = simdjson::to_json_string(field.value());
                text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
                report(Severity::Warning, fmt::format("metadata \"{}\" is not a string, which the safetensors library "
                                                      "refuses; a clean copy writes it as one",
                                                      key));
            }
            const auto [place, isNew] = places.try_emplace(key, header_.metadata.size());
            if (isNew) {
                header_.metadata.emplace_back(key, "");
            }
            header_.metadata[place->second].second = text;
        }
    }

    /// Returns false for anything but a list of whole numbers.
    static bool parseNumbers(json::value value, std::vector<std::uint64_t>& numbers) {
        numbers.clear();
        if (value.type() != json::json_type::array) {
            return false;
        }
        bool valid = true;
        for (json::value item : value.get_array()) {
            std::uint64_t number = 0;
            valid = item.get_uint64().get(number) == simdjson::SUCCESS && valid;
            if (numbers.size() <= limits::rank) {
                numbers.push_back(number);
            }
        }
        return valid;
    }

    void parseEntry(std::string_view name, json::value value) {
        if (header_.tensors.size() == limits::tensors) {
            fail("has more than {}, which is the limit", countOf(limits::tensors, "tensor"));
        }
        if (header_.tensors.size() % 4096 == 0) {
            Job::current().throwIfCancelled();
        }
        Tensor& tensor = header_.tensors.emplace_back();
        tensor.name = name;
        std::string_view type;
        bool hasShape = false;
        bool hasOffsets = false;
        if (value.type() == json::json_type::object) {
            for (json::field field : value.get_object()) {
                const std::string_view key = field.unescaped_key();
                if (key == "dtype" && field.value().type() == json::json_type::string) {
                    type = field.value().get_string();
                } else if (key == "shape") {
                    hasShape = parseNumbers(field.value(), shape_);
                } else if (key == "data_offsets") {
                    hasOffsets =
                        parseNumbers(field.value(), offsets_) && offsets_.size() == 2 && offsets_[0] <= offsets_[1];
                }
            }
        }
        if (hasShape && shape_.size() > limits::rank) {
            fail("{} has more than {} dimensions, which is the limit", name, limits::rank);
        }
        spans_.push_back(hasOffsets ? Span{offsets_[0], offsets_[1]} : Span{});
        setType(tensor, type);
        if (type.empty() || !hasShape || !hasOffsets) {
            damage(tensor, "its entry lacks a valid dtype, shape or data_offsets");
        } else if (!checkedCount(shape_)) {
            damage(tensor, fmt::format("its shape {} is impossibly large", formatShape(shape_)));
        } else {
            tensor.shape = shape_;
            attachBytes(tensor, spans_.back());
        }
    }

    void setType(Tensor& tensor, std::string_view type) {
        if (type != lastTypeName_) {
            lastTypeName_ = type;
            lastType_ = dtypeFromSafetensors(type).value_or(DType::Unknown);
        }
        tensor.dtype = lastType_;
        if (tensor.dtype == DType::Unknown && !type.empty()) {
            tensor.editNotes().foreignType = type;
            report(Severity::Warning,
                   fmt::format("{} has the dtype {}, which Ingot does not know; it is copied untouched", tensor.name,
                               type),
                   tensor.name);
        }
    }

    void attachBytes(Tensor& tensor, Span span) {
        const std::uint64_t size = span.end - span.begin;
        const std::uint64_t bits = tensor.count() * static_cast<std::uint64_t>(info(tensor.dtype).bits);
        if (tensor.dtype != DType::Unknown && (bits % 8 != 0 || bits / 8 != size)) {
            damage(tensor, fmt::format("its offsets span {} bytes, which does not match {} of shape {}", size,
                                       nameOf(tensor.dtype), formatShape(tensor.shape)));
        } else if (size > 0 && span.end > data_.size()) {
            tensor.editNotes().storedSize = size;
            damage(tensor,
                   fmt::format("{} of it are missing, as the file is truncated",
                               countOf(std::min(size, span.end - data_.size()), "byte")),
                   "download or copy the file again");
        } else if (size > 0) {
            tensor.bytes = data_.slice(span.begin, size);
        }
    }

    void dropHiddenTensors() {
        const std::vector<std::size_t> hidden = NameIndex(header_.tensors).hidden();
        if (hidden.empty()) {
            return;
        }
        std::vector<bool> marked(header_.tensors.size());
        for (const std::size_t index : hidden) {
            const std::string& name = header_.tensors[index].name;
            marked[index] = true;
            report(
                Severity::Warning,
                fmt::format("{} has a duplicate entry; loaders take the last, and a clean copy keeps only that", name),
                name);
        }
        removeMarked(header_.tensors, marked);
        std::erase_if(spans_, [&, first = spans_.data()](const Span& span) {
            return marked[static_cast<std::size_t>(&span - first)];
        });
    }

    void checkTiling() {
        std::vector<std::uint32_t> order(spans_.size());
        std::iota(order.begin(), order.end(), 0);
        if (!std::ranges::is_sorted(spans_)) {
            std::ranges::stable_sort(order, {}, [&](std::uint32_t index) { return spans_[index]; });
        }
        Span reach;
        Tensor* reacher = nullptr;
        for (const std::uint32_t index : order) {
            const Span span = spans_[index];
            Tensor& tensor = header_.tensors[index];
            if (span.begin == span.end) {
                continue;
            }
            if (span == reach) {
                report(
                    Severity::Warning,
                    fmt::format("{} overlaps {} exactly, which loaders refuse; a clean copy gives each its own bytes",
                                tensor.name, reacher->name),
                    tensor.name);
            } else if (span.begin < reach.end) {
                damage(tensor, fmt::format("its data overlaps that of {}", reacher->name));
                damage(*reacher, fmt::format("its data overlaps that of {}", tensor.name));
            } else if (span.begin > reach.end) {
                report(Severity::Warning,
                       fmt::format("a gap of {} lies before {}, which loaders refuse; a clean copy closes it",
                                   countOf(span.begin - reach.end, "byte"), tensor.name),
                       tensor.name);
            }
            if (span.end > reach.end) {
                reach = span;
                reacher = &tensor;
            }
        }
        if (reach.end < data_.size()) {
            report(Severity::Warning,
                   fmt::format("{} follow the last tensor, which loaders refuse; a clean copy drops them",
                               countOf(data_.size() - reach.end, "trailing byte")));
        }
    }

    void damage(Tensor& tensor, const std::string& cause,
                std::string_view remedy = "get the file again, or drop the tensor") {
        if (tensor.notes().damage.empty()) {
            tensor.editNotes().damage = cause;
            report(Severity::Error, fmt::format("{}: {}; {}", tensor.name, cause, remedy), tensor.name);
        }
    }

    void report(Severity severity, std::string_view message, std::string tensor = {}) {
        if (header_.findings.size() < mostFindings) {
            header_.findings.push_back({severity, fmt::format("{}: {}", fileName_, message), std::move(tensor)});
        } else {
            ++unreported_;
            worstUnreported_ = std::max(worstUnreported_, severity);
        }
    }

    const InputFile& file_;
    std::string fileName_;
    Bytes data_;
    Header header_;
    std::vector<Span> spans_; ///< One for each tensor.
    std::vector<std::uint64_t> shape_;
    std::vector<std::uint64_t> offsets_;
    std::string lastTypeName_;
    DType lastType_ = DType::Unknown;
    std::size_t unreported_ = 0;
    Severity worstUnreported_ = Severity::Info;
};

} // namespace

bool startsLikeHeader(std::string_view head) {
    const std::size_t brace = head.find_first_not_of(" \t\r\n", 8);
    return head.size() > 8 && head[7] == '\0' && (brace == std::string_view::npos || head[brace] == '{');
}

Header readHeader(const InputFile& file) {
    try {
        return HeaderReader(file).read();
    } catch (const Error& error) {
        fail("{}: {}", file.path.string(), error.what());
    }
}

} // namespace ingot::safetensors
