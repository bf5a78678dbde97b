"""ComfyUI's quantized layouts, judged by comfy-kitchen, which its layers compute with."""

import json

import comfy_kitchen.tensor as kitchen
import pytest
import torch
from safetensors.torch import load_file, save_file

LAYER = "blocks.1.attn.proj"
# By Ingot's scheme: ComfyUI's format, its layout, and how that is asked to quantize.
WRITTEN = {
    "nvfp4": ("nvfp4", kitchen.TensorCoreNVFP4Layout, {}),
    "mxfp8": ("mxfp8", kitchen.TensorCoreMXFP8Layout, {}),
    "int8": ("int8_tensorwise", kitchen.TensorWiseINT8Layout, {"per_channel": True, "convrot": True}),
    "fp8": ("float8_e4m3fn", kitchen.TensorCoreFP8Layout, {}),
}


def weight_of(rows, cols):
    """Heavy tails, rows of unlike sizes, and a row of zeros."""
    torch.manual_seed(rows * cols)
    weight = torch.distributions.StudentT(5.0).sample((rows, cols)) * torch.rand(rows, 1) * 0.02
    weight[3] = 0
    return weight.bfloat16().float()


def declared(declaration):
    return torch.tensor(list(json.dumps(declaration).encode()), dtype=torch.uint8)


def quantized_by_kitchen(layout, weight, **options):
    codes, params = layout.quantize(weight, **options)
    parts = {
        f"{LAYER}.weight{end}": part.contiguous() for end, part in layout.state_dict_tensors(codes, params).items()
    }
    return parts, layout.dequantize(codes, params)[: weight.shape[0], : weight.shape[1]]


def as_comfyui_loads(parts, layout, shape):
    declaration = json.loads(parts[f"{LAYER}.comfy_quant"].numpy().tobytes())
    scales = {"scale": parts[f"{LAYER}.weight_scale"]}
    if declaration["format"] == "nvfp4":
        scales = {"scale": parts[f"{LAYER}.weight_scale_2"], "block_scale": scales["scale"]}
    elif declaration["format"] == "mxfp8":
        scales["scale"] = scales["scale"].view(torch.float8_e8m0fnu)
    scales |= {key: declaration[key] for key in ("convrot", "convrot_groupsize") if key in declaration}
    params = layout.Params(**scales, orig_dtype=torch.float32, orig_shape=shape)
    return declaration, layout.dequantize(parts[f"{LAYER}.weight"], params)


def assert_same(ingot, path, expected, is_rotated):
    """A rotation is a sum, whose order is free. All else is exact."""
    values = torch.from_numpy(ingot.values(path, f"{LAYER}.weight")).float()
    assert values.shape == expected.shape
    assert (values - expected).abs().max() <= (1e-6 * expected.abs().max() if is_rotated else 0)


def export(ingot, tmp_path, weight, *flags):
    save_file({f"{LAYER}.weight": weight}, source := tmp_path / "in.safetensors")
    command = ["convert", source, *flags, "--for", "comfyui"]
    ingot.run(*command, "-o", out := tmp_path / "out.safetensors", "--force")
    return out, ingot.tensors(*command, "--dry-run")[f"{LAYER}.weight"]


@pytest.mark.parametrize("shape", [(32, 256), (416, 768), (160, 320), (128, 96)])
@pytest.mark.parametrize("scheme", WRITTEN)
def test_comfy_kitchen_decodes_what_the_preview_showed(ingot, tmp_path, scheme, shape):
    name, layout, _ = WRITTEN[scheme]
    weight = weight_of(*shape)
    out, preview = export(ingot, tmp_path, weight, "--quantize", scheme)
    declaration, decoded = as_comfyui_loads(load_file(out), layout, shape)
    assert declaration["format"] == name
    assert declaration["full_precision_matrix_mult"] is True
    assert declaration.get("convrot", False) == (scheme == "int8" and shape[1] % 64 == 0)
    assert_same(ingot, out, decoded, "convrot" in declaration)
    sqnr = 20 * torch.log10(weight.double().norm() / (weight.double() - decoded).norm())
    assert preview["sqnr_db"] == pytest.approx(sqnr.item(), abs=0.01)


