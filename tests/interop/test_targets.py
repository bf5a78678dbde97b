"""What each safetensors target keeps, and what it writes."""

import json
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from built import CLI
from handmade import config_of, normal, read, write, write_folder
from onnx_support import build


def test_each_kept_tensor_has_its_reason(ingot, tmp_path):
    broken = normal(4, 128)
    broken[3, 3] = np.nan
    kept = {
        "model.embed_tokens.weight": (normal(4, 128), "embedding"),
        "lm_head.weight": (normal(4, 128), "head"),
        "model.norm.weight": (normal(128), "norm"),
        "model.layers.0.o_proj.bias": (normal(4), "bias"),
        "model.layers.0.mlp.gate.weight": (normal(4, 128), "router"),
        "model.layers.0.odd.weight": (normal(4, 130), "130 columns"),
        "model.layers.0.conv.weight": (normal(4, 128, 3), "not a matrix"),
        "model.layers.0.k_proj.weight": (broken, "NaN"),
        "model.layers.0.q_proj.weight": (normal(4, 128), "k_proj"),
    }
    tensors = {name: array for name, (array, _) in kept.items()} | {"model.layers.0.o_proj.weight": normal(4, 128)}
    source = write_folder(tmp_path / "model", tensors, model_type="llama")
    for flags in (["--dry-run"], ["-o", tmp_path / "out"]):
        rows = ingot.tensors("convert", source, "--quantize", "int4", *flags)
        assert rows["model.layers.0.o_proj.weight"]["to"] == "int4:g128"
        for name, (_, reason) in kept.items():
            assert reason in rows[name]["kept"]
    written = read(tmp_path / "out/model.safetensors")
    assert all(written[name].tobytes() == array.tobytes() for name, (array, _) in kept.items())
    assert {"model.layers.0.odd", "lm_head"} < set(config_of(tmp_path / "out")["quantization_config"]["ignore"])


def test_a_lone_file_declares_itself_and_says_what_a_runtime_needs(ingot, tmp_path):
    source = write(tmp_path / "in.safetensors", {"l.weight": normal(5, 70), "l.bias": normal(5)})
    flags = ["--quantize", "int8", "--cast", "f16"]
    assert "folder" in ingot.run("convert", source, *flags, "--dry-run").stderr
    ingot.run("convert", source, *flags, "-o", tmp_path / "out.safetensors")
    report = ingot.json("info", tmp_path / "out.safetensors")
    assert report["parameters"] == 355
    assert [(row["name"], row["dtype"]) for row in report["tensors"]] == [("l.bias", "f16"), ("l.weight", "i8")]
    assert report["metadata"]["format"] == "pt"

    parts = read(tmp_path / "out.safetensors")
    assert ingot.tensors("info", tmp_path / "out.safetensors", "--raw").keys() == parts.keys()
    codes = parts["l.weight_packed"].view(np.uint8)[:, :70].astype(np.float32) - 128
    assert np.array_equal(codes, np.clip(np.rint(normal(5, 70) / parts["l.weight_scale"]), -128, 127))
    assert np.array_equal(ingot.values(tmp_path / "out.safetensors", "l.weight"), codes * parts["l.weight_scale"])


def test_comfyui_gets_scaled_fp8_in_the_current_layout(ingot, tmp_path):
    kept = ["img_in", "final_layer.linear", "input_blocks.1.1.transformer_blocks.0.attn2.to_k"]
    tensors = {f"{layer}.weight": normal(300, 40) for layer in [*kept, "double_blocks.0.img_attn.qkv"]}
    source, out = write(tmp_path / "in.safetensors", tensors), tmp_path / "out.safetensors"
    ingot.run("convert", source, "--quantize", "fp8", "--for", "comfyui", "-o", out)

    parts = read(out)
    assert all(parts.pop(f"{layer}.weight").dtype == np.float32 for layer in kept)
    parts = {name.removeprefix("double_blocks.0.img_attn.qkv."): part for name, part in parts.items()}
    assert parts.keys() == {"weight", "weight_scale", "comfy_quant"}
    assert json.loads(parts["comfy_quant"].tobytes()) == {
        "format": "float8_e4m3fn",
        "full_precision_matrix_mult": True,
    }
    assert (parts["weight_scale"].dtype, parts["weight_scale"].shape) == (np.float32, ())
    expected = np.clip(normal(300, 40) / parts["weight_scale"], -448, 448).astype(ml_dtypes.float8_e4m3fn)
    assert parts["weight"].tobytes() == expected.tobytes()
    assert "int4" in ingot.refusal("convert", source, "--quantize", "int4", "--for", "comfyui", "--dry-run")


