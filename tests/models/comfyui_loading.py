"""Usage: with.sh comfyui comfyui_loading.py COMFYUI COMFYUI_GGUF [MODEL...]

Exports small random models in each form, loads them with the checkouts of ComfyUI and ComfyUI-GGUF in those two
folders, and runs them on the CPU. Prints how far each output lies from the plain export's, and fails if that is too
far, or if a loader misses a tensor or has one left over.

ComfyUI knows only the sizes of published models, so the sizes that it does not read from a file are given to it."""

import importlib.util
import io
import logging
import sys
import tempfile
from pathlib import Path
from unittest import mock

import diffusers
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file
from sweep import RefusalError, brief, export
from tiny_image_models import DENOISERS, denoiser, randomize, wan_vae

COMFYUI, EXTENSION, *CHOSEN = sys.argv[1:]
sys.path.insert(0, COMFYUI)
sys.argv[1:] = ["--cpu", "--fp32-unet", "--fp32-vae"]
importlib.import_module("comfy.options").enable_args_parsing()
importlib.import_module("comfy.sd")
comfy = sys.modules["comfy"]
spec = importlib.util.spec_from_file_location("extension", Path(EXTENSION, "__init__.py"))
sys.modules["extension"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["extension"])
nodes = sys.modules["extension.nodes"]

# The most that an output may differ, as a share of its size. Random weights pass on all of their error.
FORMS = {"fp8": 0.1, "int8": 0.04, "mxfp8": 0.1, "nvfp4": 0.3, "q8_0": 0.03, "q4_k_m": 0.3}
GGUF_FORMS = {form: most for form, most in FORMS.items() if form.startswith("q")}
ANY_TOKENS = torch.arange(3, 12)[None]
LUMINA = {"axes_dims": [32, 48, 48], "axes_lens": [300, 512, 512]}
SIZES = {
    "AuraFlow": {"dim": 256, "n_heads": 2, "global_conddim": 256},
    "Chroma": {"hidden_dim": 64, "out_dim": 256},
    "Cosmos": {"num_heads": 2},
    "HiDream": {"num_attention_heads": 2, "num_layers": 1, "num_single_layers": 1}
    | {"caption_channels": [256, 256], "llama_layers": [0, 1]},
    "LTX-Video": {"caption_channels": 256},
    "Lumina 2": LUMINA | {"n_heads": 2, "n_kv_heads": 1},
    "PixArt": {"hidden_size": 384, "num_heads": 3, "caption_channels": 256},
    "Qwen-Image": {"num_attention_heads": 2, "joint_attention_dim": 256},
    "Z-Image": LUMINA | {"n_heads": 12, "n_kv_heads": 12, "ffn_dim_multiplier": 8 / 3}
    | {"z_image_modulation": True, "pad_tokens_multiple": 32},
}  # fmt: skip
# By model: the shape of its latent, the width of its text, and the shapes of its other inputs.
INPUTS = {
    "AuraFlow": ((4, 8, 8), 2048, {}),
    "Chroma": ((16, 8, 8), 256, {"guidance": ()}),
    "Cosmos": ((16, 1, 8, 8), 1024, {}),
    "Flux": ((16, 8, 8), 256, {"y": (768,), "guidance": ()}),
    "Flux.2": ((128, 4, 4), 256, {"guidance": ()}),
    "HiDream": ((16, 8, 8), 256, {"y": (2048,), "encoder_hidden_states_llama3": (2, 6, 256)}),
    "HunyuanVideo": ((16, 2, 8, 8), 256, {"y": (768,), "guidance": ()}),
    "LTX-Video": ((128, 2, 4, 4), 256, {}),
    "Lumina 2": ((16, 8, 8), 256, {}),
    "PixArt": ((4, 64, 64), 256, {}),
    "Qwen-Image": ((16, 1, 8, 8), 256, {}),
    "SD3": ((16, 8, 8), 256, {"y": (2048,)}),
    "SDXL": ((4, 8, 8), 256, {"y": (80,)}),
    "Stable Diffusion": ((4, 8, 8), 256, {}),
    "Wan": ((16, 2, 8, 8), 4096, {}),
    "Z-Image": ((16, 8, 8), 256, {}),
}


class Complaints(logging.Handler):
    def emit(self, record):
        # diffusers' PixArt lacks a table that only training uses.
        text = record.getMessage().replace("missing: ['y_embedder.y_embedding']", "")
        assert not any(word in text.lower() for word in ("missing", "unexpected", "left over", "leftover")), text[:600]


