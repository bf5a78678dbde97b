#include "core/formats/numpy/array.h"

#include "core/io/cursor.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/checkpoint.h"
#include "core/model/strided.h"

#include <algorithm>
#include <charconv>

namespace ingot::numpy {
namespace {

constexpr std::uint64_t longestHeader = std::uint64_t{1} << 20;

/// From a type without its byte order: "f4".
DType typeOf(std::string_view code) {
    constexpr std::string_view kindLetters = "fiucb";
    for (const DTypeInfo& type : allDTypes()) {
        const auto kind = static_cast<std::size_t>(type.kind);
        const bool isNative = type.isFloat() ? type.bits >= 16 && type.type != DType::BF16 : type.bits >= 8;
        if (isNative && kind < kindLetters.size() && code == fmt::format("{}{}", kindLetters[kind], type.byteSize())) {
            return type.type;
        }
    }
    return DType::Unknown;
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

void require(bool isSound) {
    if (!isSound) {
        fail("its array header is damaged; get the file again");
    }
}

/// The header is a Python dict. This gives all that follows a key.
std::string_view after(std::string_view header, std::string_view key) {
    const std::size_t at = std::min(header.find(fmt::format("'{}'", key)), header.find(fmt::format("\"{}\"", key)));
    const std::size_t colon = header.find(':', at);
    require(colon != std::string_view::npos);
    return trimmed(header.substr(colon + 1));
}

Shape parseShape(std::string_view text) {
    require(text.starts_with('(') && text.find(')') != std::string_view::npos);
    Shape shape;
    for (const std::string_view piece : split(text.substr(1, text.find(')') - 1), ",")) {
        if (const std::string_view digits = trimmed(piece); !digits.empty()) {
            require(std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back()).ec ==
                    std::errc());
        }
    }
    require(shape.size() <= limits::rank && checkedCount(shape).has_value());
    return shape;
}

} // namespace

Tensor arrayOf(std::string_view type, Shape shape, bool columnMajor, const Bytes& data) {
    const std::string_view code = type.substr(std::min(type.find_first_not_of("<>|="), type.size()));
    Tensor tensor{.shape = std::move(shape), .dtype = typeOf(code)};
    if (tensor.dtype == DType::Unknown) {
        Notes& notes = tensor.editNotes();
        notes.foreignType = code.starts_with('O') ? "object" : printable(code.substr(0, 32));
        notes.damage = code.starts_with('O') ? "it holds pickled Python objects, which Ingot never loads"
                                             : "it does not hold plain numbers";
        notes.storedSize = data.size();
        return tensor;
    }
    try {
        tensor.bytes = packedBytes(data, {.dtype = tensor.dtype,
                                          .shape = tensor.shape,
                                          .strides = packedStrides(tensor.shape, columnMajor),
                                          .isBigEndian = type.starts_with('>')});
    } catch (const Error& error) {
        tensor.editNotes().damage = error.what();
    }
    return tensor;
}

Tensor readNpy(const Bytes& file) {
    Cursor input(file);
    require(input.take(signature.size()) == signature);
    const std::uint64_t version = input.number(1);
    input.skip(1);
    const std::uint64_t length = input.number(version == 1 ? 2 : 4);
    require(version >= 1 && version <= 3 && length <= longestHeader);
    const std::string header(input.take(length));
    const Bytes data = file.slice(input.position(), input.left());
    const std::string_view type = after(header, "descr");
    if (type.starts_with('[')) {
        // A field may have any name, so the real key is the last.
        const std::string_view rest = std::string_view(header).substr(std::min(header.rfind(']'), header.size()));
        return arrayOf("structured", parseShape(after(rest, "shape")), false, data);
    }
    require(type.starts_with('\'') || type.starts_with('"'));
    return arrayOf(type.substr(1, type.find(type[0], 1) - 1), parseShape(after(header, "shape")),
                   after(header, "fortran_order").starts_with("True"), data);
}

} // namespace ingot::numpy
