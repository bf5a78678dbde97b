#pragma once

#include "core/model/checkpoint.h"

#include <limits>
#include <map>

namespace ingot {

/// What a tensor is to the layer that it adapts.
enum class AdapterPart : std::uint8_t {
    Down,        ///< A.
    Up,          ///< B.
    Alpha,       ///< One number.
    Magnitude,   ///< DoRA's length of each channel.
    UpBias,      ///< Added to the bias, scaled like B·A.
    WeightDelta, ///< Added to the weight as it is.
    BiasDelta,   ///< Added to the bias as it is.
    Tokens,      ///< New values for some rows of an embedding.
};

struct AdapterLayer {
    std::string name; ///< What its tensors' names start with.
    std::map<AdapterPart, Tensor> parts;
    bool isEmbedding = false;                                ///< Its change is the transpose of B·A.
    std::uint64_t rank = 0;                                  ///< 0 if it has no A and B that fit each other.
    double alpha = std::numeric_limits<double>::quiet_NaN(); ///< Stays so if it cannot be told.
    double scale = 1;                                        ///< Of B·A.
    std::vector<std::uint64_t> tokens;

    [[nodiscard]] const Tensor* part(AdapterPart which) const {
        const auto found = parts.find(which);
        return found == parts.end() ? nullptr : &found->second;
    }
};

/// A tensor that takes the place of one of the model's.
struct SavedTensor {
    Tensor tensor;
    std::string name;        ///< In the model.
    bool isOwn = false;      ///< It was trained as a copy, so what is tied to the model's tensor stays as it was.
    bool isBypassed = false; ///< It is what such a copy started from, which the adapted model does not use.
};

/// A LoRA, as PEFT, diffusers or kohya's scripts save one.
struct Adapter {
    std::string convention;
    std::string baseModel;
    std::string task;           ///< PEFT's `task_type`.
    bool isFanInFanOut = false; ///< Its config says that the weights are stored transposed.
    bool keepsTies = false;     ///< A change to an embedding is one to the head that is tied to it.
    std::vector<AdapterLayer> layers;
    std::vector<SavedTensor> saved;
    std::optional<InputFile> configFile;
    std::string fault; ///< Why it cannot be merged; empty if it can.
};

/// Nothing if the checkpoint is no adapter. Reads the config beside it, and any alphas.
std::optional<Adapter> readAdapter(const Checkpoint& checkpoint);

/// A name without what PEFT puts in front of the model's own.
std::string_view withoutPeftPrefix(std::string_view name);

/// If the checkpoint is an adapter, adds a table of its facts, and for each layer a tensor with the change that it
/// makes.
void showAsAdapter(Checkpoint& checkpoint);

} // namespace ingot
