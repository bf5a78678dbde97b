#include "core/formats/writer.h"

namespace ingot {

std::uint64_t Output::modelSize() const {
    std::uint64_t total = 0;
    for (const OutputFile& file : files) {
        total += file.size();
    }
    return total;
}

} // namespace ingot
