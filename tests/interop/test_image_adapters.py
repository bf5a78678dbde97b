"""LoRAs for image models under kohya's and diffusers' names, judged by diffusers' own loaders and converters."""

import copy

import diffusers
import peft
import pytest
import torch
import transformers
from diffusers.loaders import single_file_utils
from safetensors.torch import load_file, save_file


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def unet():
    return diffusers.UNet2DConditionModel(
        block_out_channels=(8, 16),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=12,
        attention_head_dim=2,
        norm_num_groups=4,
    )


def pipeline():
    sizes = {"hidden_size": 12, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    encoder = transformers.CLIPTextModel(
        transformers.CLIPTextConfig(vocab_size=30, bos_token_id=0, eos_token_id=2, **sizes)
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    return diffusers.StableDiffusionPipeline(
        None, encoder.eval(), None, unet().eval(), scheduler, None, None, None, False
    )


def denoise(denoiser, encoder):
    noise = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        return denoiser(noise, 5, encoder(torch.tensor([[0, 7, 2]]))[0]).sample


def kohya(prefix, weights, rank=3, alpha=2.0):
    """An adapter for each of the named weights, and the change that it stands for."""
    tensors, changes = {}, {}
    for name, weight in weights.items():
        down = torch.randn(rank, *weight.shape[1:]) * 0.1
        up = torch.randn(len(weight), rank, *[1] * (weight.dim() - 2)) * 0.1
        key = prefix + name.removesuffix(".weight").replace(".", "_")
        tensors |= {f"{key}.lora_down.weight": down, f"{key}.lora_up.weight": up, f"{key}.alpha": torch.tensor(alpha)}
        changes[name] = (up.flatten(1) @ down.flatten(1)).view_as(weight) * alpha / rank
    return tensors, changes


def matrices(state, *within):
    return {name: w for name, w in state.items() if w.dim() > 1 and any(part in name for part in within or [""])}


def merged_pipeline(ingot, tmp_path, *merge):
    ingot.run("convert", tmp_path / "base", "--merge", *merge, "-o", tmp_path / "out")
    return denoise(
        diffusers.UNet2DConditionModel.from_pretrained(tmp_path / "out/unet"),
        transformers.CLIPTextModel.from_pretrained(tmp_path / "out/text_encoder"),
    )


def test_kohya_names_on_a_pipeline(ingot, tmp_path):
    pipe = pipeline()
    pipe.save_pretrained(tmp_path / "base")
    before = denoise(pipe.unet, pipe.text_encoder)
    encoder = {f"text_model.{k.removeprefix('text_model.')}": v for k, v in pipe.text_encoder.state_dict().items()}
    tensors = kohya("lora_unet_", matrices(pipe.unet.state_dict(), "attentions", "resnets"))[0]
    save_file(tensors | kohya("lora_te_", matrices(encoder, "self_attn", "mlp"))[0], tmp_path / "style.safetensors")
    pipe.load_lora_weights(tmp_path, weight_name="style.safetensors")
    pipe.fuse_lora(lora_scale=0.7)
    expected = denoise(pipe.unet, pipe.text_encoder)
    assert (expected - before).abs().max() > 0.01
    ours = merged_pipeline(ingot, tmp_path, tmp_path / "style.safetensors", "--strength", "0.7")
    torch.testing.assert_close(ours, expected, rtol=0, atol=2e-5)

    alone = ["convert", tmp_path / "base/unet", "-o", tmp_path / "unet", "--merge"]
    assert "lora_te_text_model" in ingot.refusal(*alone, tmp_path / "style.safetensors")
    ingot.run("convert", tmp_path / "style.safetensors", "--drop", "lora_te*", "-o", tmp_path / "part.safetensors")
    ingot.run(*alone, tmp_path / "part.safetensors")


@pytest.mark.parametrize("dora", [False, True])
def test_an_adapter_that_diffusers_saved(ingot, tmp_path, dora):
    pipe = pipeline()
    pipe.save_pretrained(tmp_path / "base")
    config = peft.LoraConfig(r=4, lora_alpha=10, target_modules=["to_q", "to_out.0", "conv1"], use_dora=dora)
    pipe.unet.add_adapter(config)
    with torch.no_grad():
        for parameter in pipe.unet.parameters():
            parameter += torch.randn_like(parameter) * 0.05 * parameter.requires_grad
    layers = peft.get_peft_model_state_dict(pipe.unet)
    pipe.save_lora_weights(tmp_path / "lora", layers, unet_lora_adapter_metadata=config.to_dict())
    ours = merged_pipeline(ingot, tmp_path, tmp_path / "lora")
    torch.testing.assert_close(ours, denoise(pipe.unet, pipe.text_encoder), rtol=0, atol=2e-5)


def assert_either_naming_merges_into_either(ingot, tmp_path, original, convert, prefix):
    """`convert` is diffusers' way from the original state dict to its own."""

    def converted(state):
        return {name: tensor.clone().contiguous() for name, tensor in convert(copy.deepcopy(state)).items()}

    def merged(state, tensors, start=""):
        save_file({start + name: tensor for name, tensor in state.items()}, tmp_path / "base.safetensors")
        save_file(tensors, tmp_path / "lora.safetensors")
        out = tmp_path / "out.safetensors"
        ingot.run(
            "convert", tmp_path / "base.safetensors", "--merge", tmp_path / "lora.safetensors", "-o", out, "--force"
        )
        return {name.removeprefix(start): tensor.clone() for name, tensor in load_file(out).items()}

    def plus(state, changes):
        return {name: tensor + changes.get(name, 0) for name, tensor in state.items()}

    theirs = converted(original)
    tensors, changes = kohya("lora_unet_", matrices(original))
    torch.testing.assert_close(merged(original, tensors, prefix), plus(original, changes))
    torch.testing.assert_close(merged(theirs, tensors), converted(plus(original, changes)))
    tensors, changes = kohya("lora_unet_", matrices(theirs))
    torch.testing.assert_close(converted(merged(original, tensors, prefix)), plus(theirs, changes))


def layers(shapes):
    return {
        f"{name}.{kind}": torch.randn(shape if kind == "weight" else shape[:1])
        for name, shape in shapes.items()
        for kind in ("weight", "bias")
    }


def test_the_two_namings_of_a_unet(ingot, tmp_path):
    def resnet(block):
        names = ["in_layers.2", "emb_layers.1", "out_layers.3", "skip_connection"]
        return {f"{block}.{name}": (4, 4, 3, 3) for name in names}

    def attention(block):
        return {f"{block}.{name}": (4, 6) for name in ("proj_in", "transformer_blocks.0.attn1.to_out.0")}

    convolutions = ["input_blocks.0.0", "input_blocks.3.0.op", "input_blocks.6.0.op", "out.2"]
    convolutions += ["output_blocks.2.1.conv", "output_blocks.5.2.conv"]
    shapes = dict.fromkeys(convolutions, (4, 4, 3, 3)) | {"time_embed.0": (4, 4), "time_embed.2": (4, 4), "out.0": (4,)}
    shapes |= resnet("middle_block.0") | attention("middle_block.1") | resnet("middle_block.2")
    for block in [f"input_blocks.{i}" for i in (1, 2, 4, 5, 7, 8)] + [f"output_blocks.{i}" for i in range(9)]:
        shapes |= resnet(f"{block}.0") | (
            {} if block in [f"output_blocks.{i}" for i in range(3)] else attention(f"{block}.1")
        )

    def convert(state):
        whole = {f"model.diffusion_model.{name}": tensor for name, tensor in state.items()}
        config = {"layers_per_block": 2, "class_embed_type": None, "addition_embed_type": None}
        return single_file_utils.convert_ldm_unet_checkpoint(whole, config)

    assert_either_naming_merges_into_either(ingot, tmp_path, layers(shapes), convert, "model.diffusion_model.")


def test_the_two_namings_of_flux(ingot, tmp_path):
    small = ["img_in", "txt_in", "final_layer.linear", "final_layer.adaLN_modulation.1"]
    small += [f"{name}_in.{end}_layer" for name in ("time", "vector", "guidance") for end in ("in", "out")]
    small += [
        f"double_blocks.0.{s}_{name}" for s in ("img", "txt") for name in ("attn.proj", "mlp.0", "mlp.2", "mod.lin")
    ]
    small += ["single_blocks.0.linear2", "single_blocks.0.modulation.lin"]
    shapes = dict.fromkeys(small, (6, 4)) | {f"double_blocks.0.{side}_attn.qkv": (12, 4) for side in ("img", "txt")}
    original = layers(shapes)
    norms = ["double_blocks.0.img_attn", "double_blocks.0.txt_attn", "single_blocks.0"]
    original |= {f"{block}.norm.{kind}_norm.scale": torch.randn(2) for block in norms for kind in ("query", "key")}
    original |= layers({"single_blocks.0.linear1": (28, 4)})

    def convert(state):
        # The converter knows only Flux's real width, so the rows that it splits are repeated up to that.
        times = 3072 // 4
        state = {name: each.repeat_interleave(times, 0) if "linear1" in name else each for name, each in state.items()}
        state = single_file_utils.convert_flux_transformer_checkpoint_to_diffusers(state)
        return {name: each[::times] if len(each) >= 3072 else each for name, each in state.items()}

    assert_either_naming_merges_into_either(ingot, tmp_path, original, convert, "")


def test_open_clip_differences_and_other_factorings(ingot, tmp_path):
    block = "conditioner.embedders.1.model.transformer.resblocks.3"
    base = {f"{block}.attn.in_proj_weight": torch.randn(12, 4)} | layers({"model.diffusion_model.out.0": (4,)})
    save_file(base, tmp_path / "base.safetensors")
    tensors, changes = kohya("lora_te2_", {"text_model.encoder.layers.3.self_attn.k_proj": torch.empty(4, 4)})
    tensors |= {"diffusion_model.out.0.diff": torch.ones(4), "diffusion_model.out.0.diff_b": -torch.ones(4)}
    save_file(tensors, tmp_path / "lora.safetensors")
    merge = ["convert", tmp_path / "base.safetensors", "--merge", tmp_path / "lora.safetensors"]
    ingot.run(*merge, "-o", tmp_path / "out.safetensors")
    base[f"{block}.attn.in_proj_weight"][4:8] += next(iter(changes.values()))
    base["model.diffusion_model.out.0.weight"] += 1
    base["model.diffusion_model.out.0.bias"] -= 1
    torch.testing.assert_close(load_file(tmp_path / "out.safetensors"), base)
    save_file({"lora_unet_out_2.hada_w1_a": torch.ones(2, 2)}, tmp_path / "lora.safetensors")
    assert "hada_w1_a" in ingot.refusal(*merge, "--dry-run")
