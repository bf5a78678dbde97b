#include "core/model/companion.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/folder.h"

namespace ingot {

Companions::Companions(const Checkpoint& model)
    : model_(model), folder_(model.isFolder ? model.path : model.path.parent_path()) {}

std::optional<std::string> Companions::text(const std::string& name) {
    constexpr std::uint64_t largest = std::uint64_t{128} << 20;

    Bytes bytes;
    if (model_.folder && model_.folder->addedFiles.contains(name)) {
        bytes = model_.folder->addedFiles.at(name);
    } else if (FileStamp::of(folder_ / name)) {
        bytes = files_.emplace_back(InputFile::open(folder_ / name)).bytes;
    } else {
        return std::nullopt;
    }
    if (bytes.size() > largest) {
        fail("{}: is larger than the limit of {}", (folder_ / name).string(), formatBytes(largest));
    }
    return withoutByteOrderMark(bytes.toString());
}

Json Companions::json(const std::string& name) {
    const std::optional<std::string> content = text(name);
    try {
        return content ? parseJson(*content) : Json();
    } catch (const Error& error) {
        fail("{}: {}", (folder_ / name).string(), error.what());
    }
}

} // namespace ingot
