#include "core/formats/safetensors/header.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/parallel_sort.h"
#include "core/io/parallel_text.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace ingot::safetensors {
namespace {

std::string_view typeName(const Tensor& tensor) {
    if (tensor.dtype == DType::Unknown) {
        return tensor.notes().foreignType;
    }
    const DTypeInfo& type = info(tensor.dtype);
    if (type.safetensors.empty() || tensor.count() * static_cast<std::uint64_t>(type.bits) % 8 != 0) {
        fail("{}: safetensors cannot hold {} of shape {}; drop the tensor, or cast it", tensor.name, type.name,
             formatShape(tensor.shape));
    }
    return type.safetensors;
}

void appendNumbers(std::string& json, std::span<const std::uint64_t> numbers) {
    json += '[';
    for (const std::uint64_t& number : numbers) {
        const fmt::format_int digits(number);
        json.append(&number == numbers.data() ? "" : ",").append(digits.data(), digits.size());
    }
    json += ']';
}

void appendEntry(std::string& json, const Tensor& tensor, std::uint64_t offset) {
    if (tensor.name == "__metadata__") {
        fail("a tensor cannot be named __metadata__ in safetensors");
    }
    appendJsonString(json, tensor.name);
    json.append(R"(:{"dtype":)");
    appendJsonString(json, typeName(tensor));
    json.append(R"(,"shape":)");
    appendNumbers(json, tensor.shape);
    json.append(R"(,"data_offsets":)");
    appendNumbers(json, std::array{offset, offset + tensor.bytes.size()});
    json += '}';
}

std::string openingOf(const Metadata& metadata) {
    std::string json = metadata.empty() ? "{" : R"({"__metadata__":{)";
    for (const auto& entry : metadata) {
        appendJsonString(json, entry.first);
        json += ':';
        appendJsonString(json, entry.second);
        json += &entry == &metadata.back() ? '}' : ',';
    }
    return json;
}

Bytes headerOf(std::span<const Tensor* const> tensors, std::span<const std::uint64_t> offsets,
               const Metadata& metadata) {
    std::vector<Bytes> parts{Bytes(), Bytes::fromString(openingOf(metadata))};
    for (std::string& text : textInParts(tensors.size(), [&](std::size_t i, std::string& json) {
             json.append(i == 0 && metadata.empty() ? 0 : 1, ',');
             appendEntry(json, *tensors[i], offsets[i]);
         })) {
        parts.push_back(Bytes::fromString(std::move(text)));
    }
    const std::uint64_t length = roundUp(sizeOf(parts) + 1, 8);
    if (length > longestHeader) {
        fail("the header would take {}, and loaders refuse one over 100 MB; export it in shards", formatBytes(length));
    }
    parts.push_back(Bytes::fromString(std::string("}").append(length - sizeOf(parts) - 1, ' ')));
    parts.front() = Bytes::copyOf<std::uint64_t>({&length, 1});
    return Bytes::join(std::move(parts));
}

} // namespace

void appendJsonString(std::string& json, std::string_view text) {
    static constexpr auto isPlain = [] {
        std::array<bool, 256> table{};
        std::fill(&table[' '], &table['~' + 1], true);
        table['"'] = table['\\'] = false;
        return table;
    }();
    if (std::ranges::all_of(text, [](unsigned char c) { return isPlain[c]; })) {
        json.append(1, '"').append(text).append(1, '"');
    } else {
        json += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
    }
}

std::vector<Bytes> layOutFile(std::vector<const Tensor*> tensors, const Metadata& metadata) {
    parallelSort(tensors, std::less(), &Tensor::name);
    requireUniqueNames(tensors, &Tensor::name);
    std::map<int, std::vector<const Tensor*>, std::greater<>> byAlignment;
    for (const Tensor* tensor : tensors) {
        byAlignment[info(tensor->dtype).alignmentOrder].push_back(tensor);
    }
    std::ranges::copy(byAlignment | std::views::values | std::views::join, tensors.begin());
    std::vector<Bytes> pieces(1);
    pieces.reserve(tensors.size() + 1);
    std::vector<std::uint64_t> offsets(1);
    for (const Tensor* tensor : tensors) {
        pieces.push_back(tensor->bytes);
        offsets.push_back(offsets.back() + tensor->bytes.size());
    }
    pieces.front() = headerOf(tensors, offsets, metadata);
    return pieces;
}

} // namespace ingot::safetensors
