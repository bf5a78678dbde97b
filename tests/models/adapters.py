"""Merges adapters into real models from the hub, and compares their logits with those of peft's unmerged model."""

import subprocess
import sys
import tempfile
from pathlib import Path

import peft
import torch
import transformers
from built import CLI
from huggingface_hub import snapshot_download

TEXT = "The quick brown fox jumps over the lazy dog, and then it"
CAUSAL, CLASSIFIER = transformers.AutoModelForCausalLM, transformers.AutoModelForSequenceClassification
CASES = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", CAUSAL, {"target_modules": "all-linear", "use_dora": True}),
    ("distilbert/distilgpt2", CAUSAL, {"target_modules": ["c_attn", "c_proj", "wte"], "use_rslora": True}),
    ("google-bert/bert-base-uncased", CLASSIFIER, {"task_type": "SEQ_CLS", "bias": "all"}),
]


def check(repository, kind, settings, scratch):
    hub = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")
    # In f32, so that what differs is the merge and not the rounding of its result.
    subprocess.run([CLI, "convert", hub, "--cast", "f32", "-o", scratch / "base"], check=True, capture_output=True)
    tokens = transformers.AutoTokenizer.from_pretrained(hub)(TEXT, return_tensors="pt")
    base = kind.from_pretrained(scratch / "base").eval()
    before = base(**tokens).logits
    adapted = peft.get_peft_model(base, peft.LoraConfig(r=16, lora_alpha=32, **settings)).eval()
    for parameter in adapted.parameters():
        parameter += torch.randn_like(parameter) * 0.01 * parameter.requires_grad
    adapted.save_pretrained(scratch / "adapter")
    subprocess.run(
        [CLI, "convert", scratch / "base", "--merge", scratch / "adapter", "-o", scratch / "out"], check=True
    )
    theirs, ours = adapted(**tokens).logits, kind.from_pretrained(scratch / "out").eval()(**tokens).logits
    effect, error = (theirs - before).abs().max(), (ours - theirs).abs().max()
    print(f"{repository}: the adapter moves a logit by up to {effect:.2g}; the merged model is within {error:.1g}")
    return error < effect / 1000


@torch.no_grad()
def main():
    torch.manual_seed(0)
    results = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(check(*case, Path(scratch)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
