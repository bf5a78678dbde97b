"""Other tools' layouts, against their own libraries where those run on a CPU, or else packed by hand."""

import bitsandbytes
import ml_dtypes
import numpy as np
import pytest
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from handmade import config_of, json_tensor, normal, read, write, write_folder
from safetensors.torch import save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

FP8 = ml_dtypes.float8_e4m3fn
ROWS, COLS, GROUP = 96, 256, 64


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_sees_through(ingot, source, name, expected):
    """One weight with the true values, which casts to a plain model in one pass."""
    expected = np.asarray(expected, np.float32)
    report = ingot.json("info", source)
    assert report["findings"] == []
    assert report["parameters"] == expected.size
    assert ingot.tensors("info", source)[name]["shape"] == list(expected.shape)
    assert np.array_equal(ingot.values(source, name), expected)
    assert ingot.tensors("stats", source)[name]["std"] == pytest.approx(expected.astype(np.float64).std())

    out = ingot.scratch / ("out" if source.is_dir() else "out.safetensors")
    ingot.run("convert", source, "-o", out, "--force")
    ingot.run("diff", source, out)
    ingot.run("convert", source, "--cast", "bf16", "-o", out, "--force")
    plain = read(out / "model.safetensors" if source.is_dir() else out)
    assert plain.keys() == {name}
    assert plain[name].tobytes() == expected.astype(ml_dtypes.bfloat16).tobytes()
    assert "quantization_config" not in (config_of(out) if source.is_dir() else {})
    assert ingot.json("info", out)["metadata"].keys() <= {"format"}


