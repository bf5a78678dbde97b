"""Checks that real models have the names, shapes, dtypes and values that the safetensors library finds in them."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from built import CLI
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "facebook/dinov2-small",
    "facebook/detr-resnet-50",
    "facebook/wav2vec2-base-960h",
    "timm/resnet18.a1_in1k",
]


def ingot(*arguments):
    return subprocess.run([CLI, *arguments], capture_output=True, check=True).stdout


def check(repository, scratch):
    folder = Path(snapshot_download(repository, allow_patterns=["config.json", "model.safetensors"]))
    expected = load_file(folder / "model.safetensors")
    spellings = {row["name"]: row["spellings"] for row in json.loads(ingot("dtypes", "--json"))["dtypes"]}
    listed = json.loads(ingot("info", folder, "--json"))["tensors"]
    assert sorted(row["name"] for row in listed) == sorted(expected)
    for row in listed:
        tensor = expected[row["name"]]
        assert row["shape"] == list(tensor.shape), row
        assert str(tensor.dtype).removeprefix("torch.") in spellings[row["dtype"]], row
        ingot("extract", folder, row["name"], "-o", scratch / "values.npy", "--force")
        found = torch.from_numpy(np.load(scratch / "values.npy"))
        assert torch.equal(found, tensor.to(found.dtype)), row
    print(f"{repository}: {len(listed)} tensors agree", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for model in sys.argv[1:] or MODELS:
            check(model, Path(temporary))
