"""Measures what each scheme and fit does to two real models' outputs, beside compressed-tensors' own rounding."""

import argparse
import math
import subprocess
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import torch
import transformers
from built import CLI
from compressed_tensors.quantization import QuantizationArgs, fake_quantize
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "bert": "google-bert/bert-base-uncased"}
FP4 = {"num_bits": 4, "type": "float"}
SCHEMES = {
    "int8": {"num_bits": 8, "strategy": "channel"},
    "fp8": {"num_bits": 8, "type": "float", "strategy": "channel"},
    "fp8:tensor": {"num_bits": 8, "type": "float", "strategy": "tensor"},
    "fp8:block128": {"num_bits": 8, "type": "float", "strategy": "block", "block_structure": [128, 128]},
    "int4:g32": {"num_bits": 4, "group_size": 32},
    "int4:g64": {"num_bits": 4, "group_size": 64},
    "int4:g128": {"num_bits": 4, "group_size": 128},
    "int4:g32:asym": {"num_bits": 4, "group_size": 32, "symmetric": False},
    "int4:g128:asym": {"num_bits": 4, "group_size": 128, "symmetric": False},
    "nvfp4": FP4 | {"group_size": 16, "strategy": "tensor_group", "scale_dtype": torch.float8_e4m3fn},
    "mxfp4": FP4 | {"group_size": 32, "scale_dtype": torch.uint8},
}


class Subject:
    """A model in f32, with passages of Python's own documentation to predict."""

    def __init__(self, repository):
        self.folder = Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
        self.stored = load_file(self.folder / "model.safetensors")
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder)
        text = " ".join(" ".join(topics[key].split()) for key in sorted(topics))
        tokens = torch.tensor(tokenizer(text[:250_000], add_special_tokens=False).input_ids)
        if tokenizer.mask_token_id is None:
            self.model = transformers.AutoModelForCausalLM.from_pretrained(self.folder, dtype=torch.float32)
            passages = tokens.unfold(0, 257, 6000)[:8]
            self.inputs, self.answers = passages[:, :-1], passages[:, 1:].flatten()
            self.asked = torch.ones_like(self.inputs, dtype=torch.bool)
        else:
            self.model = transformers.AutoModelForMaskedLM.from_pretrained(self.folder)
            self.inputs = tokens.unfold(0, 128, 2000)[:24].clone()
            self.inputs[:, 0], self.inputs[:, -1] = tokenizer.cls_token_id, tokenizer.sep_token_id
            self.asked = (torch.arange(128) % 6 == 3).expand_as(self.inputs)
            self.answers = self.inputs[self.asked]
            self.inputs[self.asked] = tokenizer.mask_token_id
        self.expected = self.predict({})

    def predict(self, weights):
        logits = torch.func.functional_call(
            self.model, {name: w.float() for name, w in weights.items()}, self.inputs
        ).logits
        return logits[self.asked].log_softmax(-1)

    def score(self, weights):
        """KL divergence from the original, and perplexity."""
        found = self.predict(weights)
        divergence = (self.expected.exp() * (self.expected - found)).sum(-1).mean()
        return f"{divergence:.3g} / {math.exp(torch.nn.functional.nll_loss(found, self.answers)):.1f}"

    def noise(self, weights):
        return sum(float((weight - self.stored[name]).square().sum()) for name, weight in weights.items())

    def converted(self, *flags):
        """The weights that Ingot changes, as it decodes them, and the export's size; None if it refuses."""
        with tempfile.TemporaryDirectory() as scratch:
            out, plain = Path(scratch) / "out", Path(scratch) / "plain"
            if subprocess.run(
                [CLI, "convert", self.folder, "-o", out, *flags], capture_output=True, check=False
            ).returncode:
                return None, 0
            subprocess.run([CLI, "convert", out, "-o", plain, "--cast", "f32"], capture_output=True, check=True)
            weights = load_file(plain / "model.safetensors")
            changed = {name: w.clone() for name, w in weights.items() if not torch.equal(w, self.stored[name].float())}
            return changed, (out / "model.safetensors").stat().st_size


def reference_rounding(weight, args):
    if args.strategy == "block":
        blocks = weight.unflatten(0, (-1, 128)).unflatten(2, (-1, 128)).transpose(1, 2).flatten(2)
    elif args.strategy == "tensor":
        blocks = weight.view(1, -1)
    else:
        blocks = weight.view(len(weight), -1, args.group_size or weight.shape[1])
    whole = generate_gparam(weight.min(), weight.max()) if args.strategy == "tensor_group" else None
    scale, zero = calculate_qparams(blocks.amin(-1), blocks.amax(-1), args, global_scale=whole)
    return fake_quantize(weight, scale, zero, args, global_scale=whole)


def compare_fits(subject, schemes):
    print("| scheme | compressed-tensors | min-max | search | search's squared error |\n|---|---|---|---|---|")
    for scheme in schemes:
        plain, searched = (subject.converted("--quantize", scheme, "--fit", fit)[0] for fit in ("minmax", "search"))
        if plain:
            args = QuantizationArgs(**SCHEMES[scheme])
            reference = {name: reference_rounding(subject.stored[name], args) for name in plain}
            scores = " | ".join(map(subject.score, (reference, plain, searched)))
            print(f"| `{scheme}` | {scores} | {subject.noise(searched) / subject.noise(plain):.2f} |", flush=True)


def compare_budget(subject):
    """Halfway between int4 and int8, against spending the same bytes on the first layers."""
    (narrow, least), (wide, most) = (subject.converted("--quantize", scheme) for scheme in ("int4:g64", "int8"))
    chosen, size = subject.converted("--budget", str((least + most) // 2))
    layer_of = {name: next(int(word) for word in name.split(".") if word.isdigit()) for name in wide}
    half = (max(layer_of.values()) + 1) // 2
    first = {name: (wide if layer < half else narrow)[name] for name, layer in layer_of.items()}
    print(f"budget {(least + most) // 2}, used {size}: {subject.score(chosen)}; first layers: {subject.score(first)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=list(MODELS), choices=MODELS)
    parser.add_argument("--schemes", nargs="*", default=list(SCHEMES), choices=SCHEMES)
    parser.add_argument("--no-budget", action="store_true")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name in options.models:
        subject = Subject(MODELS[name])
        print(f"\n{MODELS[name]}: KL divergence / perplexity; the original has {subject.score({})}\n")
        compare_fits(subject, options.schemes)
        if not options.no_budget:
            compare_budget(subject)


if __name__ == "__main__":
    main()
