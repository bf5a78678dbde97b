#pragma once

#include "core/family/roles.h"

#include <nlohmann/json_fwd.hpp>

/// What the runtimes do with each family of models, where that departs from "a matrix in a numbered block is a Linear
/// layer of the same name". The scripts in tests/models check these tables against the runtimes themselves.
namespace ingot::family {

/// Something that holds for some of a family's tensors.
enum class Trait : std::uint8_t {
    Conv1d,         ///< Stored transposed, which vLLM undoes only for plain weights.
    Unloadable,     ///< transformers fails on the model, or leaves weights out, under any compressed-tensors config.
    Rebuilt,        ///< transformers splits, joins or reshapes it while loading, and would lose its scales.
    KeptInF32,      ///< In transformers' `_keep_in_fp32_modules_strict`.
    PlainInVllm,    ///< vLLM builds the layer without quantization, whatever the config says.
    OnlyRowFp8,     ///< vLLM reorders its rows, and does the same to every part that is stored with it.
    NamelessInVllm, ///< vLLM has other names for some layers, or none, so a config cannot tell them apart.
    FailsInF16,     ///< Its activations pass 65,504, or transformers' code for it mixes types.
    NeedsF32,       ///< transformers' code for it fails in 16 bits.
    WithoutBias,    ///< The layer has no bias, unless the config asks for some.
};

/// What is known of a model, by the `model_type`s of its config and of the configs inside that.
class Family {
public:
    explicit Family(const nlohmann::json& config);

    /// Empty if the config names none.
    [[nodiscard]] const std::string& modelType() const { return modelType_; }
    /// Whether a tiny model of it was run in transformers, under every scheme and cast.
    [[nodiscard]] bool isChecked() const;
    /// Whether it works in transformers with several schemes at once. Those are unpacked only on the first call of the
    /// whole model, and are looked up by the layers' names in memory.
    [[nodiscard]] bool mixesSchemes() const { return mixesSchemes_; }
    /// Whether any of its tensors has the trait.
    [[nodiscard]] bool has(Trait trait) const;
    [[nodiscard]] bool has(Trait trait, std::string_view tensorName) const;
    /// The name under which vLLM looks a layer up in the config, if that is not its own; else empty.
    [[nodiscard]] std::string vllmNameOf(std::string_view layer) const;

private:
    void add(const nlohmann::json& config, int depth);

    std::string modelType_;
    bool mixesSchemes_ = true;
    std::vector<std::pair<Trait, std::string_view>> pieces_;
    std::vector<std::pair<std::string_view, std::string_view>> renames_;
};

} // namespace ingot::family
