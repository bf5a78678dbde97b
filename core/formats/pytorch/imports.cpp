#include "core/formats/pytorch/imports.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace ingot::pytorch {
namespace {

/// Every way to join a start, a middle and an end. Each is a list of words, in which "-" is the empty one.
struct Pattern {
    std::string_view starts;
    std::string_view middles;
    std::string_view ends = "-";
};

/// As of torch 2.16. A test compares it with the installed one.
constexpr auto safeList = std::to_array<Pattern>({
    {"_codecs.", "encode"},
    {"builtins.", "bytearray complex set"},
    {"collections.", "Counter OrderedDict"},
    {"torch.", "Size Tensor device nn.parameter.Parameter serialization._get_layout _tensor._rebuild_from_type_v2"},
    {"torch.storage.", "Typed Untyped", "Storage"},
    {"torch. torch.cuda.", "BFloat16 Bool Byte Char Double Float Half Int Long Short", "Storage Tensor"},
    {"torch. torch.cuda.", "ComplexDouble ComplexFloat", "Storage"},
    {"torch.", "QInt32 QInt8 QUInt2x4 QUInt4x2 QUInt8", "Storage"},
    {"torch.sparse. torch.cuda.sparse.", "BFloat16 Byte Char Double Float Half Int Long Short", "Tensor"},
    {"torch._utils._rebuild_", "tensor tensor_v2 tensor_v3 parameter parameter_with_state qtensor sparse_tensor "
                               "meta_tensor_no_storage wrapper_subclass device_tensor_from_cpu_tensor "
                               "device_tensor_from_numpy"},
    {"torch.", "int uint", "1 2 3 4 5 6 7 8 16 32 64"},
    {"torch.float", "16 32 64 4_e2m1fn_x2 8_e4m3fn 8_e4m3fnuz 8_e5m2 8_e5m2fnuz 8_e5m3fnu 8_e8m0fnu"},
    {"torch.", "bool bfloat16 bcomplex32 complex32 complex64 complex128 qint8 qint32 quint8 quint2x4 quint4x2"},
    {"torch.bits", "8 16 1x8 2x4 4x2"},
    {"torch.per_", "tensor_affine tensor_symmetric channel_affine channel_symmetric channel_affine_float_qparams"},
});

Imports spellOut() {
    Imports names;
    for (const Pattern& pattern : safeList) {
        for (const std::string_view start : split(pattern.starts, " ")) {
            for (const std::string_view middle : split(pattern.middles, " ")) {
                for (const std::string_view end : split(pattern.ends, " ")) {
                    names.insert(fmt::format("{}{}{}", start, middle, end == "-" ? "" : end));
                }
            }
        }
    }
    return names;
}

/// None is left out: a file could hide the one that matters among many.
std::string listAll(std::span<const std::string_view> names) {
    return listOf(names, names.size());
}

} // namespace

bool isOnSafeList(std::string_view name) {
    static const Imports names = spellOut();
    return names.contains(name);
}

std::string describeUnsafe(const Imports& imports) {
    std::vector<std::string_view> unsafe;
    std::ranges::remove_copy_if(imports, std::back_inserter(unsafe), isOnSafeList);
    // These are not imported, but compiled from the archive.
    if (std::erase_if(unsafe, [](std::string_view name) { return name.starts_with("__torch__."); }) > 0) {
        unsafe.emplace_back("its own TorchScript code");
    }
    if (unsafe.empty()) {
        return "";
    }
    return fmt::format("loading it in Python would run {}, beyond torch's safe list", listAll(unsafe));
}

void reportImports(const Imports& imports, std::vector<Finding>& findings) {
    if (const std::string unsafe = describeUnsafe(imports); !unsafe.empty()) {
        findings.push_back({Severity::Warning, unsafe + ". Ingot ran nothing, and an export holds no code"});
    }
    std::vector<std::string_view> safe;
    std::ranges::copy_if(imports, std::back_inserter(safe), isOnSafeList);
    if (!safe.empty()) {
        findings.push_back(
            {Severity::Info, fmt::format("torch.load would import {}, from torch's safe list", listAll(safe))});
    }
}

} // namespace ingot::pytorch
