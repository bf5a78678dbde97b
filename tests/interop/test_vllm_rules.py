"""What vLLM needs of an export. tests/models/vllm_loading.py checks the same with vLLM itself."""

import re

import pytest
from handmade import config_of, normal, write_folder

LAYER = "model.layers.0."


def folder_of(tmp_path, shapes, model_type="llama"):
    tensors = {LAYER + name: normal(*shape) for name, shape in shapes.items()}
    return write_folder(tmp_path / "in", tensors, model_type=model_type)


def declared(ingot, source, *flags):
    ingot.run("convert", source, *flags, "-o", ingot.scratch / "out", "--force")
    return config_of(ingot.scratch / "out")["quantization_config"]


def previewed(ingot, source, *flags):
    rows = ingot.tensors("convert", source, *flags, "--dry-run")
    return {name.removeprefix(LAYER).removesuffix(".weight"): row for name, row in rows.items()}


def is_ignored(config, layer):
    return any(re.match(entry[3:], layer) if entry.startswith("re:") else entry == layer for entry in config["ignore"])


@pytest.mark.parametrize(
    ("scheme", "inputs"),
    [
        ("fp8", {"strategy": "token"}),
        ("fp8:tensor", {"strategy": "token"}),
        ("fp8:block128", {"strategy": "group", "group_size": 128}),
    ],
)
def test_fp8_declares_dynamic_activations_and_experts_get_row_scales(ingot, tmp_path, scheme, inputs):
    shapes = {"o_proj.weight": (128, 256), "mlp.experts.0.w2.weight": (128, 256)}
    config = declared(ingot, folder_of(tmp_path, shapes, "mixtral"), "--quantize", scheme)
    groups = {target: group for group in config["config_groups"].values() for target in group["targets"]}
    dense, experts = (groups.get(LAYER + layer, groups.get("Linear")) for layer in ("o_proj", "mlp.experts.0.w2"))
    assert dense["input_activations"] == {"num_bits": 8, "type": "float", "symmetric": True, "dynamic": True} | inputs
    assert (experts["weights"]["strategy"], experts["input_activations"]["strategy"]) == ("channel", "token")


@pytest.mark.parametrize(
    ("stacked", "layer"),
    [("mlp.experts.gate_up_proj", "mlp.experts"), ("block_sparse_moe.input_linear.weight", "block_sparse_moe.experts")],
)
def test_stacked_experts_are_ignored(ingot, tmp_path, stacked, layer):
    config = declared(
        ingot, folder_of(tmp_path, {"o_proj.weight": (8, 128), stacked: (2, 8, 128)}), "--quantize", "int4"
    )
    assert {f"{LAYER}{layer}.0.{name}_proj" for name in ("gate", "up", "down")} < set(config["ignore"])
    assert not is_ignored(config, LAYER + "o_proj")


@pytest.mark.parametrize(("scheme", "is_kept"), [("int4:asym", True), ("int4", False)])
def test_zero_points_of_fused_layers_must_fill_whole_words(ingot, tmp_path, scheme, is_kept):
    shapes = {f"{name}.weight": (12, 128) for name in ("gate_proj", "up_proj", "o_proj")}
    rows = previewed(ingot, folder_of(tmp_path, shapes | {"gate_up_proj.weight": (24, 128)}), "--quantize", scheme)
    assert {name for name, row in rows.items() if row["kept"]} == (rows.keys() - {"o_proj"} if is_kept else set())


@pytest.mark.parametrize(
    ("family", "layer"),
    [
        ("deepseek_v32", "self_attn.indexer.wk"),
        ("deepseek_v32", "self_attn.indexer.weights_proj"),
        ("glm4_moe", "eh_proj"),
        ("jamba", "mamba.in_proj"),
    ],
)
def test_layers_that_vllm_builds_plain_are_kept(ingot, tmp_path, family, layer):
    source = folder_of(tmp_path, {"o_proj.weight": (8, 128), f"{layer}.weight": (8, 128)}, family)
    assert "vLLM" in previewed(ingot, source, "--quantize", "fp8")[layer]["kept"]


@pytest.mark.parametrize(
    "group", ["in_proj_qkv in_proj_z", "in_proj_b in_proj_a", "c_fc_0 c_fc_1", "fc1 fc3", "q_proj k_proj v_proj g_proj"]
)
def test_a_selection_does_not_split_a_fused_group(ingot, tmp_path, group):
    members = group.split()
    source = folder_of(tmp_path, {f"{name}.weight": (8, 128) for name in [*members, "o_proj"]})
    rows = previewed(ingot, source, "--quantize", "int8", "--only", f"*.{members[-1]}.*")
    assert {name for name, row in rows.items() if row["to"] == "int8"} == set(members)


def test_glm4v_qkv_is_also_declared_by_vllms_name(ingot, tmp_path):
    source = folder_of(tmp_path, {"attn.qkv.weight": (24, 128), "o_proj.weight": (8, 128)}, "glm4v")
    assert is_ignored(declared(ingot, source, "--quantize", "int8", "--keep", "*.qkv.*"), LAYER + "attn.qkv_proj")


def test_a_budget_never_picks_int8_with_zero_points(ingot, tmp_path):
    tensors = {f"model.layers.{i}.o_proj.weight": normal(256, 256, seed=i) + 1 for i in range(4)}
    source = write_folder(tmp_path / "in", tensors, model_type="llama")
    picked = {row["to"] for row in ingot.tensors("convert", source, "--budget", "300kB", "--dry-run").values()}
    assert "int8" in picked
    assert not [scheme for scheme in picked if scheme.startswith("int8:")]


def test_layers_that_vllm_cannot_name_go_together(ingot, tmp_path):
    source = folder_of(tmp_path, {"o_proj.weight": (8, 128), "mamba.in_proj.weight": (8, 128)}, "falcon_h1")
    declared(ingot, source, "--quantize", "int8", "--only", "*o_proj*")
    assert {row["dtype"] for row in ingot.tensors("info", ingot.scratch / "out").values()} == {"i8"}


@pytest.mark.parametrize(("family", "dtype"), [("llama", "float16"), ("gemma2", "bfloat16"), ("xlnet", "float32")])
def test_the_config_names_a_type_that_the_family_runs_in(ingot, tmp_path, family, dtype):
    source = write_folder(tmp_path / "in", {LAYER + "o_proj.weight": normal(8, 128)}, model_type=family)
    ingot.run("convert", source, "--cast", "f16", "-o", tmp_path / "out")
    assert config_of(tmp_path / "out")["dtype"] == dtype