class SmallSdxl(comfy.supported_models.SDXL):
    unet_config = {"model_channels": 64}  # noqa: RUF012


class SmallSd1(comfy.supported_models.SD15):
    unet_config = {"model_channels": 32}  # noqa: RUF012


def distance(output, expected):
    return ((output.float() - expected).norm() / expected.norm()).item()


def load_denoiser(path, title):
    detect = comfy.model_detection.detect_unet_config

    def with_sizes(*args, **more):
        return detect(*args, **more) | SIZES.get(title, {})

    with mock.patch.object(comfy.model_detection, "detect_unet_config", with_sizes):
        if path.suffix != ".gguf":
            return comfy.sd.load_diffusion_model(str(path))
        nodes.folder_paths.add_model_folder_path("diffusion_models", str(path.parent))
        return nodes.UnetLoaderGGUF().load_unet(path.name)[0]


def inputs_of(title):
    latent, width, others = INPUTS[title]
    torch.manual_seed(1)
    more = {name: torch.randn(1, *shape) for name, shape in others.items()}
    more |= {"num_tokens": 6} if title in ("Lumina 2", "Z-Image") else {}
    more |= {"attention_mask": None} if title == "LTX-Video" else {}
    return torch.randn(1, *latent), torch.tensor([0.5]), torch.randn(1, 6, width), more


def run_in_comfyui(path, title, load=load_denoiser):
    x, t, text, more = inputs_of(title)
    patcher = load(path, title)
    patcher.patch_model(torch.device("cpu"))
    return patcher.model.diffusion_model(x, t, context=text, transformer_options={}, **more)


def run_in_diffusers(model, title):
    """For the models whose inputs mean the same to both; else None."""
    x, t, text, more = inputs_of(title)
    if title == "Flux":
        places = torch.cartesian_prod(torch.zeros(1), torch.arange(4.0), torch.arange(4.0))
        tokens = torch.nn.functional.pixel_unshuffle(x, 2).flatten(2).mT
        out = model(tokens, text, more["y"], t, places, torch.zeros(6, 3), more["guidance"]).sample
        return torch.nn.functional.pixel_shuffle(out.mT.unflatten(2, (4, 4)), 2)
    if title == "SD3":
        return model(x, text, more["y"], t).sample
    if title == "SDXL":
        model.get_aug_embed = lambda **_: model.add_embedding(more["y"])
    return model(x, t, text).sample if title in ("SDXL", "Stable Diffusion", "Wan") else None


def compare_forms(source, scratch, run, expected, forms=FORMS):
    cells = []
    for form, most in forms.items():
        out = scratch / f"{form}.{'gguf' if form.startswith('q') else 'safetensors'}"
        export(source, out, "--quantize", form, "--for", "comfyui")
        error = distance(run(out), expected)
        assert 0 < error < most, f"{form}: {error}"
        cells.append(f"{form} {error:.1%}")
    return ", ".join(cells)


def check_denoiser(title, scratch):
    # ComfyUI's Z-Image is at least 1024 wide.
    model = denoiser(title, **{"dim": 1536, "n_heads": 12, "n_kv_heads": 12} if title == "Z-Image" else {})
    model.save_pretrained(scratch / "in")
    export(scratch / "in", plain := scratch / "plain.safetensors", "--for", "comfyui")
    expected, theirs = run_in_comfyui(plain, title), run_in_diffusers(model, title)
    assert theirs is None or distance(expected, theirs) < 1e-3, distance(expected, theirs)
    forms = {form: most for form, most in FORMS.items() if DENOISERS[title][2] or not form.startswith("q")}
    report = compare_forms(scratch / "in", scratch, lambda path: run_in_comfyui(path, title), expected, forms)
    return report if theirs is None else f"diffusers {distance(expected, theirs):.0e}, {report}"


def check_flux_in_diffusers(scratch):
    """diffusers' GGUF loader takes only Flux's true width."""
    model = denoiser("Flux", num_attention_heads=24)
    model.save_pretrained(scratch / "in")

    def run(path):
        config = diffusers.GGUFQuantizationConfig(compute_dtype=torch.float32)
        loaded = type(model).from_single_file(str(path), config=str(scratch / "in"), quantization_config=config)
        return run_in_diffusers(loaded, "Flux")

    return compare_forms(scratch / "in", scratch, run, run_in_diffusers(model, "Flux"), GGUF_FORMS)


