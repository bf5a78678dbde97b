#include "core/convert/extract.h"

#include "core/convert/publication.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/quant/cast.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {
namespace {

/// The tensor in a type that NumPy has.
Tensor widenForNumpy(const Tensor& tensor) {
    const DTypeInfo& type = info(tensor.dtype);
    if (!tensor.notes().damage.empty()) {
        fail("{}: {}", tensor.name, tensor.notes().damage);
    }
    if (!tensor.isReadable() && type.kind != Kind::Complex) {
        fail("{}: values of type {} cannot be saved as .npy", tensor.name, tensor.typeLabel());
    }
    if (tensor.quantized || (type.isFloat() && (type.bits < 16 || type.type == DType::BF16))) {
        return castTensor(tensor, DType::F32);
    }
    return type.bits >= 8 ? tensor : castTensor(tensor, type.kind == Kind::Signed ? DType::I8 : DType::U8);
}

std::string npyHeader(const Tensor& tensor) {
    constexpr std::string_view kindLetters = "fiucb";
    constexpr std::size_t preamble = 10;
    const DTypeInfo& type = info(tensor.dtype);
    std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type.bits == 8 ? '|' : '<', kindLetters[static_cast<std::size_t>(type.kind)],
                                   type.byteSize(), fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
    text.resize(roundUp(preamble + text.size() + 1, 64) - preamble, ' ');
    text.back() = '\n';
    return fmt::format("\x93NUMPY\x01{}{}{}{}", '\0', static_cast<char>(text.size()),
                       static_cast<char>(text.size() >> 8), text);
}

} // namespace

void saveNpy(const Checkpoint& checkpoint, const Tensor& tensor, const fs::path& destination, bool replace) {
    const Tensor plain = widenForNumpy(tensor);
    publish({Bytes::fromString(npyHeader(plain)), plain.bytes},
            {destination, replace, checkpoint.files, Content::Array});
}

void saveCsv(const Checkpoint& checkpoint, const fs::path& destination, bool replace) {
    std::string csv = "name,dtype,shape,parameters,bytes\r\n";
    for (const Tensor* tensor : inNaturalOrder(checkpoint.tensors)) {
        csv += fmt::format("{},{},{},{},{}\r\n", csvField(tensor->name), csvField(tensor->typeLabel()),
                           csvField(formatShape(tensor->shape)), tensor->count(), tensor->storedSize());
    }
    publish({Bytes::fromString(std::move(csv))}, {destination, replace, checkpoint.files, Content::Table});
}

} // namespace ingot
