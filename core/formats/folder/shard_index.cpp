#include "core/formats/folder/shard_index.h"

#include "core/formats/impostor.h"
#include "core/formats/safetensors/header.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/parallel_text.h"
#include "core/io/text.h"

#include <simdjson.h>

#include <unordered_map>

namespace ingot {
namespace {

ShardIndex parseIndex(const Bytes& bytes) {
    if (bytes.size() > safetensors::longestHeaderRead) {
        fail("is larger than the limit of {}", formatBytes(safetensors::longestHeaderRead));
    }
    std::string text = withoutByteOrderMark(bytes.toString());
    if (const std::string_view impostor = describeImpostor(std::string_view(text).substr(0, 512)); !impostor.empty()) {
        fail("{}", impostor);
    }

    simdjson::dom::parser parser;
    simdjson::dom::element root;
    if (const auto error = parser.parse(text).get(root)) {
        fail("is not valid JSON in UTF-8 ({})", simdjson::error_message(error));
    }
    simdjson::dom::object map;
    if (root["weight_map"].get(map) != simdjson::SUCCESS) {
        fail("has no weight_map, so it is not a shard index");
    }
    ShardIndex index;
    if (root["metadata"].is_object()) {
        index.metadata = simdjson::minify(root["metadata"].value());
    }
    std::unordered_map<std::string_view, std::uint32_t> numbers;
    for (const auto [tensor, value] : map) {
        std::string_view shard;
        if (value.get(shard) != simdjson::SUCCESS) {
            fail("gives no file name for {}", tensor);
        }
        if (index.entries.size() == limits::tensors) {
            fail("has more than {}, which is the limit", countOf(limits::tensors, "tensor"));
        }
        const auto [known, isNew] = numbers.try_emplace(shard, index.shards.size());
        if (isNew) {
            index.shards.emplace_back(shard);
        }
        index.entries.push_back({std::string(tensor), known->second});
    }
    return index;
}

} // namespace

ShardIndex ShardIndex::read(const InputFile& file) {
    try {
        return parseIndex(file.bytes);
    } catch (const Error& error) {
        fail("{}: {}", file.path.string(), error.what());
    }
}

Bytes ShardIndex::toJson(std::uint64_t totalSize) const {
    Json totals = parseJson(metadata.value_or("{}"));
    totals["total_size"] = totalSize;
    std::vector parts{
        Bytes::fromString(fmt::format("{{\n  \"metadata\": {},\n  \"weight_map\": {{", dumpJson(totals)))};
    for (std::string& text : textInParts(entries.size(), [&](std::size_t i, std::string& json) {
             json += i == 0 ? "\n    " : ",\n    ";
             safetensors::appendJsonString(json, entries[i].tensor);
             json += ": ";
             safetensors::appendJsonString(json, shards[entries[i].shard]);
         })) {
        parts.push_back(Bytes::fromString(std::move(text)));
    }
    parts.push_back(Bytes::fromString("\n  }\n}\n"));
    return Bytes::join(std::move(parts));
}

} // namespace ingot
