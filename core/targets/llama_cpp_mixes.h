#pragma once

#include "core/blocks/codec.h"
#include "core/model/checkpoint.h"
#include "core/quant/mixes.h"

namespace ingot {

/// Gives the weights of one model, under their GGUF names, the types that llama-quantize gives them.
class MixChooser {
public:
    MixChooser(const Checkpoint& model, bool hasImportance);

    /// Before any fallback for the length of its rows.
    [[nodiscard]] std::string_view typeOf(const Mix& mix, const Tensor& weight) const;

private:
    [[nodiscard]] std::string_view typeOfValues(const Mix& mix, std::uint32_t layer) const;
    [[nodiscard]] std::string_view typeOfDown(const Mix& mix, std::uint32_t layer) const;
    [[nodiscard]] std::string_view typeOfAttentionOutput(const Mix& mix) const;

    bool hasImportance_;
    bool isTied_;
    bool hasGroupedQueries_; ///< Four or more query heads to a key head.
    bool hasEightExperts_;
    std::uint32_t layers_;
    std::vector<std::uint32_t> layersWithValues_; ///< Ascending.
};

/// The type itself if rows of this length are whole blocks of it, or else the one that llama.cpp falls back to.
/// Null if there is none.
const blocks::Codec* fitting(std::string_view type, std::uint64_t cols);

} // namespace ingot
