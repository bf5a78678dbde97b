#pragma once

#include "core/model/checkpoint.h"

#include <array>

/// What GGUF's reader, its writer and the passes for llama.cpp share.
namespace ingot::gguf {

inline constexpr std::string_view magic = "GGUF";
inline constexpr std::uint64_t usualAlignment = 32;
inline constexpr std::string_view architectureKey = "general.architecture";
/// Followed by a tensor's name: its shape, where ComfyUI stores it under another.
inline constexpr std::string_view originalShapeKey = "comfy.gguf.orig_shape.";
/// Followed by the number of a tensor type that Ingot does not know.
inline constexpr std::string_view foreignTypePrefix = "ggml type ";

/// The types of metadata, by their numbers. Unknown stands for an array.
inline constexpr std::array valueTypes{DType::U8,  DType::I8,  DType::U16,  DType::I16,    DType::U32,
                                       DType::I32, DType::F32, DType::Bool, DType::String, DType::Unknown,
                                       DType::U64, DType::I64, DType::F64};

struct PlainType {
    std::uint32_t number;
    DType dtype;
};

/// The tensor types that are not blocks.
inline constexpr auto plainTypes = std::to_array<PlainType>({{0, DType::F32},
                                                             {1, DType::F16},
                                                             {24, DType::I8},
                                                             {25, DType::I16},
                                                             {26, DType::I32},
                                                             {27, DType::I64},
                                                             {28, DType::F64},
                                                             {30, DType::BF16},
                                                             {43, DType::F8E4M3FN}});

/// A number among the metadata; of an array, the first. `fallback` if there is none.
double numberOf(const Checkpoint& checkpoint, std::string_view key, double fallback = 0);
/// Empty if it is not given.
std::string architectureOf(const Checkpoint& checkpoint);
/// Whether it holds an image pipeline's model, with none of the sizes that llama.cpp would need.
bool isForComfyUi(const Checkpoint& checkpoint);
/// Throws Error unless it is a power of two.
std::uint64_t alignmentOf(const Checkpoint& checkpoint);

/// "NAME-00002-of-00003.gguf", for parts that count from 0.
std::string partName(std::string_view stem, std::uint64_t part, std::uint64_t parts);
/// The NAME of such a file name; nothing for any other.
std::optional<std::string> stemOfPart(std::string_view fileName);

/// The names of all the parts of a model that the user names so, or by the name of one of them.
std::vector<std::string> partNames(const fs::path& name, std::uint64_t parts);

/// Until they are written, the experts that GGUF stacks in one tensor are apart, as "blk.0.ffn_up_exps.weight/3".
std::string expertName(std::string_view stacked, std::uint64_t expert);
/// The name without any expert's number.
std::string_view stackedName(std::string_view name);
/// Of a name that has one.
std::uint64_t expertNumber(const std::string& name);

} // namespace ingot::gguf