@pytest.mark.parametrize("scheme", ["fp8:tensor", "nvfp4", "int4:asym"])
def test_output_does_not_depend_on_the_threads(tmp_path, scheme):
    source = write(tmp_path / "in.safetensors", {f"{name}_proj.weight": normal(1500, 512) for name in "qkv"})
    outputs = set()
    for threads in ("1", "2", "8"):
        out = tmp_path / f"{threads}.safetensors"
        command = [CLI, "convert", source, "--quantize", scheme, "--fit", "search", "--threads", threads, "-o", out]
        subprocess.run(command, check=True, capture_output=True)
        outputs.add(out.read_bytes())
    assert len(outputs) == 1


@pytest.mark.parametrize("flags", [["--quantize", "int8"], ["--budget", "1MB"], []])
def test_a_runtime_of_another_format_is_refused(ingot, tmp_path, flags):
    onnx.save(build("(float[1,16] x) => (float[1,16] y) { y = MatMul(x, w) }", w=normal(16, 16)), tmp_path / "m.onnx")
    flags = [*flags, "--for", "transformers", "-o", tmp_path / "out.safetensors"]
    assert "loads safetensors" in ingot.refusal("convert", tmp_path / "m.onnx", *flags)


@pytest.fixture
def attention(ingot, tmp_path):
    tensors = {f"model.0.{name}_proj.weight": normal(8, 128) for name in "qkvo"} | {"lm_head.weight": normal(8, 128)}
    ingot.run("convert", write_folder(tmp_path / "plain", tensors), "--quantize", "int4", "-o", tmp_path / "int4")
    return tmp_path / "int4"


@pytest.mark.parametrize(("flag", "plain"), [("--only", "qkv"), ("--keep", "o")])
def test_a_fused_group_is_dequantized_together(ingot, attention, flag, plain):
    rows = ingot.tensors("convert", attention, "--cast", "f32", flag, "*q_proj*", "--dry-run")
    assert "".join(name for name in "qkvo" if rows[f"model.0.{name}_proj.weight"]["to"] == "f32") == plain


def test_what_a_runtime_could_not_load_is_refused(ingot, attention, tmp_path):
    out = tmp_path / "out.safetensors"
    assert "does not load" in ingot.refusal("convert", attention, "--for", "comfyui", "-o", out)
    assert "cannot change" in ingot.refusal("convert", attention, "--rename", "model.0.o_proj.weight=x", "-o", out)
    ingot.run("convert", attention, "--for", "comfyui", "--quantize", "fp8", "-o", out)


def test_a_cast_beside_a_recipe_is_for_what_is_left(ingot, attention, tmp_path):
    (tmp_path / "plan.json").write_text('{"ingot_recipe": 1, "rules": [{"quantize": "int8"}]}')
    rows = ingot.tensors("convert", attention, "--recipe", tmp_path / "plan.json", "--cast", "f16", "--dry-run")
    assert {row["to"] for row in rows.values()} == {"int8", "f16"}


@pytest.mark.parametrize("flags", [[], ["--cast", "fp8"], ["--quantize", "int8", "--cast", "fp8"]])
def test_learned_scales_and_index_tables_are_not_taken_for_quantization(ingot, tmp_path, flags):
    tensors = {
        "0.attn.logit_scale": normal(3, 1, 1),
        "0.attn.relative_position_index": np.arange(16).reshape(4, 4),
        "0.attn.relative_position_bias_table": normal(4, 4),
        "0.attn.qkv.weight": normal(8, 8),
        "0.scale_shift_table": normal(2, 8),
        "lm_head.weight": normal(8, 4),
    }
    ingot.run("convert", write(tmp_path / "in.safetensors", tensors), *flags, "-o", tmp_path / "out.safetensors")
    assert ingot.json("check", tmp_path / "out.safetensors")["findings"] == []
    ingot.run("convert", tmp_path / "out.safetensors", "--cast", "f16", "--dry-run")