@pytest.mark.parametrize(("scheme", "most"), [("nvfp4", 0.92), ("int8", 0.99), ("mxfp8", 1.00001)])
def test_the_error_is_no_more_than_comfy_kitchens(ingot, tmp_path, scheme, most):
    _, layout, options = WRITTEN[scheme]
    weight = weight_of(256, 3072)
    out, _ = export(ingot, tmp_path, weight, "--quantize", scheme)
    ours = as_comfyui_loads(load_file(out), layout, weight.shape)[1]
    assert (ours - weight).norm() <= most * (quantized_by_kitchen(layout, weight, **options)[1] - weight).norm()


@pytest.mark.parametrize(("scheme", "cols", "rounds"), [("nvfp4", 96, True), ("int8", 256, True), ("int8", 96, False)])
def test_fast_lets_inputs_be_rounded_only_where_that_is_safe(ingot, tmp_path, scheme, cols, rounds):
    out, _ = export(ingot, tmp_path, weight_of(32, cols), "--quantize", scheme, "--fast")
    assert ("full_precision" not in load_file(out)[f"{LAYER}.comfy_quant"].numpy().tobytes().decode()) == rounds
    assert "--fast needs" in ingot.refusal(
        "convert", out, "--quantize", "fp8", "--for", "comfyui", "--fast", "--dry-run"
    )


@pytest.mark.parametrize("scheme", ["nvfp4", "mxfp8", "int8"])
def test_a_weight_that_cannot_take_a_scheme_is_kept(ingot, tmp_path, scheme):
    tensors = {"b.0.good.weight": weight_of(32, 256), "b.0.nan.weight": weight_of(32, 256)}
    tensors["b.0.nan.weight"][7, 9] = torch.nan
    save_file(tensors | {"b.0.odd.weight": weight_of(40, 256)}, source := tmp_path / "in.safetensors")
    rows = ingot.tensors("convert", source, "--quantize", scheme, "--for", "comfyui", "-o", tmp_path / "o.safetensors")
    assert [row["to"] for row in rows.values()] == [scheme, "f32", "int8" if scheme == "int8" else "f32"]


@pytest.mark.parametrize(
    ("label", "declaration", "layout", "options"),
    [
        ("nvfp4", {"format": "nvfp4"}, kitchen.TensorCoreNVFP4Layout, {}),
        ("mxfp8", {"format": "mxfp8"}, kitchen.TensorCoreMXFP8Layout, {}),
        ("int8:tensor", {"format": "int8_tensorwise"}, kitchen.TensorWiseINT8Layout, {}),
        ("int8", {"format": "int8_tensorwise"}, kitchen.TensorWiseINT8Layout, {"per_channel": True}),
        ("int8", {"format": "int8_tensorwise", "convrot": True}, kitchen.TensorWiseINT8Layout, WRITTEN["int8"][2]),
        (
            "int8",
            {"format": "int8_tensorwise", "params": {"convrot": True, "convrot_groupsize": 16}},
            kitchen.TensorWiseINT8Layout,
            WRITTEN["int8"][2] | {"convrot_groupsize": 16},
        ),
        ("w4a4", {"format": "convrot_w4a4"}, kitchen.TensorCoreConvRotW4A4Layout, {}),
        ("w4a8", {"format": "asym_w4a8_int8"}, kitchen.AsymW4A8Int8Layout, {}),
        ("w4a8", {"format": "asym_w4a8_int8"}, kitchen.AsymW4A8Int8Layout, {"codebook": False}),
        (
            "w4a8",
            {"format": "asym_w4a8_int8", "group_size": 32},
            kitchen.AsymW4A8Int8Layout,
            {"group_size": 32, "scale_dtype": torch.float32},
        ),
        ("w6a8", {"format": "w6a8_int8"}, kitchen.AsymW4A8Int8Layout, {"bits": 6}),
    ],
)
def test_ingot_decodes_what_comfy_kitchen_writes(ingot, tmp_path, label, declaration, layout, options):
    parts, expected = quantized_by_kitchen(layout, weight_of(160, 768), **options)
    save_file(parts | {f"{LAYER}.comfy_quant": declared(declaration)}, source := tmp_path / "in.safetensors")
    assert {name: row["scheme"] for name, row in ingot.tensors("info", source).items()} == {f"{LAYER}.weight": label}
    assert_same(ingot, source, expected, label.startswith("w") or "convrot" in options)
    ingot.run("convert", source, "--cast", "bf16", "-o", tmp_path / "plain.safetensors")
    assert load_file(tmp_path / "plain.safetensors").keys() == {f"{LAYER}.weight"}


