#pragma once

#include "core/family/families.h"
#include "core/formats/safetensors/layouts/layouts.h"
#include "core/model/name_index.h"

namespace ingot::safetensors {

/// What a layout's reader may know of the whole component.
struct Context {
    std::span<const Tensor> tensors;
    const NameIndex& names;
    Json config;      ///< The quantization_config, from config.json or else the metadata; null if there is none.
    Json comfyLayers; ///< ComfyUI's declarations in the metadata, by layer.
    DType floatType;  ///< The model's; Unknown if nothing tells.
    family::Family family;

    [[nodiscard]] std::string method() const { return textOf(config, "quant_method"); }
};

/// The stored tensors whose names start alike, as a layout's reader takes them one by one.
/// Whatever does not fit throws Error, saying what.
class Layer {
public:
    /// `prefix` ends with its separator: "model.layers.0.mlp.up_proj."
    Layer(const Context& context, std::string prefix) : context(context), prefix_(std::move(prefix)) {}

    /// The prefix without its separator.
    [[nodiscard]] std::string name() const { return prefix_.substr(0, prefix_.size() - (prefix_.empty() ? 0 : 1)); }
    [[nodiscard]] const Tensor* find(std::string_view suffix) const;
    const Tensor* takeIfAny(std::string_view suffix);
    /// The same for a tensor of another layer with the same parent.
    const Tensor* takeSiblingIfAny(std::string_view suffix);
    const Tensor& take(std::string_view suffix);
    /// Takes a part that must have this type and rank.
    const Tensor& take(std::string_view suffix, DType dtype, std::size_t rank);
    /// Takes a float part of this many elements.
    Grid takeFloats(std::string_view suffix, std::uint64_t count);
    /// Takes a short list of numbers.
    std::vector<double> takeNumbers(std::string_view suffix);
    /// Takes a part whose bytes are JSON.
    Json takeJson(std::string_view suffix);

    /// The logical weight, made of the parts taken. `weight` has its name within the layer, shape and code type.
    Tensor finish(Tensor weight, Quantized quantized);
    [[nodiscard]] const std::vector<std::size_t>& taken() const { return taken_; }

    const Context& context;

private:
    const Tensor* takeNamed(const std::string& name, std::string_view label);

    std::string prefix_;
    std::vector<std::size_t> taken_;
};

void requireShape(const Tensor& part, const Shape& shape);
/// ":g128", ":tensor" and so on, as a scheme's name spells this encoding's blocks; "" for one scale a row.
std::string blockSuffix(const Encoding& encoding);

/// The readers of the layouts. Each returns nothing if the layer is not its own.
std::optional<Tensor> readCompressedTensors(Layer& layer);
std::optional<Tensor> readComfyUi(Layer& layer);
std::optional<Tensor> readOldComfyUi(Layer& layer);
std::optional<Tensor> readModelOptNvfp4(Layer& layer);
std::optional<Tensor> readBlockFp8(Layer& layer);
std::optional<Tensor> readScaledFp8(Layer& layer);
std::optional<Tensor> readGptOss(Layer& layer);
std::optional<Tensor> readGptq(Layer& layer);
std::optional<Tensor> readAwq(Layer& layer);
std::optional<Tensor> readBitsAndBytes(Layer& layer);

/// The writers of declarations, for the layouts that can say "these layers, and not those".
void declareCompressedTensors(Export& part, const Json& previous);
void declareComfyUi(Export& part, const Json& previous);
/// Whether declareCompressedTensors() carries on this declaration's scales for the attention cache.
bool keepsCacheScales(const Json& previous);

} // namespace ingot::safetensors
