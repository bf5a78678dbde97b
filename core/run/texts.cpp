#include "core/run/texts.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/tokenizer/tokenizer.h"

namespace ingot {

std::string readText(const fs::path& path, std::string_view builtIn) {
    constexpr std::uint64_t longest = std::uint64_t{1} << 20;

    if (path.empty()) {
        return std::string(builtIn);
    }
    const Bytes bytes = InputFile::open(path).bytes;
    if (bytes.size() > longest) {
        fail("{}: is longer than the limit of {}; a few pages are enough", path.string(), formatBytes(longest));
    }
    std::string text = withoutByteOrderMark(bytes.toString());
    if (!isUtf8(text) || text.find('\0') != std::string::npos) {
        fail("{}: is not text in UTF-8; save it in that encoding", path.string());
    }
    if (text.empty()) {
        fail("{}: is empty", path.string());
    }
    return text;
}

} // namespace ingot
