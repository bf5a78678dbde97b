#pragma once

#include "core/formats/onnx/model.h"
#include "core/io/input_file.h"

namespace ingot::onnx {

/// Gives each tensor with external data that data as its payload, or a damaged payload that says why not.
/// `files` starts as the model's own file, and gains each data file that is opened.
void attachExternalData(Model& model, std::vector<InputFile>& files);

/// Where the data of a tensor lies in another file.
struct ExternalRange {
    std::string location;
    std::uint64_t offset = 0;
    std::optional<std::uint64_t> length;

    /// Nothing if its data is in the model's own file. Throws Error for a number that is none.
    static std::optional<ExternalRange> of(const TensorProto& tensor);
    /// Makes this the tensor's data.
    void assignTo(TensorProto& tensor) const;
};

} // namespace ingot::onnx