def pack_bits(codes, bits):
    """Packs the last axis into 32-bit words as one stream, lowest bits first."""
    stream = np.unpackbits(codes.astype(np.uint8)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(stream.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little").copy().view(np.int32)


@pytest.mark.parametrize(
    ("parts", "metadata"),
    [
        ({"l.weight_scale": np.float32(0.5)}, None),
        ({"l.weight_scale": np.float32(0.5), "l.comfy_quant": json_tensor({"format": "float8_e4m3fn"})}, None),
        (
            {"l.weight_scale": np.float32(0.5)},
            {"_quantization_metadata": '{"layers":{"l":{"format":"float8_e4m3fn"}}}'},
        ),
        ({"l.scale_weight": np.float32([0.5]), "l.scale_input": np.float32(2), "scaled_fp8": np.zeros(0, FP8)}, None),
    ],
)
def test_scaled_fp8(ingot, tmp_path, parts, metadata):
    source = write(tmp_path / "m.safetensors", {"l.weight": np.ones((4, 8), FP8), **parts}, metadata)
    assert_sees_through(ingot, source, "l.weight", np.full((4, 8), 0.5))


@pytest.mark.parametrize("scale_type", [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu])
def test_block_fp8_with_partial_edge_blocks(ingot, tmp_path, rng, scale_type):
    codes, scales = (normal(130, 300) * 999).astype(FP8), rng.uniform(0.1, 9, (2, 3)).astype(scale_type)
    config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    source = write_folder(tmp_path, {"l.weight": codes, "l.weight_scale_inv": scales}, quantization_config=config)
    spread = scales.astype(np.float32).repeat(128, 0).repeat(128, 1)[:130, :300]
    assert_sees_through(ingot, source, "l.weight", codes.astype(np.float32) * spread)


def test_gpt_oss(ingot, tmp_path, rng):
    blocks, scales = rng.integers(0, 256, (3, 40, 5, 16), np.uint8), rng.integers(118, 130, (3, 40, 5), np.uint8)
    name = "model.layers.0.mlp.experts.down_proj"
    tensors = {name + "_blocks": blocks, name + "_scales": scales}
    source = write_folder(tmp_path, tensors, quantization_config={"quant_method": "mxfp4"})
    expected = convert_moe_packed_tensors(torch.from_numpy(blocks), torch.from_numpy(scales))
    assert_sees_through(ingot, source, name, expected.float().numpy())


def gptq_layer(rng, layer, bits, version):
    codes, zeros = rng.integers(0, 2**bits, (ROWS, COLS)), rng.integers(0, 2**bits, (COLS // GROUP, ROWS))
    scales = rng.uniform(0.001, 0.01, zeros.shape).astype(np.float16)
    groups = rng.permutation(np.arange(COLS, dtype=np.int32) // GROUP)
    stored_zeros = pack_bits((zeros - (version == "gptq")) % 2**bits, bits)
    parts = {"qweight": pack_bits(codes, bits).T.copy(), "qzeros": stored_zeros, "scales": scales, "g_idx": groups}
    values = (codes - zeros[groups].T).astype(np.float32) * scales[groups].T
    return {f"{layer}.{name}": part for name, part in parts.items()}, values


@pytest.mark.parametrize("version", ["gptq", "gptq_v2"])
@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptq(ingot, tmp_path, rng, bits, version):
    tensors, values = gptq_layer(rng, "l", bits, version)
    config = {"quant_method": "gptq", "bits": bits, "group_size": GROUP, "checkpoint_format": version}
    assert_sees_through(ingot, write_folder(tmp_path, tensors, quantization_config=config), "l.weight", values)


def test_gptq_becomes_fp8_whole_or_not_at_all(ingot, tmp_path, rng):
    (tensors, values), (head, _) = gptq_layer(rng, "l", 4, "gptq"), gptq_layer(rng, "lm_head", 4, "gptq")
    source = write_folder(
        tmp_path / "in", tensors | head, quantization_config={"quant_method": "gptq", "group_size": GROUP}
    )
    (source / "quantize_config.json").write_text("{}")
    out = tmp_path / "out"
    for flags in (["--quantize", "fp8"], ["--cast", "f16"]):
        assert "lm_head" in ingot.refusal("convert", source, *flags, "--only", "l.*", "-o", out)
    ingot.run("convert", source, "--quantize", "fp8", "-o", out)
    assert config_of(out)["quantization_config"]["quant_method"] == "compressed-tensors"
    assert not (out / "quantize_config.json").exists()
    assert ingot.tensors("info", out)["lm_head.weight"]["dtype"] == "f16"
    assert np.allclose(ingot.values(out, "l.weight"), values, rtol=1 / 15)


@pytest.mark.parametrize("stored", [0b011011011, 0b100100100, 0b010101010])
def test_symmetric_gptq_has_its_zero_in_the_middle_whatever_is_stored(ingot, tmp_path, rng, stored):
    tensors, _ = gptq_layer(rng, "l", 3, "gptq")
    codes = rng.integers(0, 8, (ROWS, COLS))
    tensors |= {"l.qweight": pack_bits(codes, 3).T.copy(), "l.qzeros": np.full_like(tensors["l.qzeros"], stored)}
    values = (codes - 4).astype(np.float32) * tensors["l.scales"][tensors["l.g_idx"]].T
    config = {"quant_method": "gptq", "group_size": GROUP, "sym": True, "meta": {"quantizer": ["gptqmodel:1.0"]}}
    assert_sees_through(ingot, write_folder(tmp_path, tensors, quantization_config=config), "l.weight", values)
    write_folder(tmp_path, tensors, quantization_config=config | {"sym": False})
    assert "GPTQModel" in ingot.refusal("convert", tmp_path, "--cast", "bf16", "--dry-run")


@pytest.mark.parametrize(("config", "has_bias"), [({}, False), ({"attention_bias": True}, True)])
def test_gptq_loses_only_the_biases_that_its_model_lacks(ingot, tmp_path, rng, config, has_bias):
    layer = "model.layers.0.self_attn.o_proj"
    tensors = gptq_layer(rng, layer, 4, "gptq")[0] | {f"{layer}.bias": np.zeros(ROWS, np.float16)}
    source = write_folder(
        tmp_path / "in", tensors, model_type="llama", **config, quantization_config={"quant_method": "gptq"}
    )
    ingot.run("convert", source, "--cast", "f16", "-o", tmp_path / "out")
    assert (f"{layer}.bias" in read(tmp_path / "out/model.safetensors")) == has_bias


AWQ = {"quant_method": "awq", "bits": 4, "group_size": GROUP, "version": "gemm"}


def awq_layer(rng, layer):
    codes, zeros = rng.integers(0, 16, (COLS, ROWS)), rng.integers(0, 16, (COLS // GROUP, ROWS))
    scales = rng.uniform(0.001, 0.01, zeros.shape).astype(np.float16)
    order = np.arange(ROWS).reshape(-1, 8)[:, [0, 2, 4, 6, 1, 3, 5, 7]].ravel()
    parts = {"qweight": pack_bits(codes[:, order], 4), "qzeros": pack_bits(zeros[:, order], 4), "scales": scales}
    values = (codes - zeros.repeat(GROUP, 0)).astype(np.float32) * scales.repeat(GROUP, 0)
    return {f"{layer}.{name}": part for name, part in parts.items()}, values.T


def test_awq(ingot, tmp_path, rng):
    tensors, values = awq_layer(rng, "l")
    assert_sees_through(ingot, write_folder(tmp_path, tensors, quantization_config=AWQ), "l.weight", values)


@pytest.mark.parametrize(
    ("activation", "layer"), [("act", "c_proj"), ("gelu_impl", "dense_4h_to_h"), ("act", "down_proj")]
)
def test_awq_scales_of_an_activation_go_into_the_next_layer(ingot, tmp_path, rng, activation, layer):
    tensors, values = awq_layer(rng, f"h.0.mlp.{layer}")
    divisors = rng.uniform(0.2, 5, COLS).astype(np.float16)
    source = write_folder(tmp_path, tensors | {f"h.0.mlp.{activation}.scales": divisors}, quantization_config=AWQ)
    assert_sees_through(ingot, source, f"h.0.mlp.{layer}.weight", values * (1 / divisors.astype(np.float32)))


def test_awq_scales_with_no_known_next_layer_are_refused(ingot, tmp_path, rng):
    tensors = awq_layer(rng, "h.0.mlp.other")[0] | {"h.0.mlp.act.scales": np.ones(COLS, np.float16)}
    source = write_folder(tmp_path, tensors, quantization_config=AWQ)
    assert "act.scales" in ingot.refusal("convert", source, "--cast", "bf16", "--dry-run")


@pytest.mark.parametrize("key", ["quantization_config", "compression_config"])
@pytest.mark.parametrize("flags", [["--cast", "bf16"], ["--quantize", "int8"]])
def test_nothing_of_the_old_quantization_stays_behind(ingot, tmp_path, key, flags):
    lone = ["0.attn.k_proj.activation_scale", "0.attn.k_scale", "0.attn.k_proj.k_scale", "0.attn.prob_scale"]
    tensors = {"0.attn.k_proj.weight": np.ones((4, 8), FP8), "0.attn.k_proj.weight_scale_inv": np.float32(2)}
    tensors |= dict.fromkeys(lone, np.float32(3)) | {"0.attn.q_scale": normal(8)}
    old = {key: {"quant_method": "fp8", "activation_scheme": "static"}}
    source = write_folder(tmp_path / "in", tensors, **old, llm_config=old)
    ingot.run("convert", source, *flags, "-o", tmp_path / "out")
    assert ingot.tensors("info", tmp_path / "out").keys() == {"0.attn.k_proj.weight", "0.attn.q_scale"}
    assert "activation_s" not in str(config_of(tmp_path / "out")) + str(read(tmp_path / "out/model.safetensors").keys())


@pytest.mark.parametrize("is_double", [False, True])
@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_bitsandbytes(ingot, tmp_path, kind, is_double):
    weight = torch.from_numpy(normal(130, 192))
    codes, state = bitsandbytes.functional.quantize_4bit(
        weight, blocksize=64, compress_statistics=is_double, quant_type=kind
    )
    parts = {f"l.weight.{name}": part.contiguous() for name, part in state.as_dict(packed=True).items()}
    save_file({"l.weight": codes, **parts}, tmp_path / "m.safetensors")
    # The stored table has +0 for both of FP4's zeros. On some CPUs the library's kernel gives -0 for one.
    assert not state.code[state.code == 0].signbit().any()
    expected = bitsandbytes.functional.dequantize_4bit(codes, state).reshape(weight.shape) + 0.0
    assert_sees_through(ingot, tmp_path / "m.safetensors", "l.weight", expected.numpy())


@pytest.mark.parametrize(("preset", "layout"), [("W4A16_ASYM", "pack-quantized"), ("W8A8", "int-quantized")])
def test_compressed_tensors_own_output(ingot, tmp_path, rng, preset, layout):
    scheme = preset_name_to_scheme(preset, ["Linear"])
    shape = (ROWS + 3, COLS // (scheme.weights.group_size or COLS))
    state = {"weight": normal(ROWS + 3, COLS), "weight_scale": rng.uniform(0.001, 0.01, shape).astype(np.float32)}
    if not scheme.weights.symmetric:
        state["weight_zero_point"] = rng.integers(-8, 8, shape, np.int8)
    compressor = BaseCompressor.get_value_from_registry(layout)
    stored = compressor.compress({name: torch.from_numpy(part) for name, part in state.items()}, scheme)
    config = {
        "quant_method": "compressed-tensors",
        "format": layout,
        "config_groups": {"g": scheme.model_dump(mode="json")},
    }
    source = write_folder(
        tmp_path, {f"l.{name}": part.numpy() for name, part in stored.items()}, quantization_config=config
    )
    assert_sees_through(ingot, source, "l.weight", compressor.decompress(stored, scheme)["weight"].numpy())


@pytest.mark.parametrize(
    "parts",
    [
        {"weight": np.ones((4, 8), np.uint32), "scales": normal(4, 1), "biases": normal(4, 1)},
        {"weight": np.ones((4, 8), np.uint8), "weight_scale": np.ones((4, 2), FP8), "weight_scale_2": np.float32(1)},
        {
            "weight": np.ones((4, 8), np.uint8),
            "weight_scale": np.float32(1),
            "comfy_quant": json_tensor({"format": "nvfp4"}),
        },
        {"weight": np.ones((4, 8), FP8), "weight_scale": normal(3, 2)},
        {"qweight": np.ones((4, 8), np.int32), "qzeros": np.ones((1, 1), np.int32), "scales": normal(1, 8)},
    ],
)
def test_a_layout_that_is_not_understood_is_shown_raw_and_refused(ingot, tmp_path, parts):
    tensors = {f"l.{name}": part for name, part in parts.items()} | {"norm.weight": normal(8)}
    source, out = write(tmp_path / "m.safetensors", tensors), tmp_path / "out.safetensors"
    assert ingot.tensors("info", source).keys() == tensors.keys()
    assert "never guessed" in ingot.refusal("convert", source, "--cast", "bf16", "-o", out)
    ingot.run("convert", source, "--cast", "bf16", "--keep", "l.*", "-o", out)
    assert all(read(out)[f"l.{name}"].tobytes() == part.tobytes() for name, part in parts.items())


def test_scales_are_never_cast_in_bulk(ingot, tmp_path):
    source = write(tmp_path / "m.safetensors", {"attn.k_scale": np.float32(0.1), "logit_scale": np.float32(4)})
    rows = ingot.tensors("convert", source, "--cast", "f16", "--dry-run")
    assert (rows["attn.k_scale"]["to"], rows["logit_scale"]["to"]) == ("f32", "f16")
