"""The block encoders' errors, beside those of llama-quantize."""

import gguf
import llama_cpp
import numpy as np
import pytest
import tiny_decoders
import torch

pytestmark = llama_cpp.needed

TYPES = ["q8_0", "q6_k", "q5_k", "q5_1", "q5_0", "q4_k", "q4_1", "q4_0", "iq4_nl", "iq4_xs", "q3_k", "q2_k"]
WIDTH = 256
#: The columns whose inputs are ten times the others'.
GREAT = np.arange(WIDTH) % 32 == 5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model whose up_proj has small weights for its great inputs, as a trained one does."""
    folder = tmp_path_factory.mktemp("model")
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "head_dim": 64}
    model, _ = tiny_decoders.save_model(folder, "mistral", **sizes)
    with torch.no_grad():
        model.model.layers[0].mlp.up_proj.weight[:, torch.from_numpy(GREAT)] /= 4
    model.save_pretrained(folder)
    return folder


def weights_in(path):
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    chosen = [tensors[f"blk.0.ffn_{name}.weight"] for name in ("gate", "up")]
    return np.stack([gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in chosen])


def test_every_type_fits_better_than_llama_quantize(ingot, tmp_path, folder):
    full, ours, theirs = tmp_path / "full.gguf", tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    ingot.run("convert", folder, "-o", full)
    source = weights_in(full)
    importance = np.stack([np.ones(WIDTH), np.where(GREAT, 100, 1)])[:, None]
    for name in TYPES:
        ingot.run("convert", folder, "--quantize", f"{name}:pure", "-o", ours, "--force")
        llama_cpp.run("llama-quantize", "--pure", full, theirs, name, 1)
        errors = [((weights_in(path) - source) ** 2 * importance).sum((1, 2)) for path in (ours, theirs)]
        even, uneven = errors[0] / errors[1]
        assert even < 1, name
        assert uneven < 0.85, name
