"""The names that diffusers' models get for ComfyUI, judged by diffusers' own converters, which must undo them."""

import pytest
import torch
from diffusers.loaders import single_file_utils as converters
from safetensors.torch import load_file, save_file
from tiny_image_models import denoiser, wan_vae

# Some converters take the width of a single block for granted; tests/models/comfyui_loading.py has those blocks.
DOUBLE_ONLY = {"num_single_layers": 0}
LUMINA = {"hidden_size": 2304, "num_attention_heads": 24, "num_kv_heads": 8, "axes_dim_rope": (32, 32, 32)}
MODELS = {
    "AuraFlow": ("auraflow_transformer_checkpoint", {}),
    "Cosmos": ("cosmos_transformer_checkpoint", {}),
    "Flux.2": ("flux2_transformer_checkpoint", {}),
    "HunyuanVideo": ("hunyuan_video_transformer", DOUBLE_ONLY),
    "LTX-Video": ("ltx_transformer_checkpoint", {}),
    "Lumina 2": ("lumina2", LUMINA | {"num_refiner_layers": 0, "ffn_dim_multiplier": 0.02}),
    "SD3": ("sd3_transformer_checkpoint", {"num_layers": 2}),
    "Wan": ("wan_transformer", {"text_dim": 32, "image_dim": 32, "added_kv_proj_dim": 256}),
    "Z-Image": ("z_image_transformer_checkpoint", {"n_layers": 1, "n_refiner_layers": 1}),
}


def exported(ingot, tmp_path, model):
    model.save_pretrained(tmp_path / "in")
    ingot.run("convert", tmp_path / "in", "--for", "comfyui", "-o", tmp_path / "out.safetensors")
    tensors = load_file(tmp_path / "out.safetensors")
    assert tensors.keys() != model.state_dict().keys()
    return tensors


def assert_undone(model, restored):
    original = model.state_dict()
    assert restored.keys() == original.keys()
    assert [name for name in original if not torch.equal(restored[name], original[name])] == []


@pytest.mark.parametrize("title", MODELS)
def test_a_transformer(ingot, tmp_path, title):
    converter, changes = MODELS[title]
    model = denoiser(title, **changes)
    assert_undone(model, getattr(converters, f"convert_{converter}_to_diffusers")(exported(ingot, tmp_path, model)))


@pytest.mark.parametrize("title", ["SDXL", "Stable Diffusion"])
def test_a_unet(ingot, tmp_path, title):
    model = denoiser(title)
    tensors = {f"model.diffusion_model.{name}": tensor for name, tensor in exported(ingot, tmp_path, model).items()}
    assert_undone(model, converters.convert_ldm_unet_checkpoint(tensors, dict(model.config)))


def test_wans_vae(ingot, tmp_path):
    model = wan_vae()
    assert_undone(model, converters.convert_wan_vae_to_diffusers(exported(ingot, tmp_path, model)))


def test_a_lora_in_wans_own_names_merges_into_diffusers_folder(ingot, tmp_path):
    model = denoiser("Wan", text_dim=32)
    model.save_pretrained(tmp_path / "in")
    down, up = torch.randn(2, 256), torch.randn(256, 2)
    layer = "diffusion_model.blocks.1.cross_attn.o"
    save_file({f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up}, lora := tmp_path / "lora.safetensors")
    ingot.run("convert", tmp_path / "in", "--merge", lora, "--for", "comfyui", "-o", tmp_path / "out.safetensors")
    merged = load_file(tmp_path / "out.safetensors")["blocks.1.cross_attn.o.weight"]
    assert torch.allclose(merged, model.blocks[1].attn2.to_out[0].weight + up @ down, atol=1e-5)
