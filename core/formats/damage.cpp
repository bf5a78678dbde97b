#include "core/formats/damage.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <map>

namespace ingot {

void reportDamage(Checkpoint& checkpoint) {
    std::map<std::string_view, std::vector<std::string_view>> byCause;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (!tensor.notes().damage.empty()) {
            byCause[tensor.notes().damage].push_back(tensor.name);
        }
    }
    for (const auto& [cause, names] : byCause) {
        checkpoint.findings.push_back(
            {Severity::Error, fmt::format("{}: {}", listOf(names), cause), std::string(names.front())});
    }
}

} // namespace ingot
