#include "core/archive/frame.h"

#include "core/io/error.h"
#include "core/io/per_thread.h"
#include "core/io/scratch.h"
#include "core/kernels/planes.h"

#define ZSTD_STATIC_LINKING_ONLY // For the name of ZSTD_c_literalCompressionMode.
#include <xxhash.h>
#include <zstd.h>

#include <array>
#include <bit>

namespace ingot::archive {
namespace {

using kernels::Planes;

constexpr std::size_t mostPlanes = 8;
/// An `.ingot` frame starts with one byte: its number of planes, and this flag.
constexpr std::size_t signMoved = 0x80;

Planes planesOf(DType dtype) {
    const DTypeInfo& type = info(dtype);
    const std::size_t width = std::min(type.byteSize(), mostPlanes);
    return width < 2 ? Planes{} : Planes{width, type.layout.exponentBits == 8};
}

std::size_t checked(std::size_t result) {
    if (ZSTD_isError(result) != 0) {
        fail("zstd cannot compress: {}", ZSTD_getErrorName(result));
    }
    return result;
}

/// This thread's compressor, set up for the type.
ZSTD_CCtx* compressorFor(DType dtype, bool addsChecksum) {
    struct Compressor {
        std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
    };
    const auto& context = perThread<Compressor>().context;
    const auto set = [&](ZSTD_cParameter parameter, int value) {
        checked(ZSTD_CCtx_setParameter(context.get(), parameter, value));
    };
    checked(ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_and_parameters));
    set(ZSTD_c_checksumFlag, addsChecksum ? 1 : 0);
    if (dtype != DType::Unknown) {
        // Among weights, short matches are chance, and cost more time and more bits than Huffman coding alone.
        // Long strides still find the runs in masks and padding.
        set(ZSTD_c_strategy, ZSTD_fast);
        set(ZSTD_c_hashLog, 8);
        set(ZSTD_c_minMatch, 7);
        set(ZSTD_c_targetLength, 1024);
        set(ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
    return context.get();
}

std::size_t compress(ZSTD_CCtx* compressor, std::span<const std::byte> in, std::span<std::byte> out) {
    return checked(ZSTD_compress2(compressor, out.data(), out.size(), in.data(), in.size()));
}

/// Whether a sample of the bytes is so evenly spread that Huffman coding would gain nothing, as in a plane of
/// mantissas. zstd would count every byte to find that out.
bool looksRandom(std::span<const std::byte> bytes) {
    constexpr std::size_t samples = 4096;
    if (bytes.size() < samples * 4) {
        return false;
    }
    std::array<std::uint16_t, 256> counts{};
    constexpr std::size_t byChance = samples * (samples - 1) / 2 / counts.size();
    constexpr std::size_t tooMany = byChance + byChance / 10;
    // In short runs, so that a cache line gives several.
    constexpr std::size_t run = 8;
    std::size_t equalPairs = 0;
    for (std::size_t i = 0; i < samples && equalPairs < tooMany; i += run) {
        for (const std::byte byte : bytes.subspan(i * bytes.size() / samples).first<run>()) {
            equalPairs += counts[static_cast<std::size_t>(byte)]++;
        }
    }
    return equalPairs < tooMany;
}

/// Takes any number of zstd frames, end to end.
bool decompress(std::span<const std::byte> in, std::span<std::byte> out) {
    struct Decompressor {
        std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
    };
    const auto& context = perThread<Decompressor>().context;
    return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), in.data(), in.size()) == out.size();
}

} // namespace

std::size_t frameBound(std::size_t contentSize) {
    return 1 + mostPlanes * ZSTD_compressBound(divideUp(contentSize, mostPlanes));
}

std::size_t encodeFrame(Compression compression, DType dtype, std::span<const std::byte> content,
                        std::span<std::byte> out) {
    ZSTD_CCtx* compressor = compressorFor(dtype, compression == Compression::Zstd);
    if (compression == Compression::Zstd) {
        return compress(compressor, content, out);
    }
    const Planes planes = content.size() % planesOf(dtype).width == 0 ? planesOf(dtype) : Planes{};
    const Scratch<std::byte> split(content.size());
    if (planes.width > 1) {
        kernels::splitPlanes(planes, content, split.data());
        content = split.span();
    }
    out[0] = static_cast<std::byte>(planes.width | (planes.movesSign ? signMoved : 0));
    std::size_t size = 1;
    const std::size_t count = content.size() / planes.width;
    for (std::size_t plane = 0; plane < planes.width; ++plane) {
        const std::span<const std::byte> bytes = content.subspan(plane * count, count);
        checked(ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode,
                                       looksRandom(bytes) ? ZSTD_ps_disable : ZSTD_ps_enable));
        size += compress(compressor, bytes, out.subspan(size));
    }
    return size;
}

bool decodeFrame(Compression compression, std::span<const std::byte> frame, std::span<std::byte> content) {
    if (compression == Compression::Zstd) {
        return decompress(frame, content);
    }
    const std::size_t layout = frame.empty() ? 0 : static_cast<std::size_t>(frame[0]);
    if (layout == 1) {
        return decompress(frame.subspan(1), content);
    }
    const Planes planes{layout & ~signMoved, (layout & signMoved) != 0};
    const Scratch<std::byte> split(content.size());
    if (planes.width < 2 || planes.width > mostPlanes || !std::has_single_bit(planes.width) ||
        content.size() % planes.width != 0 || !decompress(frame.subspan(1), split.span())) {
        return false;
    }
    kernels::joinPlanes(planes, split.data(), content);
    return true;
}

std::uint32_t checksumOf(std::span<const std::byte> bytes) {
    return static_cast<std::uint32_t>(XXH64(bytes.data(), bytes.size(), 0));
}

} // namespace ingot::archive
