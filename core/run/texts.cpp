#include "core/run/texts.h"

#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"

namespace ingot {

std::string readText(const fs::path& path, std::string_view builtIn) {
    if (path.empty()) {
        return std::string(builtIn);
    }
    const Bytes bytes = InputFile::open(path).bytes;
    if (bytes.size() > longestText) {
        fail("{}: is longer than the limit of {}; a few pages are enough", path.string(), formatBytes(longestText));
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
