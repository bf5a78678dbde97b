#include "core/archive/reader.h"

#include "core/archive/frame.h"
#include "core/archive/seekable_source.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

namespace ingot::archive {
namespace {

struct Head {
    std::array<char, ingotSignature.size()> signature{};
    std::uint32_t version = 0;

    /// Zeros past the end of a short file.
    explicit Head(const Bytes& file) {
        file.read(0, std::as_writable_bytes(std::span(this, 1)).first(std::min(file.size(), sizeof(Head))));
    }
};

static_assert(sizeof(Head) == ingotHeaderSize);

Bytes openIngot(const InputFile& file) {
    if (const std::uint32_t version = Head(file.bytes).version;
        version != ingotVersion && file.bytes.size() >= ingotHeaderSize) {
        fail("{}: is an archive of version {}, and this Ingot reads version {}; unless it is damaged, it needs a newer "
             "Ingot",
             file.path.string(), version, ingotVersion);
    }
    const auto entries = readSeekTable(file, ingotHeaderSize);
    if (!entries) {
        fail("{}: is truncated or damaged: it does not end in its seek table; download or copy it again",
             file.path.string());
    }
    return Bytes(std::make_shared<SeekableSource>(file, Compression::Ingot, ingotHeaderSize, *entries));
}

Bytes openZstd(const InputFile& file, const Outliner& outliner) {
    const auto entries = readSeekTable(file, 0);
    return entries ? Bytes(std::make_shared<SeekableSource>(file, Compression::Zstd, 0, *entries))
                   : openStream(file, outliner);
}

} // namespace

Compression sniff(const Bytes& file) {
    const Head head(file);
    if (std::ranges::equal(head.signature, ingotSignature)) {
        return Compression::Ingot;
    }
    std::uint32_t magic = 0;
    std::memcpy(&magic, head.signature.data(), sizeof(magic));
    const bool isZstd = magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return isZstd ? Compression::Zstd : Compression::None;
}

Compression requireCompressed(const InputFile& file) {
    const Compression compression = sniff(file.bytes);
    if (compression == Compression::None) {
        fail("{}: starts like neither a zstd file nor an Ingot archive, so it is damaged or not compressed",
             file.path.string());
    }
    return compression;
}

bool isSealed(const InputFile& file) {
    const Compression compression = sniff(file.bytes);
    return compression == Compression::Ingot || (compression == Compression::Zstd && readSeekTable(file, 0));
}

InputFile unpacked(InputFile file, const Outliner& outliner) {
    const Compression compression = requireCompressed(file);
    file.bytes = compression == Compression::Ingot ? openIngot(file) : openZstd(file, outliner);
    return file;
}

} // namespace ingot::archive
