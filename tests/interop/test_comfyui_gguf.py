"""GGUF for ComfyUI-GGUF, judged by the gguf package and by running it in diffusers."""

import diffusers
import gguf
import ml_dtypes
import numpy as np
import pytest
import torch
from diffusers.models.model_loading_utils import load_gguf_checkpoint
from handmade import normal, read, write
from safetensors.torch import save_file
from tiny_image_models import DENOISERS, denoiser

BF16 = ml_dtypes.bfloat16
WAN = {
    "blocks.0.self_attn.q.weight": (64, 256),
    "blocks.0.self_attn.v.weight": (64, 256),
    "blocks.9.self_attn.v.weight": (64, 256),
    "blocks.0.ffn.2.weight": (64, 256),
    "blocks.0.attn.qkv.weight": (64, 256),
    "blocks.0.odd.weight": (64, 96),
    "blocks.0.small.weight": (4, 256),
    "blocks.0.modulation": (1, 6, 256),
    "blocks.0.self_attn.norm_q.weight": (256,),
    "patch_embedding.weight": (256, 4, 1, 2, 2),
    "text_embedding.0.weight": (64, 256),
    "head.head.weight": (64, 256),
}


def file_of(path, shapes, dtype=BF16, start="", metadata=None):
    return write(path, {start + name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}, metadata)


class Loaded:
    """A GGUF as ComfyUI-GGUF sees it."""

    def __init__(self, path):
        reader = gguf.GGUFReader(path)
        self.fields = {key: field.contents() for key, field in reader.fields.items()}
        self.types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
        self.values = {
            tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type).reshape(
                self.fields.get(f"comfy.gguf.orig_shape.{tensor.name}", tensor.shape[::-1].tolist())
            )
            for tensor in reader.tensors
        }


def convert(ingot, source, *flags):
    ingot.run("convert", source, *flags, "-o", out := ingot.scratch / "out.gguf", "--force")
    return Loaded(out)


@pytest.mark.parametrize(
    ("mix", "types"),
    [
        ("Q8_0", "Q8_0 Q8_0 Q8_0 Q8_0 Q8_0 Q8_0"),
        ("Q5_K_M", "Q5_K Q6_K Q6_K Q6_K Q6_K Q5_1"),
        ("Q4_K_M", "Q4_K Q6_K Q6_K Q6_K Q5_K Q5_0"),
        ("Q4_K_S", "Q4_K Q5_K Q4_K Q5_K Q4_K Q5_0"),
        ("Q4_0", "Q4_0 Q4_0 Q4_0 Q4_1 Q4_0 Q4_0"),
        ("Q3_K_M", "Q3_K Q5_K Q4_K Q4_K Q4_K Q4_0"),
        ("Q2_K", "Q2_K Q3_K Q3_K Q2_K Q2_K Q4_0"),
    ],
)
def test_the_mixes_and_what_stays_plain(ingot, tmp_path, mix, types):
    source = file_of(tmp_path / "in.safetensors", WAN, start="model.diffusion_model.", metadata={"config": "{}"})
    loaded = convert(ingot, source, "--quantize", mix)
    assert (loaded.fields["general.architecture"], loaded.fields["config"]) == ("wan", "{}")
    assert loaded.fields["general.file_type"] == gguf.LlamaFileType[f"MOSTLY_{mix}"]
    assert [loaded.types[name] for name in WAN] == [*types.split(), "F32", "F32", "F32", "F32", "BF16", "BF16"]
    for name, shape in WAN.items():
        assert loaded.values[name].shape == shape
        assert np.array_equal(loaded.values[name], ingot.values(ingot.scratch / "out.gguf", name))
        assert "Q" in loaded.types[name] or np.array_equal(loaded.values[name], normal(*shape, dtype=BF16))


def test_a_gguf_is_copied_requantized_and_made_a_file_for_comfyui_itself(ingot, tmp_path):
    convert(ingot, file_of(tmp_path / "in.safetensors", WAN, ml_dtypes.float8_e4m3fn), "--quantize", "q8_0")
    source = (ingot.scratch / "out.gguf").rename(tmp_path / "q8.gguf")
    convert(ingot, source)
    assert (ingot.scratch / "out.gguf").read_bytes() == source.read_bytes()
    assert convert(ingot, source, "--quantize", "q4_k_m").types["blocks.0.ffn.2.weight"] == "Q6_K"
    assert "one file" in ingot.refusal("convert", source, "--shard-size", "20KB", "-o", tmp_path / "parts.gguf")
    ingot.run("convert", source, "--quantize", "int8", "-o", out := tmp_path / "out.safetensors")
    assert "blocks.0.ffn.2.comfy_quant" in read(out)
    assert read(out)["patch_embedding.weight"].shape == WAN["patch_embedding.weight"]