def check_all_in_one(scratch):
    denoiser("Flux").save_pretrained(scratch / "in")
    export(scratch / "in", plain := scratch / "plain.safetensors", "--for", "comfyui")
    tensors = {f"model.diffusion_model.{name}": tensor for name, tensor in load_file(plain).items()}
    save_file(tensors, whole := scratch / "whole.safetensors")

    def load(path, _):
        return comfy.sd.load_checkpoint_guess_config(str(path), output_vae=False, output_clip=False)[0]

    forms = {form: most for form, most in FORMS.items() if form not in GGUF_FORMS}
    expected = run_in_comfyui(plain, "Flux")
    return compare_forms(whole, scratch, lambda path: run_in_comfyui(path, "Flux", load), expected, forms)


def check_large_inputs(scratch):
    """One layer, as on a card that multiplies in every format. A few of its inputs are far past fp8's 448."""
    denoiser("Flux").save_pretrained(scratch / "in")
    x = torch.randn(32, 256) * torch.where(torch.arange(256) % 50 == 0, 3000, 30)

    def run(path):
        patcher = load_denoiser(path, "Flux")
        patcher.patch_model(torch.device("cpu"))
        return patcher.model.diffusion_model.double_blocks[0].img_attn.qkv(x)

    export(scratch / "in", plain := scratch / "plain.safetensors", "--for", "comfyui")
    forms = {"fp8": 0.04, "int8": 0.02, "mxfp8": 0.04, "nvfp4": 0.1}
    abilities = {f"supports_{name}_compute": lambda _: True for name in ("fp8", "mxfp8", "nvfp4")}
    with mock.patch.multiple(comfy.model_management, **abilities):
        return compare_forms(scratch / "in", scratch, run, run(plain), forms)


def run_encoder(path, build, tokens):
    """Builds the encoder's own class with the layers that ComfyUI's CLIP loaders would give it."""
    if path.suffix == ".gguf":
        weights, layers = nodes.gguf_clip_loader(str(path)), nodes.GGMLOps
    else:
        weights, layers = comfy.utils.load_torch_file(str(path)), comfy.ops.mixed_precision_ops({}, torch.float32)
    weights.pop("spiece_model", None)
    encoder = build(layers)
    missing, unexpected = encoder.load_state_dict(weights, strict=False)
    assert not missing and set(unexpected) <= {"lm_head.weight", "encoder.embed_tokens.weight"}, (missing, unexpected)
    return encoder(tokens, attention_mask=None, dtype=torch.float32)[0]


def check_encoder(model, build, scratch, forms=FORMS, tokens=ANY_TOKENS):
    model.save_pretrained(scratch / "in")
    expected = model.base_model(tokens)[0] if hasattr(model, "lm_head") else model(tokens)[0]
    return compare_forms(scratch / "in", scratch, lambda path: run_encoder(path, build, tokens), expected, forms)


def check_t5(model, scratch, *more):
    settings = model.config.to_dict() | {"dense_act_fn": "gelu_pytorch_tanh"}
    t5 = importlib.import_module("comfy.text_encoders.t5")
    return check_encoder(model, lambda layers: t5.T5(settings, torch.float32, "cpu", layers), scratch, *more)


def check_real_t5(scratch):
    prompt = "A photograph of an old fisherman mending his nets on a wooden pier at dawn, with mist over the harbour."
    tokens = transformers.AutoTokenizer.from_pretrained("google/flan-t5-base")(prompt, return_tensors="pt").input_ids
    return check_t5(transformers.T5EncoderModel.from_pretrained("google/flan-t5-base"), scratch, GGUF_FORMS, tokens)


def check_umt5(scratch):
    """The tokenizer that ComfyUI-GGUF builds again must cut a text as the original does."""
    text = Path(__file__).read_text().splitlines()
    options = {"vocab_size": 500, "byte_fallback": True, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=(pieces := io.BytesIO()), minloglevel=2, **options
    )
    (scratch / "in").mkdir()
    (scratch / "in/spiece.model").write_bytes(pieces.getvalue())
    config = transformers.UMT5Config(vocab_size=512, d_model=256, d_ff=512, num_layers=2, num_heads=4)
    model = randomize(transformers.UMT5EncoderModel(config))
    with torch.no_grad():
        for block in model.encoder.block:
            block.layer[0].SelfAttention.q.weight /= 8  # T5 does not scale its attention.
    report = check_t5(model, scratch)
    loader = sys.modules["extension.loader"]
    # Its own way to read a number fails under NumPy 2.4, whatever the file.
    with mock.patch.object(loader, "get_field", lambda reader, key, _: reader.get_field(key).contents()):
        rebuilt = loader.gguf_tokenizer_loader(str(scratch / "q8_0.gguf"), (256384, 4096))
    stored = comfy.utils.load_torch_file(str(scratch / "int8.safetensors"))["spiece_model"]
    cuts = [
        sentencepiece.SentencePieceProcessor(model_proto=proto).encode("the loader runs  a model, naïvely")
        for proto in (pieces.getvalue(), rebuilt.numpy().tobytes(), stored.numpy().tobytes())
    ]
    assert cuts[0] == cuts[1] == cuts[2]
    return report


