#include "core/archive/seek_table.h"

#include "core/archive/frame.h"
#include "core/io/error.h"

#include <cstring>

namespace ingot::archive {
namespace {

constexpr std::uint32_t sealMagic = 0x184D2A59;
constexpr std::uint32_t tableMagic = 0x184D2A5E;
constexpr std::uint32_t footerMagic = 0x8F92EAB1;
constexpr std::uint8_t hasChecksums = 0x80;

struct SkippableHeader {
    std::uint32_t magic = 0;
    std::uint32_t size = 0; ///< Of what follows.
    bool operator==(const SkippableHeader&) const = default;
};

struct Seal {
    SkippableHeader header{sealMagic, sizeof(std::uint32_t)};
    std::uint32_t checksum = 0;
};

struct [[gnu::packed]] Footer {
    std::uint32_t frames = 0;
    std::uint8_t descriptor = hasChecksums;
    std::uint32_t magic = footerMagic;
};

static_assert(sizeof(SeekEntry) == 12 && sizeof(Seal) == 12 && sizeof(Footer) == 9);

template <typename T>
T load(const Bytes& bytes, std::uint64_t offset) {
    T value;
    bytes.read(offset, std::as_writable_bytes(std::span(&value, 1)));
    return value;
}

template <typename T>
std::byte* store(std::byte* place, const T* values, std::size_t count = 1) {
    std::memcpy(place, values, count * sizeof(T));
    return place + count * sizeof(T);
}

std::uint64_t tableSize(std::uint64_t frames) {
    return sizeof(SkippableHeader) + frames * sizeof(SeekEntry) + sizeof(Footer);
}

SkippableHeader tableHeader(std::uint64_t frames) {
    return {tableMagic, static_cast<std::uint32_t>(tableSize(frames) - sizeof(SkippableHeader))};
}

[[noreturn]] void failDamaged(const InputFile& file) {
    fail("{}: is damaged in its seek table, so its content cannot be found; get the file again", file.path.string());
}

} // namespace

std::vector<std::byte> encodeSeekTable(std::vector<SeekEntry> entries) {
    entries.push_back({sizeof(Seal), 0, checksumOf({})});
    const SkippableHeader header = tableHeader(entries.size());
    const Footer footer{.frames = static_cast<std::uint32_t>(entries.size())};
    std::vector<std::byte> bytes(sizeof(Seal) + tableSize(entries.size()));
    const std::span table = std::span(bytes).subspan(sizeof(Seal));
    store(store(store(table.data(), &header), entries.data(), entries.size()), &footer);
    const Seal seal{.checksum = checksumOf(table)};
    store(bytes.data(), &seal);
    return bytes;
}

std::optional<std::vector<SeekEntry>> readSeekTable(const InputFile& file, std::uint64_t start) {
    const std::uint64_t size = file.bytes.size();
    if (size < start + sizeof(Seal) + tableSize(1)) {
        return std::nullopt;
    }
    const auto footer = load<Footer>(file.bytes, size - sizeof(Footer));
    const std::size_t frames = footer.frames;
    if (footer.magic != footerMagic || footer.descriptor != hasChecksums || frames > mostFrames + 1) {
        return std::nullopt;
    }
    if (frames == 0 || start + sizeof(Seal) + tableSize(frames) > size) {
        failDamaged(file);
    }
    const std::uint64_t sealStart = size - tableSize(frames) - sizeof(Seal);
    const auto seal = load<Seal>(file.bytes, sealStart);
    if (seal.header != Seal().header) {
        return std::nullopt;
    }
    std::vector<std::byte> table(tableSize(frames));
    file.bytes.read(sealStart + sizeof(Seal), table);
    if (checksumOf(table) != seal.checksum) {
        failDamaged(file);
    }
    // The last entry is the seal's.
    std::vector<SeekEntry> entries(frames);
    std::memcpy(entries.data(), &table[sizeof(SkippableHeader)], frames * sizeof(SeekEntry));
    entries.pop_back();
    std::uint64_t end = start;
    for (const SeekEntry& entry : entries) {
        if (entry.contentSize == 0 || entry.contentSize > largestFrame || entry.packedSize > 2 * largestFrame) {
            failDamaged(file);
        }
        end += entry.packedSize;
    }
    return end == sealStart ? std::optional(std::move(entries)) : std::nullopt;
}

} // namespace ingot::archive
