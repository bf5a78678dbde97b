#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// Adds tensors up by their type, which may be one that they do not have yet.
class TypeTally {
public:
    void add(const Tensor& tensor, const std::string& label, std::uint64_t bytes);
    /// Most bytes first.
    [[nodiscard]] std::vector<TypeTotal> totals() const;

private:
    std::map<std::string, TypeTotal> byLabel_;
};

} // namespace ingot