def test_stable_diffusions_convolutions_are_flattened_and_sdxls_only_when_named(ingot, tmp_path):
    name, shape = "input_blocks.1.0.in_layers.2.weight", (32, 32, 3, 3)
    shapes = {name: shape, "input_blocks.0.0.weight": (64, 4, 3, 3), "input_blocks.1.1.proj_in.weight": (64, 64)}
    loaded = convert(ingot, file_of(tmp_path / "sd1.safetensors", shapes, np.float16), "--quantize", "q6_k")
    assert [loaded.types[each] for each in shapes] == ["Q6_K", "F16", "Q8_0"]
    assert np.abs(loaded.values[name] - normal(*shape)).max() < 0.003
    sdxl = file_of(tmp_path / "sdxl.safetensors", shapes | {"label_emb.0.0.weight": (64, 64)}, np.float16)
    assert convert(ingot, sdxl, "--quantize", "q6_k").types[name] == "F16"
    assert convert(ingot, sdxl, "--quantize", "q6_k", "--only", "input_blocks.*").types[name] == "Q6_K"


@pytest.mark.parametrize(
    ("architecture", "names"),
    [
        (
            "t5encoder",
            {
                "shared.weight": ("token_embd.weight", "Q6_K"),
                "encoder.block.0.layer.0.SelfAttention.o.weight": ("enc.blk.0.attn_o.weight", "Q4_K"),
                "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight": (
                    "enc.blk.0.attn_rel_b.weight",
                    "F32",
                ),
                "encoder.block.0.layer.1.DenseReluDense.wi_0.weight": ("enc.blk.0.ffn_gate.weight", "Q4_K"),
            },
        ),
        (
            "qwen2vl",
            {
                "model.layers.0.self_attn.k_proj.bias": ("blk.0.attn_k.bias", "F32"),
                "model.layers.0.mlp.up_proj.weight": ("blk.0.ffn_up.weight", "Q4_K"),
                "model.layers.0.mlp.down_proj.weight": ("blk.0.ffn_down.weight", "Q6_K"),
                "visual.blocks.0.attn.qkv.weight": ("visual.blocks.0.attn.qkv.weight", "BF16"),
            },
        ),
    ],
)
def test_a_text_encoder_gets_llama_cpps_names_and_its_own_back(ingot, tmp_path, architecture, names):
    source = file_of(tmp_path / "in.safetensors", dict.fromkeys(names, (32, 256)))
    loaded = convert(ingot, source, "--quantize", "q4_k_m", "--for", "comfyui")
    assert loaded.fields["general.architecture"] == architecture
    assert loaded.types == dict(names.values())
    ingot.run("convert", ingot.scratch / "out.gguf", "--for", "comfyui", "-o", back := tmp_path / "back.safetensors")
    assert read(back).keys() == names.keys()


def test_a_lora_is_merged_and_the_model_fused_and_quantized_in_one_export(ingot, tmp_path):
    model = denoiser("Flux")
    model.save_pretrained(tmp_path / "in")
    down, up = torch.randn(4, 256) * 0.1, torch.randn(4 * 256 + 3 * 256, 4) * 0.1
    lora = {"lora_down.weight": down, "lora_up.weight": up}
    save_file({f"lora_unet_single_blocks_0_linear1.{k}": v for k, v in lora.items()}, tmp_path / "lora.safetensors")
    loaded = convert(ingot, tmp_path / "in", "--merge", tmp_path / "lora.safetensors", "--quantize", "Q4_K_M")
    block = model.single_transformer_blocks[0]
    base = torch.cat([layer.weight for layer in (block.attn.to_q, block.attn.to_k, block.attn.to_v, block.proj_mlp)])
    merged = base + up @ down
    error = (torch.from_numpy(loaded.values["single_blocks.0.linear1.weight"]) - merged).norm()
    assert error < 0.08 * merged.norm() < 0.4 * (merged - base).norm()


@pytest.mark.parametrize(
    ("title", "mix", "most"), [("SDXL", "q8_0", 0.03), ("SDXL", "q4_k_m", 0.2), ("Wan", "q4_k_m", 0.08)]
)
def test_diffusers_runs_it(ingot, tmp_path, title, mix, most):
    model = denoiser(title, **{"text_dim": 256} if title == "Wan" else {})
    model.save_pretrained(tmp_path / "in")
    inputs = [torch.randn(1, 16, 2, 8, 8), torch.tensor([500]), torch.randn(1, 6, 256)]
    more = {}
    if title == "SDXL":
        inputs[0] = torch.randn(1, 4, 8, 8)
        more = {"added_cond_kwargs": {"text_embeds": torch.randn(1, 32), "time_ids": torch.randn(1, 6)}}
    assert convert(ingot, tmp_path / "in", "--quantize", mix).fields["general.architecture"] == DENOISERS[title][2]
    # diffusers looks for a UNet only under the start that ComfyUI-GGUF's files go without.
    tensors = load_gguf_checkpoint(str(ingot.scratch / "out.gguf"))
    loaded = type(model).from_single_file(
        {f"model.diffusion_model.{name}": tensor for name, tensor in tensors.items()},
        config=str(tmp_path / "in"),
        quantization_config=diffusers.GGUFQuantizationConfig(compute_dtype=torch.float32),
    )
    with torch.no_grad():
        expected, output = model(*inputs, **more).sample, loaded(*inputs, **more).sample
    assert 0 < (output - expected).norm() < most * expected.norm()
