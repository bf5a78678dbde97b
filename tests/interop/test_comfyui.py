"""What ComfyUI's loaders need of a file, by the names that they recognise one by."""

import json

import ml_dtypes
import numpy as np
import pytest
from handmade import normal, read, read_raw, write, write_folder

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


def all_in_one(path):
    names = {
        "model.diffusion_model.double_blocks.0.img_attn.qkv.weight": (96, 256),
        "model.diffusion_model.img_in.weight": (32, 64),
        "text_encoders.clip_l.transformer.text_model.encoder.layers.0.mlp.fc1.weight": (32, 64),
        "text_encoders.t5xxl.transformer." + T5: (10240, 32),
        "vae.decoder.conv_in.weight": (8, 8, 3, 3),
    }
    return write(path, {name: normal(*shape) for name, shape in names.items()})


def pipeline(folder, encoder):
    write_folder(
        folder / "transformer", {"transformer_blocks.0.img_mod.1.weight": normal(64, 256)}, _diffusers_version="0.35"
    )
    write_folder(folder / "text_encoder", {name: normal(64, 32) for name in encoder.split()}, model_type="t5")
    write_folder(folder / "vae", {"decoder.conv_in.weight": normal(8, 8, 3, 3)})
    parts = {"transformer": ["diffusers", "A"], "text_encoder": ["transformers", "C"], "vae": ["diffusers", "B"]}
    (folder / "model_index.json").write_text(json.dumps(parts))
    return folder


def test_a_checkpoint_stays_whole_unless_a_part_is_named(ingot, tmp_path):
    source, out = all_in_one(tmp_path / "in.safetensors"), tmp_path / "out.safetensors"
    rows = ingot.tensors("convert", source, "--quantize", "nvfp4", "-o", out)
    assert [row["to"] for row in rows.values()] == ["nvfp4", "f32", "f32", "f32", "f32"]
    assert "model.diffusion_model.double_blocks.0.img_attn.qkv.comfy_quant" in read(out)
    for part, start in [("clip_l", "text_encoders.clip_l.transformer."), ("vae", "vae.")]:
        ingot.run("convert", source, "--part", part, "-o", out, "--force")
        (name,) = read(out)
        assert read(out)[name].tobytes() == read(source)[start + name].tobytes()
    ingot.run("convert", source, "--part", "t5xxl", "--quantize", "int8", "-o", out, "--force")
    assert T5 + "_scale" in read(out)
    assert "denoiser, vae, clip_l, t5xxl" in ingot.refusal("convert", source, "--part", "unet", "--dry-run")
    assert ".safetensors" in ingot.refusal("convert", source, "--part", "vae", "-o", tmp_path / "vae.gguf")


def test_a_part_keeps_its_quantization_under_its_new_names(ingot, tmp_path):
    layer = "double_blocks.0.img_attn.qkv"
    tensors = {"weight": np.ones((4, 8), ml_dtypes.float8_e4m3fn), "weight_scale": np.float32(2)}
    tensors = {f"model.diffusion_model.{layer}.{name}": part for name, part in tensors.items()}
    declared = json.dumps({"layers": {f"model.diffusion_model.{layer}": {"format": "float8_e4m3fn"}}})
    source = write(tmp_path / "in.safetensors", tensors, {"_quantization_metadata": declared})
    ingot.run("convert", source, "--part", "denoiser", "-o", out := tmp_path / "out.safetensors")
    assert read(out).keys() == {f"{layer}.{name}" for name in ("weight", "weight_scale", "comfy_quant")}
    assert "_quantization_metadata" not in read_raw(out)[0].get("__metadata__", {})


def test_a_pipeline_gives_its_denoiser_and_a_recipe_keeps_the_choice_of_another_part(ingot, tmp_path):
    source, out = pipeline(tmp_path / "pipeline", T5), tmp_path / "out.safetensors"
    said = ingot.run("convert", source, "--quantize", "fp8", "-o", out).stderr
    assert "text_encoder, vae" in said
    assert read(out)["transformer_blocks.0.img_mod.1.weight"].itemsize == 1
    ingot.run("convert", source, "--part", "vae", "--dry-run", "--save-recipe", recipe := tmp_path / "recipe.json")
    assert json.loads(recipe.read_text())["part"] == "vae"
    ingot.run("convert", source, "--recipe", recipe, "-o", out, "--force")
    assert read(out).keys() == {"decoder.conv_in.weight"}

    refusal = ingot.refusal("convert", source / "transformer", "--quantize", "fp8", "--dry-run")
    assert "a cast to fp8 works" in refusal
    ingot.run("convert", source, "--cast", "fp8", "-o", tmp_path / "out")


def test_umt5_takes_its_tokenizer_along(ingot, tmp_path):
    source = pipeline(tmp_path / "pipeline", "encoder.block.1.layer.0.SelfAttention.relative_attention_bias.weight")
    command = ["convert", source, "--part", "text_encoder", "-o", out := tmp_path / "out.safetensors"]
    assert str(source / "tokenizer") in ingot.refusal(*command)
    (source / "tokenizer").mkdir()
    (source / "tokenizer/spiece.model").write_bytes(b"pieces")
    ingot.run(*command)
    assert read(out)["spiece_model"].tobytes() == b"pieces"


def test_a_tensor_whose_name_in_comfyui_is_unknown_is_never_guessed_at(ingot, tmp_path):
    source = file_of(tmp_path / "in.safetensors", "single_transformer_blocks.0.proj_out.weight adapter.0.weight")
    command = ["convert", source, "--for", "comfyui", "-o", out := tmp_path / "out.safetensors"]
    assert "adapter.0.weight" in ingot.refusal(*command)
    ingot.run(*command, "--drop", "adapter.*")
    assert read(out).keys() == {"single_blocks.0.linear2.weight"}
    source = file_of(tmp_path / "half.safetensors", "single_transformer_blocks.0.proj_mlp.weight")
    assert "attn.to_q.weight" in ingot.refusal("convert", source, "--for", "comfyui", "--dry-run")


def test_mxfp8_is_for_comfyui_alone(ingot, tmp_path):
    source = write_folder(tmp_path / "in", {"layers.0.q.weight": normal(32, 32)})
    assert "ComfyUI" in ingot.refusal("convert", source, "--quantize", "mxfp8", "-o", tmp_path / "out")
    assert (
        "ComfyUI 0.18" in ingot.run("convert", source, "--quantize", "mxfp8", "-o", tmp_path / "o.safetensors").stderr
    )
