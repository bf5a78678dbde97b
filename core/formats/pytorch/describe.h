#pragma once

#include "core/formats/pytorch/pickle.h"

namespace ingot::pickle {

/// Whether it has no other value inside.
bool isScalar(Value value);

/// Text as it is, numbers and lists of them as JSON, and a record as the call that it stands for:
/// "torch.device("cpu")". What is long or nested is only summed up.
std::string describe(const Objects& objects, Value value);

/// With anything that is not UTF-8 spelled out.
std::string validText(std::string_view text);

} // namespace ingot::pickle
