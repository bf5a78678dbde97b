"""Small random denoisers as diffusers builds them, 256 wide so that every scheme's blocks fit."""

import diffusers
import torch

HEADS = {"num_attention_heads": 2, "attention_head_dim": 128}
FLUX = HEADS | {"num_layers": 1, "num_single_layers": 1, "joint_attention_dim": 256}
UNET = {"norm_num_groups": 32, "cross_attention_dim": 256, "sample_size": 8}
# By Ingot's title: the class, its config, and ComfyUI-GGUF's architecture.
DENOISERS = {
    "AuraFlow": (
        "AuraFlowTransformer2DModel",
        HEADS | {"num_mmdit_layers": 1, "num_single_dit_layers": 1, "caption_projection_dim": 256},
        "aura",
    ),
    "Chroma": ("ChromaTransformer2DModel", FLUX | {"approximator_hidden_dim": 64}, "flux"),
    "Cosmos": ("CosmosTransformer3DModel", HEADS | {"num_layers": 1, "extra_pos_embed_type": None}, "cosmos"),
    "Flux": ("FluxTransformer2DModel", FLUX | {"guidance_embeds": True}, "flux"),
    "Flux.2": ("Flux2Transformer2DModel", FLUX, "flux"),
    "HiDream": (
        "HiDreamImageTransformer2DModel",
        HEADS
        | {"num_layers": 1, "num_single_layers": 1, "patch_size": 2, "in_channels": 16, "llama_layers": [0, 1]}
        | {"caption_channels": [256, 256], "axes_dims_rope": (64, 32, 32)},
        "hidream",
    ),
    "HunyuanVideo": (
        "HunyuanVideoTransformer3DModel",
        HEADS | {"num_layers": 1, "num_single_layers": 1, "text_embed_dim": 256},
        "hyvid",
    ),
    "LTX-Video": (
        "LTXVideoTransformer3DModel",
        {"attention_head_dim": 8, "cross_attention_dim": 256, "num_layers": 2, "caption_channels": 256},
        "ltxv",
    ),
    "Lumina 2": (
        "Lumina2Transformer2DModel",
        {"hidden_size": 256, "num_layers": 1, "num_attention_heads": 2, "num_kv_heads": 1}
        | {"axes_dim_rope": (32, 48, 48), "cap_feat_dim": 256},
        "lumina2",
    ),
    "PixArt": (
        "PixArtTransformer2DModel",
        HEADS | {"num_attention_heads": 3, "num_layers": 1, "cross_attention_dim": 384, "caption_channels": 256},
        None,
    ),
    "Qwen-Image": ("QwenImageTransformer2DModel", HEADS | {"num_layers": 1, "joint_attention_dim": 256}, "qwen_image"),
    "SD3": (
        "SD3Transformer2DModel",
        {"num_layers": 4, "num_attention_heads": 4, "joint_attention_dim": 256, "caption_projection_dim": 256}
        | {"pos_embed_max_size": 16, "sample_size": 16, "qk_norm": "rms_norm", "dual_attention_layers": (0,)},
        "sd3",
    ),
    "SDXL": (
        "UNet2DConditionModel",
        UNET
        | {"block_out_channels": (64, 128, 256), "attention_head_dim": (1, 2, 4), "use_linear_projection": True}
        | {"down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D")}
        | {"up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D")}
        | {"addition_embed_type": "text_time", "addition_time_embed_dim": 8, "transformer_layers_per_block": (1, 1, 2)}
        | {"projection_class_embeddings_input_dim": 80},
        "sdxl",
    ),
    "Stable Diffusion": ("UNet2DConditionModel", UNET | {"block_out_channels": (32, 64, 128, 128)}, "sd1"),
    "Wan": ("WanTransformer3DModel", HEADS | {"num_layers": 2, "ffn_dim": 512}, "wan"),
    "Z-Image": (
        "ZImageTransformer2DModel",
        {"dim": 256, "n_layers": 2, "n_heads": 2, "n_kv_heads": 2, "cap_feat_dim": 256},
        "lumina2",
    ),
}


def randomize(model):
    """No two tensors are alike, so none can stand in for another: not even norms, which start as ones."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            if tensor.dim() > 1 and tensor.shape[0] > 1:
                tensor.normal_(std=tensor[0].numel() ** -0.5)
            else:
                tensor.normal_(mean=1 if name.endswith(("weight", "gamma")) else 0, std=0.1)
    return model.eval()


def denoiser(title, **changes):
    kind, config, _ = DENOISERS[title]
    return randomize(getattr(diffusers, kind)(**config | changes))


def wan_vae(**config):
    return randomize(diffusers.AutoencoderKLWan(base_dim=8, **config))