def check_qwen(kind, comfy_class, scratch):
    sizes = {"vocab_size": 512, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1}
    rope = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}, "tie_word_embeddings": True}
    model = randomize(transformers.AutoModelForCausalLM.from_config(kind(**sizes, **rope)))
    encoder = getattr(importlib.import_module("comfy.text_encoders.llama"), comfy_class)
    return check_encoder(model, lambda layers: encoder(sizes, torch.float32, "cpu", layers), scratch)


def compare_decoders(vae, model, latent):
    error = distance(vae.decode(latent).clamp(-1, 1), model.decode(latent).sample.clamp(-1, 1))
    assert error < 1e-3, error
    return f"diffusers {error:.0e}"


def check_vae(model, latent, scratch):
    model.save_pretrained(scratch / "in")
    export(scratch / "in", out := scratch / "vae.safetensors", "--for", "comfyui")
    vae = comfy.sd.VAE(sd=comfy.utils.load_torch_file(str(out)))
    return compare_decoders(vae.first_stage_model, model, latent)


def check_wan_22_vae(scratch):
    """ComfyUI's loader would build it at its true size, so its class is built here."""
    model = wan_vae(decoder_base_dim=8, is_residual=True, patch_size=2, in_channels=12, out_channels=12)
    model.save_pretrained(scratch / "in")
    export(scratch / "in", out := scratch / "vae.safetensors", "--for", "comfyui")
    vae = comfy.ldm.wan.vae2_2.WanVAE(dim=8, dec_dim=8, temperal_downsample=[False, True, True])
    vae.load_state_dict(comfy.utils.load_torch_file(str(out)))
    return compare_decoders(vae, model, torch.randn(1, 16, 1, 4, 4))


def check_refusal(scratch):
    """A loader that ignores scales gets none, and takes the cast that the refusal names."""
    sizes = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "projection_dim": 768}
    model = transformers.CLIPTextModelWithProjection(transformers.CLIPTextConfig(**sizes)).eval()
    model.save_pretrained(scratch / "in")
    try:
        export(scratch / "in", out := scratch / "clip.safetensors", "--quantize", "fp8", "--for", "comfyui")
    except RefusalError as refusal:
        assert "--cast fp8" in str(refusal)
    export(scratch / "in", out, "--cast", "fp8", "--for", "comfyui")
    clip = comfy.sd.load_clip([str(out)])
    tokens = clip.tokenize("a cat")
    expected = model(torch.tensor([[token for token, _ in tokens["l"][0]]])).last_hidden_state
    error = distance(clip.encode_from_tokens(tokens), expected)
    assert error < 0.3, error
    return f"cast to fp8 {error:.1%}"


CHECKS = {title: lambda scratch, title=title: check_denoiser(title, scratch) for title in DENOISERS} | {
    "Flux in diffusers": check_flux_in_diffusers,
    "all in one": check_all_in_one,
    "large inputs": check_large_inputs,
    "flan-t5-base": check_real_t5,
    "UMT5": check_umt5,
    "Qwen3": lambda scratch: check_qwen(transformers.Qwen3Config, "Qwen3_06B", scratch),
    "Qwen2.5": lambda scratch: check_qwen(transformers.Qwen2Config, "Qwen25_3B", scratch),
    "CLIP": check_refusal,
    "Wan's VAE": lambda scratch: check_vae(wan_vae(), torch.randn(1, 16, 1, 4, 4), scratch),
    "Wan 2.2's VAE": check_wan_22_vae,
    "SD's VAE": lambda scratch: check_vae(
        diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=(128, 256, 512, 512),
            layers_per_block=2,
        ).eval(),
        torch.randn(1, 4, 4, 4),
        scratch,
    ),
}


def main():
    comfy.supported_models.models += [SmallSdxl, SmallSd1]
    logging.getLogger().handlers = [Complaints()]
    logging.getLogger().setLevel(logging.INFO)
    failures = []
    for title in CHOSEN or CHECKS:
        with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
            try:
                print(f"{title}: {CHECKS[title](Path(scratch))}", flush=True)
            except Exception as error:
                print(f"{title}: FAILED, {brief(error)}", flush=True)
                failures.append(title)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
