#pragma once

#include "core/model/tensor.h"

/// What a tensor is to its model. A file does not say, so this goes by the names that the field uses.
namespace ingot::family {

enum class Role : std::uint8_t {
    Linear, ///< The weight of a Linear layer that is none of the following.
    Embedding,
    Head,
    Router,
    Adapter,        ///< A factor of a LoRA.
    StackedExperts, ///< One projection of all of a layer's experts.
    Convolution,
    Norm,
    Bias,
    Frequencies, ///< Multiplied by a position or a time, to give an angle.
    RouterBias,  ///< Added to scores that are then ranked.
    Schedule,    ///< A diffusion model's noise levels, or a recurrence's rates of decay.
    Constant,    ///< Computed, not learned: a filter bank, a window, a Fourier basis.
    Other,
};

/// With its article: "a norm", "an embedding".
std::string_view describe(Role role);
/// Whether rounding such a tensor harms a model far more than the size of the error suggests.
bool needsPrecision(Role role);

/// Lists of words, with a space between them, that say which names a row of a table is about. Any may match.
struct NamePattern {
    std::string_view leafIs;
    std::string_view leafHas;
    std::string_view leafEndsWith;
    std::string_view pathHas;
};

/// A tensor's name in lower case, taken apart.
class TensorName {
public:
    explicit TensorName(std::string_view name);

    /// The whole name.
    [[nodiscard]] std::string_view path() const { return path_; }
    /// Its last word that is neither `weight` nor a number: "up_proj", "bias".
    [[nodiscard]] std::string_view leaf() const { return path().substr(leafStart_, leafSize_); }
    [[nodiscard]] bool matches(const NamePattern& pattern) const;

private:
    std::string path_;
    std::size_t leafStart_ = 0;
    std::size_t leafSize_ = 0;
};

/// The layers that take an MLP's activation as their input.
inline constexpr NamePattern afterActivation{.leafIs = "c_proj dense_4h_to_h down_proj fc_out fc2"};

Role roleOf(std::string_view name, const Shape& shape);
inline Role roleOf(const Tensor& tensor) {
    return roleOf(tensor.name, tensor.shape);
}

/// A word of a name that is a number.
struct Number {
    std::uint32_t value = 0;
    std::size_t start = 0; ///< Where in the name it stands.
};

/// The first number: 3 for "model.layers.3.mlp.experts.7.up_proj.weight".
std::optional<Number> layerOf(std::string_view name);
/// Which of a mixture's routed experts the tensor belongs to: 7 for that name.
std::optional<std::uint32_t> expertOf(std::string_view name);
/// Whether a layer, named with or without `.weight`, lies in a numbered block. "classifier.2" does not.
bool isInBlock(std::string_view layer);

/// The weights that vLLM joins into one matrix share a key; for other tensors it is empty.
std::string fusedGroupOf(const Tensor& tensor);

} // namespace ingot::family
