#include "core/formats/onnx/external_data.h"

#include "core/formats/model_file.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/error.h"

#include <charconv>
#include <map>

namespace ingot::onnx {
namespace {

constexpr int inlineLocation = 0;
constexpr int externalLocation = 1;

std::uint64_t numberIn(const EntryProto& entry) {
    std::uint64_t number = 0;
    const std::string& text = entry.value();
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size()) {
        fail("the {} of its external data, \"{}\", is not a number of bytes", entry.key(), text);
    }
    return number;
}

/// Opens each data file once, and remembers why one would not open.
class DataFiles {
public:
    explicit DataFiles(std::vector<InputFile>& files) : files_(files) {}

    Payload payloadOf(const TensorProto& tensor, const ExternalRange& range) {
        Payload payload = wholeFile(range.location);
        if (!payload.damage.empty()) {
            return payload;
        }
        const DType dtype = dtypeOf(tensor.data_type());
        const std::uint64_t available = payload.bytes.size() - std::min(range.offset, payload.bytes.size());
        const std::uint64_t length = range.length.value_or(
            info(dtype).bits == 0 ? available : byteCount(dtype, checkedCount(shapeOf(tensor.dims())).value()));
        if (range.offset > payload.bytes.size() || length > available) {
            fail("the external data file \"{}\" is cut short at {} bytes, as after a broken download; fetch it again",
                 range.location, payload.bytes.size());
        }
        payload.bytes = payload.bytes.slice(range.offset, length);
        return payload;
    }

private:
    const Payload& wholeFile(const std::string& location) {
        const auto [entry, isNew] = known_.try_emplace(location);
        Payload& whole = entry->second;
        if (!isNew) {
            return whole;
        }
        try {
            std::optional<InputFile> file = openNamedFile(files_.front().path, location);
            if (!file) {
                fail("\"{}\" is missing; put that file beside the model", location);
            }
            files_.push_back(std::move(*file));
            whole = {files_.back().bytes, Payload::Home::External, static_cast<std::uint32_t>(files_.size() - 1)};
        } catch (const Error& error) {
            whole.damage = fmt::format("the external data {}", error.what());
        }
        return whole;
    }

    std::vector<InputFile>& files_;
    std::map<std::string, Payload> known_;
};

} // namespace

std::optional<ExternalRange> ExternalRange::of(const TensorProto& tensor) {
    if (tensor.data_location() != externalLocation) {
        return std::nullopt;
    }
    ExternalRange range;
    for (const EntryProto& entry : tensor.external_data()) {
        if (entry.key() == "location") {
            range.location = entry.value();
        } else if (entry.key() == "offset") {
            range.offset = numberIn(entry);
        } else if (entry.key() == "length") {
            range.length = numberIn(entry);
        }
    }
    return range;
}

void ExternalRange::assignTo(TensorProto& tensor) const {
    const auto add = [&](const char* key, const std::string& value) {
        EntryProto& entry = *tensor.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
    };
    tensor.clear_raw_data();
    tensor.clear_external_data();
    tensor.set_data_location(externalLocation);
    add("location", location);
    add("offset", std::to_string(offset));
    if (length) {
        add("length", std::to_string(*length));
    }
}

void attachExternalData(Model& model, std::vector<InputFile>& files) {
    DataFiles dataFiles(files);
    forEachTensor(model.proto, [&](TensorProto& tensor, bool /*mayBeExternal*/) {
        try {
            const std::optional<ExternalRange> range = ExternalRange::of(tensor);
            if (!range) {
                return;
            }
            model.setData(tensor, dataFiles.payloadOf(tensor, *range));
        } catch (const Error& error) {
            model.setData(tensor, {.damage = error.what()});
        }
        tensor.clear_external_data();
        tensor.set_data_location(inlineLocation);
    });
}

} // namespace ingot::onnx
