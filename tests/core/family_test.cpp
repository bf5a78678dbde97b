#include "core/family/families.h"
#include "core/io/json.h"
#include "core/model/folder.h"
#include "core/targets/transformers.h"

#include <gtest/gtest.h>

namespace ingot::family {
namespace {

TEST(Roles, FollowFromNameAndShape) {
    const std::vector<std::tuple<std::string, Shape, Role>> rows{
        {"model.layers.0.mlp.gate_proj.weight", {8, 8}, Role::Linear},
        {"model.layers.0.mlp.gate.weight", {8, 8}, Role::Router},
        {"model.layers.0.mlp.gate.e_score_correction_bias", {8}, Role::RouterBias},
        {"model.layers.0.mlp.experts.gate_up_proj", {2, 8, 8}, Role::StackedExperts},
        {"model.layers.0.mlp.experts.gate_up_proj_bias", {2, 8}, Role::Bias},
        {"encoder.layer.0.output.LayerNorm.weight", {8}, Role::Norm},
        {"blocks.0.attn.to_out.0.weight", {8, 8}, Role::Linear},
        {"blocks.0.output.weight", {8, 8}, Role::Linear},
        {"output.weight", {8, 8}, Role::Head},
        {"unet/conv_in.weight", {8, 8, 3, 3}, Role::Convolution},
        {"time_proj.weight", {8}, Role::Frequencies},
        {"blocks.0.time_proj.weight", {8, 8}, Role::Linear},
        {"sqrt_one_minus_alphas_cumprod", {8}, Role::Schedule},
        {"stft.forward_basis", {8, 1, 8}, Role::Constant},
        {"", {}, Role::Other},
        {"0", {8, 8}, Role::Other},
    };
    for (const auto& [name, shape, role] : rows) {
        EXPECT_EQ(roleOf(name, shape), role) << name;
    }
}

TEST(Roles, NumbersAreWholeWords) {
    constexpr std::string_view name = "t5/layers.12.mlp.experts.7.w1.weight";
    EXPECT_EQ(layerOf(name)->value, 12U);
    EXPECT_EQ(layerOf(name)->start, name.find("12"));
    EXPECT_EQ(expertOf(name), 7U);
    EXPECT_FALSE(expertOf("layers.0.shared_experts.w1.weight"));
    EXPECT_FALSE(layerOf("conv1.weight"));
    EXPECT_TRUE(isInBlock(name));
    EXPECT_FALSE(isInBlock("classifier.2.weight"));
}

TEST(Families, TakeTheTraitsOfTheConfigsInside) {
    const Family family(parseJson(R"({"model_type": "new", "text_config": {"model_type": "jamba"}})"));
    EXPECT_FALSE(family.isChecked());
    EXPECT_TRUE(family.has(Trait::PlainInVllm, "layers.0.mamba.in_proj.weight"));
    EXPECT_FALSE(family.has(Trait::PlainInVllm, "layers.0.self_attn.o_proj.weight"));
    EXPECT_FALSE(Family(parseJson("[1]")).has(Trait::PlainInVllm));
}

TEST(Transformers, LoadsEveryFloatInTheModelsType) {
    Checkpoint model;
    model.tensors = {{.name = "a.weight", .shape = {100}, .dtype = DType::F8E4M3FN},
                     {.name = "b.weight", .shape = {10}, .dtype = DType::BF16}};
    EXPECT_EQ(transformersTarget().loadedSize(model), 220U);
}

} // namespace
} // namespace ingot::family
