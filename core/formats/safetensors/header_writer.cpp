#include "core/formats/safetensors/header.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/parallel_sort.h"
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

} // namespace

void appendJsonString(std::string& json, std::string_view text) {
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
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

    std::string header(8, '\0');
    header += metadata.empty() ? "{" : R"({"__metadata__":{)";
    for (const auto& entry : metadata) {
        appendJsonString(header, entry.first);
        header += ':';
        appendJsonString(header, entry.second);
        header += &entry == &metadata.back() ? "}," : ",";
    }
    std::vector<Bytes> pieces(1);
    pieces.reserve(tensors.size() + 1);
    std::uint64_t offset = 0;
    for (const Tensor* tensor : byAlignment | std::views::values | std::views::join) {
        if (tensor->name == "__metadata__") {
            fail("a tensor cannot be named __metadata__ in safetensors");
        }
        appendJsonString(header, tensor->name);
        header += R"(:{"dtype":)";
        appendJsonString(header, typeName(*tensor));
        header += R"(,"shape":)";
        appendNumbers(header, tensor->shape);
        header += R"(,"data_offsets":)";
        appendNumbers(header, std::array{offset, offset + tensor->bytes.size()});
        header += "},";
        offset += tensor->bytes.size();
        pieces.push_back(tensor->bytes);
    }
    if (header.back() == ',') {
        header.pop_back();
    }
    header += '}';
    header.resize(roundUp(header.size(), 8), ' ');

    const std::uint64_t length = header.size() - 8;
    if (length > longestHeader) {
        fail("the header would take {}, and loaders refuse one over 100 MB; export it in shards", formatBytes(length));
    }
    std::memcpy(header.data(), &length, 8);
    pieces.front() = Bytes::fromString(std::move(header));
    return pieces;
}

} // namespace ingot::safetensors