def test_onnx_gets_the_ir_version_that_fp8_needs(ingot, tmp_path):
    model = build("(float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", opset=21, ir_version=8, w=normal(64, 64))
    onnx.save(model, tmp_path / "m.onnx")
    ingot.run("convert", tmp_path / "m.onnx", "--quantize", "fp8", "-o", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx").ir_version >= 9


PRECISE = [
    "model.layers.0.mlp.gate.e_score_correction_bias",
    "model.layers.0.self_attn.rotary_emb.inv_freq",
    "model.layers.0.mixer.A_log",
    "preprocessor.featurizer.fb",
    "encoder.mel_filters",
    "alphas_cumprod",
    "model_sampling.sigmas",
]


@pytest.mark.parametrize("runtime", ["transformers", "comfyui"])
@pytest.mark.parametrize("flags", [["--cast", "bf16"], ["--cast", "fp8"], ["--quantize", "fp8", "--cast", "f16"]])
def test_no_default_rounds_what_needs_its_precision(ingot, tmp_path, runtime, flags):
    close = np.linspace(6.8, 7.05, 64, dtype=np.float32)
    tensors = dict.fromkeys(PRECISE, close) | {"model.layers.0.o_proj.weight": normal(8, 8)}
    source, out = write(tmp_path / "in.safetensors", tensors), tmp_path / "out.safetensors"
    rows = ingot.tensors("convert", source, *flags, "--for", runtime, "-o", out)
    assert all(read(out)[name].tobytes() == close.tobytes() and "precision" in rows[name]["kept"] for name in PRECISE)
    assert rows["model.layers.0.o_proj.weight"]["kept"] is None


@pytest.mark.parametrize(("only", "to"), [("*.inv_freq", "f16"), ("*.self_attn.*", "f32")])
def test_a_rule_for_nothing_else_does_round_it(ingot, tmp_path, only, to):
    tensors = {PRECISE[1]: normal(8), "model.layers.0.self_attn.o_proj.weight": normal(8, 8)}
    rows = ingot.tensors(
        "convert", write(tmp_path / "in.safetensors", tensors), "--cast", "f16", "--only", only, "--dry-run"
    )
    assert rows[PRECISE[1]]["to"] == to


def test_what_a_family_or_its_makers_hold_in_f32_stays_so(ingot, tmp_path):
    kept = {"model.layers.0.mlp.gate.weight": normal(4, 8), "model.layers.0.unheard_of": normal(4)}
    others = {"model.layers.0.o_proj.weight": normal(64, 8, dtype=ml_dtypes.bfloat16), "model.norm.weight": normal(8)}
    source = write_folder(tmp_path / "in", kept | others, model_type="glm4_moe")
    rows = ingot.tensors("convert", source, "--cast", "bf16", "--dry-run")
    assert {name for name, row in rows.items() if row["to"] == "f32"} == kept.keys()


@pytest.mark.parametrize(("widths", "scheme"), [([128, 384], "g128"), ([960, 2560], "g64"), ([96, 128, 130], "g32")])
def test_plain_int4_takes_the_largest_group_that_fits(ingot, tmp_path, widths, scheme):
    tensors = {f"model.layers.{width}.o_proj.weight": normal(8, width) for width in widths}
    source = write_folder(tmp_path / "in", tensors, model_type="llama")
    rows = ingot.tensors("convert", source, "--quantize", "int4", "--dry-run")
    assert [rows[name]["to"] for name in tensors] == ["f32" if width == 130 else f"int4:{scheme}" for width in widths]
    rows = ingot.tensors("convert", source, "--quantize", "int4:g128", "--dry-run")
    assert [rows[name]["to"] for name in tensors] == ["f32" if width % 128 else "int4:g128" for width in widths]


def test_the_user_is_told_of_f32_leftovers_and_of_an_unchecked_family(ingot, tmp_path):
    tensors = {"embeddings.word_embeddings.weight": normal(64, 64), "layer.0.dense.weight": normal(64, 64)}
    for family, flags, words in [
        ("roberta", [], {"stays f32"}),
        ("roberta", ["--cast", "f16"], set()),
        ("unheard_of", ["--cast", "f16"], {"unchecked"}),
    ]:
        source = write_folder(tmp_path / family, tensors, model_type=family)
        said = ingot.run("convert", source, "--quantize", "int8", *flags, "--dry-run").stderr
        assert {word for word in ("stays f32", "unchecked") if word in said} == words
