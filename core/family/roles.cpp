#include "core/family/roles.h"

#include "core/family/word_list.h"
#include "core/io/per_thread.h"
#include "core/io/text.h"

#include <array>
#include <charconv>
#include <unordered_map>

namespace ingot::family {
namespace {

constexpr std::string_view weightSuffix = ".weight";
constexpr std::string_view separators = "./";

/// Which tensors a row is about, whatever their names.
enum class Scope : std::uint8_t { Any, NotMatrixWeight, MatrixWeight, MatrixWeightOutsideBlocks, ThreeAxes };

struct RoleRow {
    Role role;
    Scope scope;
    NamePattern names;
};

/// The first row that matches gives the role.
constexpr auto roleRows = std::to_array<RoleRow>({
    {Role::RouterBias,
     Scope::Any,
     {.leafIs = "expert_bias expert_biases balancing_biases router_bias gate_bias",
      .leafHas = "correction_bias",
      .pathHas = ".gate.bias router.bias router.layer.bias router.classifier.bias"}},
    {Role::Bias, Scope::Any, {.leafIs = "bias"}},
    {Role::Norm, Scope::Any, {.leafIs = "ln ln_1 ln_2 ln_f gamma beta running_mean running_var", .leafHas = "norm"}},
    {Role::Frequencies,
     Scope::NotMatrixWeight,
     {.leafIs = "freq phases periods theta omega div_term cos_cached sin_cached time_proj",
      .leafHas = "inv_freq freqs frequencies freq_bands timescales gaussian_matrix",
      .pathHas = "rotary .rope. rope_ fourier time_proj.w shared_image_embedding. shared_embedding.positional"}},
    {Role::Frequencies, Scope::MatrixWeight, {.leafIs = "timestep_features fourier_features"}},
    {Role::Schedule,
     Scope::NotMatrixWeight,
     {.leafIs = "betas alphas timesteps logvar lvlb_weights a_log a_logs dt_bias time_first slopes slope_rate",
      .leafHas = "alphas_cumprod sigmas posterior_",
      .leafEndsWith = "_decay"}},
    {Role::Constant,
     Scope::NotMatrixWeight,
     {.leafIs = "fb window filter filters bin_centers",
      .leafHas = "mel_filter mel_basis mel_bank melw filterbank filter_bank dft_ dct_mat",
      .leafEndsWith = "_window _basis",
      .pathHas = "stft."}},
    {Role::Bias, Scope::Any, {.leafEndsWith = "_bias"}},
    {Role::StackedExperts,
     Scope::ThreeAxes,
     {.leafIs = "input_linear output_linear gate_proj up_proj gate_up_proj down_proj", .pathHas = "experts."}},
    {Role::StackedExperts, Scope::NotMatrixWeight, {.pathHas = ".experts.mlp."}},
    {Role::Embedding,
     Scope::MatrixWeight,
     {.leafIs = "wte wpe vte shared", .leafHas = "emb codebook token position rel_pos queries query_feat"}},
    {Role::Head, Scope::MatrixWeight, {.pathHas = "lm_head cls.predictions classifier pooler mlm_head"}},
    {Role::Head,
     Scope::MatrixWeightOutsideBlocks,
     {.leafIs = "output output_layer proj_out score decoder vocab_projector qa_outputs output_projection "
                "seq_relationship",
      .leafHas = "head"}},
    {Role::Router,
     Scope::MatrixWeight,
     {.leafIs = "gate shared_expert_gate wg block_inject_weight", .pathHas = "router .mlp.gate."}},
    {Role::Adapter, Scope::MatrixWeight, {.pathHas = "lora_a lora_b lora_up lora_down"}},
});

/// Layers of one parent that some model in vLLM fuses, from its `packed_modules_mapping`s and weight loaders.
constexpr auto fusedRows = std::to_array<std::string_view>({
    "q_proj k_proj v_proj g_proj b_proj f_a_proj g_a_proj output_gate_proj q_a_proj kv_a_proj_with_mqa",
    "query key value",
    "q k v",
    "wq wk wv",
    "key_proj value_proj",
    "wq_a wkv wgate",
    "wq_du wk_dv wv_dv wr_du",
    "in_proj_qkv in_proj_z",
    "in_proj_b in_proj_a",
    "gate_proj up_proj dense_h_to_4h",
    "w1 w3",
    "fc1 fc3",
    "c_fc_0 c_fc_1",
    "input_mix_weight_down block_inject_weight",
});

bool isMatrixWeight(std::string_view name, const Shape& shape) {
    return shape.size() == 2 && name.ends_with(weightSuffix);
}

bool isInScope(Scope scope, std::string_view name, const Shape& shape) {
    switch (scope) {
    case Scope::NotMatrixWeight:
        return !isMatrixWeight(name, shape);
    case Scope::MatrixWeight:
        return isMatrixWeight(name, shape);
    case Scope::MatrixWeightOutsideBlocks:
        return isMatrixWeight(name, shape) && !isInBlock(name);
    case Scope::ThreeAxes:
        return shape.size() == 3;
    case Scope::Any:
        break;
    }
    return true;
}

std::optional<std::uint32_t> numberAt(std::string_view name, std::size_t start) {
    const std::string_view word = name.substr(start, name.find_first_of(separators, start) - start);
    std::uint32_t value = 0;
    const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    return error == std::errc() && stop == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

std::string_view withoutWeight(std::string_view name) {
    return name.ends_with(weightSuffix) ? name.substr(0, name.size() - weightSuffix.size()) : name;
}

Role roleByRows(std::string_view name, const Shape& shape) {
    const TensorName words(name);
    for (const RoleRow& row : roleRows) {
        if (isInScope(row.scope, name, shape) && words.matches(row.names)) {
            return row.role;
        }
    }
    if (!name.ends_with(weightSuffix) || shape.size() < 2) {
        return Role::Other;
    }
    return shape.size() == 2 ? Role::Linear : Role::Convolution;
}

} // namespace

std::string_view describe(Role role) {
    switch (role) {
    case Role::Linear:
        return "the weight of a Linear layer";
    case Role::Embedding:
        return "an embedding";
    case Role::Head:
        return "an output head";
    case Role::Router:
        return "a router";
    case Role::Adapter:
        return "part of a LoRA";
    case Role::StackedExperts:
        return "several experts in one tensor";
    case Role::Convolution:
        return "a convolution";
    case Role::Norm:
        return "a norm";
    case Role::Bias:
        return "a bias";
    case Role::Frequencies:
        return "a table of frequencies";
    case Role::RouterBias:
        return "a router's bias";
    case Role::Schedule:
        return "a schedule of noise or decay";
    case Role::Constant:
        return "a computed constant";
    case Role::Other:
        break;
    }
    return "not the weight of a Linear layer";
}

bool needsPrecision(Role role) {
    return role == Role::Frequencies || role == Role::RouterBias || role == Role::Schedule || role == Role::Constant;
}

TensorName::TensorName(std::string_view name) : path_(lowerCase(name)) {
    // A layer in a list goes by the list's name.
    std::string_view rest = withoutWeight(path_);
    leafStart_ = rest.find_last_of(separators) + 1;
    while (leafStart_ > 0 && isNumber(rest.substr(leafStart_))) {
        rest = rest.substr(0, leafStart_ - 1);
        leafStart_ = rest.find_last_of(separators) + 1;
    }
    leafSize_ = rest.size() - leafStart_;
}

bool TensorName::matches(const NamePattern& pattern) const {
    return isListed(leaf(), pattern.leafIs) || hasAny(leaf(), pattern.leafHas) ||
           anyWord(pattern.leafEndsWith, [&](std::string_view end) { return leaf().ends_with(end); }) ||
           hasAny(path(), pattern.pathHas);
}

Role roleOf(std::string_view name, const Shape& shape) {
    // Layers and experts repeat a few names, and the rows take microseconds to go through.
    constexpr std::size_t mostRemembered = 4096;
    struct Memory {
        std::unordered_map<std::string, Role> remembered;
        std::string key;
    };
    auto& [remembered, key] = perThread<Memory>();
    key.assign(1, static_cast<char>(shape.size()));
    for (std::size_t start = 0, end = 0; end < name.size(); start = end + 1) {
        end = static_cast<std::size_t>(
            std::find_if(name.begin() + start, name.end(), [](char c) { return c == '.' || c == '/'; }) - name.begin());
        const std::string_view word = name.substr(start, end - start);
        key.append(word.size() < 10 && isNumber(word) ? "0" : word).append(name.substr(end, 1));
    }
    if (const auto known = remembered.find(key); known != remembered.end()) {
        return known->second;
    }
    if (remembered.size() == mostRemembered) {
        remembered.clear();
    }
    return remembered[key] = roleByRows(name, shape);
}

std::optional<Number> layerOf(std::string_view name) {
    for (std::size_t start = 0; start < name.size();
         start = std::min(name.find_first_of(separators, start), name.size()) + 1) {
        if (const auto value = numberAt(name, start)) {
            return Number{*value, start};
        }
    }
    return std::nullopt;
}

std::optional<std::uint32_t> expertOf(std::string_view name) {
    constexpr std::string_view list = ".experts.";
    const std::size_t at = name.find(list);
    return at == std::string_view::npos ? std::nullopt : numberAt(name, at + list.size());
}

bool isInBlock(std::string_view layer) {
    layer = withoutWeight(layer);
    const std::optional<Number> number = layerOf(layer);
    return number && layer.find_first_of(separators, number->start) != std::string_view::npos;
}

std::string fusedGroupOf(const Tensor& tensor) {
    if (!isMatrixWeight(tensor.name, tensor.shape)) {
        return "";
    }
    const std::string_view layer = withoutWeight(tensor.name);
    const std::size_t start = layer.find_last_of(separators) + 1;
    for (const std::string_view row : fusedRows) {
        if (isListed(layer.substr(start), row)) {
            return std::string(layer.substr(0, start)).append(row.substr(0, row.find(' ')));
        }
    }
    return "";
}

} // namespace ingot::family