def test_padding_is_no_part_of_a_weight_and_an_inputs_scale_is(ingot, tmp_path):
    parts, expected = quantized_by_kitchen(kitchen.TensorCoreNVFP4Layout, weight_of(40, 72))
    factors = 2.0 ** torch.randint(-2, 3, (72,))
    parts |= {f"{LAYER}.bias": torch.zeros(40), f"{LAYER}.pre_quant_scale": factors}
    metadata = {"_quantization_metadata": json.dumps({"layers": {LAYER: {"format": "nvfp4"}}})}
    save_file(parts, source := tmp_path / "in.safetensors", metadata)
    assert_same(ingot, source, expected * factors, False)


def test_modelopts_nvfp4_has_its_scales_in_rows_and_the_even_column_low(ingot, tmp_path):
    torch.manual_seed(0)
    codes, scales = torch.randint(0, 16, (24, 64)), (torch.rand(24, 4) * 400).to(torch.float8_e4m3fn)
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    expected = torch.cat([levels, -levels])[codes] * (scales.float() * 3e-4).repeat_interleave(16, 1)
    parts = {"weight": (codes[:, ::2] | codes[:, 1::2] << 4).to(torch.uint8), "weight_scale": scales}
    parts |= {"weight_scale_2": torch.tensor(3e-4), "input_scale": torch.tensor(0.1)}
    (folder := tmp_path / "in").mkdir()
    save_file({f"{LAYER}.{name}": part for name, part in parts.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"quantization_config": {"quant_method": "modelopt"}}))
    (folder / "hf_quant_config.json").write_text("{}")
    assert_same(ingot, folder, expected, False)
    ingot.run("convert", folder, "--cast", "bf16", "-o", out := tmp_path / "out")
    assert {file.name for file in out.iterdir()} == {"config.json", "model.safetensors"}
    assert "quant" not in (out / "config.json").read_text()
    assert load_file(out / "model.safetensors").keys() == {f"{LAYER}.weight"}


@pytest.mark.parametrize(
    ("declaration", "options", "cause"),
    [
        ({"convrot_groupsize": 128}, {}, "power of 4"),
        ({"group_size": 0}, {}, "group_size"),
        ({"group_size": 32}, {}, "shape"),
        ({}, {"symmetric": False}, "weight_correction"),
    ],
)
def test_a_layer_that_does_not_add_up_is_shown_raw(ingot, tmp_path, declaration, options, cause):
    parts, _ = quantized_by_kitchen(kitchen.AsymW4A8Int8Layout, weight_of(16, 256), **options)
    parts[f"{LAYER}.comfy_quant"] = declared({"format": "asym_w4a8_int8"} | declaration)
    save_file(parts, source := tmp_path / "in.safetensors")
    assert cause in ingot.refusal("convert", source, "--cast", "bf16", "--dry-run")
