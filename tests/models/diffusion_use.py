"""Tries exports of tiny diffusers models: that each kind of file is recognised by its real names, that the way a
refusal names gives a model that diffusers runs, and that comfy-kitchen, which ComfyUI's layers compute with, reads
scaled fp8 as Ingot does."""

import json
import sys
import tempfile
from pathlib import Path

import diffusers
import torch
from comfy_kitchen.tensor import QuantizedTensor, TensorCoreFP8Layout
from safetensors.torch import load_file
from sweep import RefusalError, export

HEADS = {"num_layers": 2, "attention_head_dim": 16, "num_attention_heads": 2}
FLUX = HEADS | {"num_single_layers": 1, "joint_attention_dim": 32, "pooled_projection_dim": 32}
UNET = {"block_out_channels": (32, 32), "down_block_types": ("CrossAttnDownBlock2D",) * 2, "cross_attention_dim": 32}
# By class: its config, and what ComfyUI's refusal calls it.
MODELS = {
    "AutoencoderKL": ({}, "VAE"),
    "ControlNetModel": (UNET, "ControlNet"),
    "FluxControlNetModel": (FLUX, "ControlNet"),
    "FluxTransformer2DModel": (FLUX | {"axes_dims_rope": (4, 6, 6)}, "Flux"),
    "PixArtTransformer2DModel": (HEADS | {"cross_attention_dim": 32}, "PixArt"),
    "QwenImageTransformer2DModel": (HEADS | {"joint_attention_dim": 32}, None),
    "SD3Transformer2DModel": (HEADS | {"joint_attention_dim": 32, "caption_projection_dim": 32}, "SD3"),
    "UNet2DConditionModel": (UNET | {"up_block_types": ("UpBlock2D",) * 2}, "UNet"),
    "ZImageTransformer2DModel": ({"dim": 128, "n_layers": 1, "n_heads": 1, "n_kv_heads": 1}, "Z-Image"),
}


def check_scaled(file, scratch):
    """Builds each weight as ComfyUI's loader does, and multiplies activations far past 448 by it."""
    export(file, scratch / "plain.safetensors", "--cast", "f32")
    parts, plain = load_file(file), load_file(scratch / "plain.safetensors")
    layers = [name.removesuffix(".comfy_quant") for name in parts if name.endswith(".comfy_quant")]
    assert layers
    for layer in layers:
        assert json.loads(parts[f"{layer}.comfy_quant"].numpy().tobytes())["full_precision_matrix_mult"]
        codes = parts[f"{layer}.weight"]
        params = TensorCoreFP8Layout.Params(parts[f"{layer}.weight_scale"], torch.float32, tuple(codes.shape))
        weight = QuantizedTensor(codes, "TensorCoreFP8Layout", params)
        assert torch.equal(weight.dequantize(), plain[f"{layer}.weight"]), layer
        x = 1000 * torch.randn(4, codes.shape[1])
        assert torch.allclose(torch.nn.functional.linear(x, weight), x @ plain[f"{layer}.weight"].T, atol=0.01), layer
    return f"{len(layers)} scaled layers read alike"


def check(kind, config, what, scratch):
    torch.manual_seed(0)
    original = kind(**config)
    original.save_pretrained(scratch / "in")
    export(scratch / "in", scratch / "cast", "--cast", "fp8")
    loaded = kind.from_pretrained(scratch / "cast")
    for (name, before), after in zip(original.state_dict().items(), loaded.state_dict().values(), strict=True):
        assert after.dtype == before.dtype, name
        assert (after - before).norm() <= 0.1 * before.norm(), name
    if kind is diffusers.UNet2DConditionModel:
        inputs = (torch.randn(1, 4, 8, 8), 500, torch.randn(1, 4, 32))
        assert torch.cosine_similarity(original(*inputs)[0].flatten(), loaded(*inputs)[0].flatten(), 0) > 0.99
    try:
        export(scratch / "in", scratch / "out.safetensors", "--quantize", "fp8", "--for", "comfyui")
    except RefusalError as refusal:
        assert what and what in str(refusal).partition("Kept: ")[2], refusal
        return f"refused as {what}"
    assert what is None
    return check_scaled(scratch / "out.safetensors", scratch)


def main():
    for name, (config, what) in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{name}: {check(getattr(diffusers, name), config, what, Path(scratch))}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
