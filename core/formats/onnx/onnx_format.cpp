#include "core/formats/onnx/onnx_format.h"

#include "core/archive/compression.h"
#include "core/formats/onnx/assemble.h"
#include "core/formats/onnx/data_file.h"
#include "core/formats/onnx/external_data.h"
#include "core/formats/onnx/findings.h"
#include "core/formats/onnx/rewrite.h"
#include "core/formats/onnx/skim.h"
#include "core/formats/onnx/tables.h"
#include "core/io/error.h"

namespace ingot {
namespace onnx {
namespace {

Skimmed skimFile(const InputFile& file) {
    try {
        return skim(file.bytes);
    } catch (const Error& error) {
        fail("{}: {}", file.path.string(), error.what());
    }
}

/// The model's file, after a data file if the source had one or the size needs one.
std::vector<OutputFile> filesOf(const Model& model, const fs::path& destination, bool hadData) {
    const fs::path name = destination.filename();
    if (!hadData) {
        if (OutputFile whole{name, assemble(model)}; whole.size() <= protobufLimit) {
            return {std::move(whole)};
        }
    }
    const std::string dataName = freeDataName(destination);
    for (const bool evenInline : {!hadData, true}) {
        Model split = model;
        OutputFile data = moveDataOut(split, dataName, evenInline);
        if (OutputFile graph{name, assemble(split)}; graph.size() <= protobufLimit) {
            return data.pieces.empty() ? std::vector{graph} : std::vector{data, graph};
        }
    }
    fail("the model would be past 2 GiB even with its weights in external data, and no runtime could read it");
}

std::vector<std::string> noticesOf(const ModelProto& before, const ModelProto& after) {
    const std::int64_t from = standardOpset(before);
    const std::int64_t to = standardOpset(after);
    if (from == to) {
        return {};
    }
    return {fmt::format("The opset rises from {} to {}, the first that has the new types.", from, to)};
}

Checkpoint readModel(const InputFile& file) {
    Skimmed skimmed = skimFile(file);
    Checkpoint checkpoint{.path = file.path, .files = {file}};
    attachExternalData(skimmed.model, checkpoint.files);
    const auto contents = std::make_shared<const Contents>(std::move(skimmed.model));

    checkpoint.tensors = contents->tensors;
    for (const EntryProto& entry : contents->model.proto.metadata_props()) {
        checkpoint.metadata.emplace_back(entry.key(), entry.value());
    }
    checkpoint.findings = fileFindings(file, skimmed.missingBytes, skimmed.trailingBytes);
    if (skimmed.missingBytes == 0) {
        std::ranges::move(modelFindings(*contents), std::back_inserter(checkpoint.findings));
    }
    checkpoint.tables = tablesOf(contents->graph);
    checkpoint.formatData = contents;
    return checkpoint;
}

Output layOutModel(const Checkpoint& checkpoint, const WriteOptions& options) {
    const Contents& contents = Contents::of(checkpoint);
    if (options.shardSize) {
        fail("an ONNX model has no shards; leave out the shard size");
    }
    const Model model = rewrite(checkpoint);
    Output output{.notices = noticesOf(contents.model.proto, model.proto)};
    output.files = filesOf(model, options.destination, checkpoint.files.size() > 1);
    if (!options.destination.empty()) {
        output.superseded = supersededData(options.destination);
        std::erase_if(output.superseded, [&](const fs::path& stale) {
            const auto stamp = FileStamp::of(options.destination.parent_path() / stale);
            return std::ranges::count(checkpoint.files, stamp, &InputFile::stamp) > 0;
        });
        if (output.files.size() > 1) {
            const fs::path data = withCompression(output.files.front().name, compressionOf(options.destination));
            output.notices.push_back(
                fmt::format("The weights go to {}, which must stay beside the model.", data.string()));
        }
    }
    return output;
}

} // namespace
} // namespace onnx

const Reader& onnxReader() {
    static const Reader reader{
        .name = "onnx", .extensions = {".onnx"}, .probe = onnx::looksLikeModel, .read = onnx::readModel};
    return reader;
}

const Writer& onnxWriter() {
    static const Writer writer{.name = "onnx", .extension = ".onnx", .layOut = onnx::layOutModel};
    return writer;
}

} // namespace ingot
