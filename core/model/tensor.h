#pragma once

#include "core/model/encoding.h"

#include <string>

namespace ingot {

using Shape = std::vector<std::uint64_t>;

/// The product of the dimensions, or nothing past 2^56, so that counts of bits never overflow.
std::optional<std::uint64_t> checkedCount(std::span<const std::uint64_t> shape);

/// What only some tensors have to say. Apart from Tensor, so that a million plain ones stay small.
struct Notes {
    std::string foreignType;    ///< The file's word for a DType::Unknown.
    std::string damage;         ///< Why it can be neither read nor exported.
    std::string pinned;         ///< Why it is only ever copied: it is a scale, say.
    bool foreignLayout = false; ///< It is part of a quantized weight that we cannot read: no plan may touch it.
    std::optional<std::uint64_t> storedSize; ///< Its size in the file, where `bytes` is a decoded form.
    std::optional<std::uint32_t> aliasOf; ///< The id of the tensor whose bytes it shares. It then counts for nothing.

    std::string leftOut;                 ///< Why a pass leaves it out of the export: "optimizer state".
    std::string adjustment;              ///< How a pass changed its values: "merged with style.safetensors".
    std::optional<std::uint32_t> parent; ///< For a tensor that a pass added: the id of the one whose rules it follows.
};

/// A tensor's place in an ONNX graph.
struct GraphUse {
    std::string scope;              ///< Empty for an initializer of the main graph.
    std::vector<std::string> users; ///< The nodes that read it.
};

class BlockMatrix;
struct Quantized;

/// A logical tensor. A converted one is no different: its bytes are just made on demand.
struct Tensor {
    std::string name;
    Shape shape;
    DType dtype = DType::Unknown; ///< For a quantized weight, the type of its codes.
    std::uint32_t id = 0;         ///< Its index in the checkpoint. Passes, conversions and renames keep it.
    std::uint32_t file = 0;       ///< Which of Checkpoint::files it came from.
    Bytes bytes;                  ///< Packed, little-endian and row-major. Empty for a quantized weight.
    std::shared_ptr<const Quantized> quantized;
    std::shared_ptr<const Notes> sharedNotes;
    std::shared_ptr<const GraphUse> sharedGraphUse;

    [[nodiscard]] std::uint64_t count() const;
    /// The bytes that it takes in a file, all parts included.
    [[nodiscard]] std::uint64_t storedSize() const;
    /// "bf16", or for a quantized weight its scheme: "int4:g128".
    [[nodiscard]] std::string typeLabel() const;
    /// The type of the numbers that it stands for: dtype, or a quantized weight's float type.
    [[nodiscard]] DType valueType() const;
    /// Whether values.h can decode it.
    [[nodiscard]] bool isReadable() const;
    /// What a file holds for it: a quantized weight's parts, or else the tensor itself.
    [[nodiscard]] std::span<const Tensor> parts() const;

    [[nodiscard]] const Notes& notes() const;
    /// Gives this tensor a copy of its notes to change.
    Notes& editNotes();
    [[nodiscard]] const GraphUse& graphUse() const;
};

/// A weight that is stored as codes, scales and more.
struct Quantized {
    std::string layout;           ///< Whose convention it follows: "compressed-tensors", "GPTQ", "MatMulNBits".
    std::string scheme;           ///< "int4:g128", spelled as `--quantize` would where it can.
    DType floatType = DType::F32; ///< What a runtime turns it back into.
    Encoding encoding;
    std::vector<Tensor> parts; ///< Plain tensors, under their stored names.
    std::string declaration;   ///< What its layout must say of it in a config, as JSON; may be empty.

    bool isStoredTransposed = false; ///< The parts hold the transpose of what `encoding` gives.
    /// If set, it is stored in ggml's blocks, and `encoding` is unused. storage.h hides the difference.
    std::shared_ptr<const BlockMatrix> blocks;

    /// For a reader to call once `encoding` says how the parts are stored: completes and validates that, and transposes
    /// it if it is the transpose. Throws Error.
    void acceptStored();
};

/// The tensor in a quantized form whose codes have this type.
Tensor withQuantized(const Tensor& tensor, DType codeType, Quantized quantized);

/// Replaces the start of a tensor's name, and of its parts' names.
void renamePrefix(Tensor& tensor, std::string_view from, std::string_view to);

} // namespace ingot
