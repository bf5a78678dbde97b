"""Casts tiny diffusers models to fp8, which is the way that a refusal to quantize them names, and loads them again."""

import sys
import tempfile
from pathlib import Path

import diffusers
import torch
from sweep import export

HEADS = {"num_layers": 2, "attention_head_dim": 16, "num_attention_heads": 2}
FLUX = HEADS | {"num_single_layers": 1, "joint_attention_dim": 32, "pooled_projection_dim": 32}
UNET = {"block_out_channels": (32, 32), "down_block_types": ("CrossAttnDownBlock2D",) * 2, "cross_attention_dim": 32}
MODELS = {
    "AutoencoderKL": {},
    "ControlNetModel": UNET,
    "FluxControlNetModel": FLUX,
    "FluxTransformer2DModel": FLUX | {"axes_dims_rope": (4, 6, 6)},
    "PixArtTransformer2DModel": HEADS | {"cross_attention_dim": 32},
    "QwenImageTransformer2DModel": HEADS | {"joint_attention_dim": 32},
    "SD3Transformer2DModel": HEADS | {"joint_attention_dim": 32, "caption_projection_dim": 32},
    "UNet2DConditionModel": UNET | {"up_block_types": ("UpBlock2D",) * 2},
    "ZImageTransformer2DModel": {"dim": 128, "n_layers": 1, "n_heads": 1, "n_kv_heads": 1},
}


def check(kind, config, scratch):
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


def main():
    for name, config in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            check(getattr(diffusers, name), config, Path(scratch))
            print(f"{name}: loads", flush=True)


if __name__ == "__main__":
    sys.exit(main())
