#pragma once

#include <filesystem>
#include <string>

namespace ingot::ui {

/// One length-delimited protobuf field.
std::string field(int number, const std::string& content);
/// y = MatMul(x, w) at opset 17, with w of 256 x 256 floats.
std::string matMulModel(const std::string& weightName = "w", const std::string& nodeName = "dense");
/// An update of rank 1 that adds 0.5 to every value of `net.0.fc.weight`.
std::filesystem::path writeAdapter(const std::filesystem::path& folder);
/// What torch.save once wrote for {"ema": {"w": [1, 1]}, "model": {"w": [2, 2]}}.
std::string trainingCheckpoint();

} // namespace ingot::ui
