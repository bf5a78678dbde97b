"""What ComfyUI's loaders need of a file, by the names that they recognise one by."""

import json

import ml_dtypes
import numpy as np
import pytest
from handmade import normal, read, write, write_folder

FP8 = ["--quantize", "fp8", "--for", "comfyui"]
T5 = "encoder.block.23.layer.1.DenseReluDense.wi_1.weight"


def file_of(path, names, rows=8):
    return write(path, {name: normal(rows, 16) if name.endswith("weight") else normal(8) for name in names.split()})


@pytest.mark.parametrize(
    ("names", "what", "cast"),
    [
        ("text_model.encoder.layers.0.mlp.fc1.weight", "CLIP", "fp8"),
        ("transformer.resblocks.0.mlp.c_fc.weight", "CLIP", "fp8"),
        ("vision_model.encoder.layers.0.mlp.fc1.weight", "CLIP", "fp8"),
        ("control_model.input_blocks.1.1.proj_in.weight", "ControlNet", "fp8"),
        ("controlnet_blocks.0.weight double_blocks.0.img_attn.qkv.weight", "ControlNet", "fp8"),
        ("decoder.conv_in.bias decoder.mid_block.attentions.0.to_q.weight", "VAE", "f16"),
        (T5, "T5", "fp8"),
        ("encoder.block.0.layer.0.SelfAttention.k.weight", "T5", "fp8"),
        ("transformer_blocks.0.attn.add_q_proj.weight pos_embed.proj.weight", "SD3", "fp8"),
        ("adaln_single.emb.timestep_embedder.linear_1.bias pos_embed.proj.bias blocks.0.q.weight", "PixArt", "fp8"),
        ("noise_refiner.0.attention.norm_k.weight layers.0.attention.to_q.weight", "Z-Image", "fp8"),
        ("single_transformer_blocks.0.proj_mlp.weight", "Flux", "fp8"),
        ("down_blocks.0.attentions.0.proj_in.weight", "UNet", "fp8"),
    ],
)
def test_a_file_whose_loader_drops_scales_gets_none(ingot, tmp_path, names, what, cast):
    source, out = file_of(tmp_path / "in.safetensors", names), tmp_path / "out.safetensors"
    refusal = ingot.refusal("convert", source, *FP8, "-o", out)
    assert what in refusal
    assert f"--cast {cast}" in refusal
    ingot.run("convert", source, "--cast", cast, "--for", "comfyui", "-o", out)
    assert read(out).keys() == set(names.split())
    assert {part.itemsize for part in read(out).values()} == {1 if cast == "fp8" else 2}


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        (T5, 10240),
        ("transformer_blocks.0.attn.add_q_proj.weight img_in.weight", 8),
        ("model.layers.0.mlp.up_proj.weight vision_model.encoder.layers.0.mlp.fc1.weight", 8),
    ],
)
def test_t5_xxl_qwen_image_and_gemma_take_scales(ingot, tmp_path, names, rows):
    ingot.run("convert", file_of(tmp_path / "in.safetensors", names, rows), *FP8, "-o", tmp_path / "out.safetensors")
    assert names.split()[0] + "_scale" in read(tmp_path / "out.safetensors")


def test_a_checkpoints_vae_is_not_cast_to_fp8(ingot, tmp_path):
    source = file_of(tmp_path / "in.safetensors", "first_stage_model.decoder.q.weight model.diffusion_model.0.q.weight")
    rows = ingot.tensors("convert", source, "--cast", "fp8", "--for", "comfyui", "--dry-run")
    assert [rows[name]["to"] for name in sorted(rows)] == ["f32", "f8e4m3fn"]


def test_an_old_file_that_multiplies_in_full_precision_goes_on_doing_so(ingot, tmp_path):
    fp8 = ml_dtypes.float8_e4m3fn
    tensors = {
        "b.0.q.weight": np.ones((4, 8), fp8),
        "b.0.q.scale_weight": np.float32(2),
        "scaled_fp8": np.zeros(2, fp8),
    }
    ingot.run("convert", write(tmp_path / "in.safetensors", tensors), *FP8, "-o", tmp_path / "out.safetensors")
    parts = read(tmp_path / "out.safetensors")
    assert parts.keys() == {"b.0.q.weight", "b.0.q.weight_scale", "b.0.q.comfy_quant"}
    assert json.loads(parts["b.0.q.comfy_quant"].tobytes())["full_precision_matrix_mult"] is True


@pytest.mark.parametrize(
    ("layer", "way"),
    [("single_transformer_blocks.0.proj_mlp", "--cast fp8"), ("transformer_blocks.0.attn.to_q", "--quantize fp8")],
)
def test_a_pipeline_is_refused_with_a_way_that_works(ingot, tmp_path, layer, way):
    pipeline = tmp_path / "pipeline"
    write_folder(pipeline / "transformer", {f"{layer}.weight": normal(8, 16)}, _diffusers_version="0.35")
    write_folder(pipeline / "text_encoder", {T5: normal(64, 16)}, model_type="t5")
    (pipeline / "model_index.json").write_text(
        '{"transformer": ["diffusers", "A"], "text_encoder": ["transformers", "B"]}'
    )
    refusal = ingot.refusal("convert", pipeline, *FP8, "--dry-run")
    assert str(pipeline / "transformer") in refusal
    assert way in refusal
    ingot.run("convert", pipeline / "transformer", *way.split(), "--for", "comfyui", "-o", tmp_path / "out.safetensors")
    assert read(tmp_path / "out.safetensors")[f"{layer}.weight"].itemsize == 1

    assert "a cast to fp8 works" in ingot.refusal("convert", pipeline / "transformer", "--quantize", "fp8", "--dry-run")
    ingot.run("convert", pipeline, "--cast", "fp8", "-o", tmp_path / "out")
