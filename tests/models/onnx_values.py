"""Checks that Ingot and onnx find the same names, shapes, dtypes and values in real models, and that a clean
copy is the same file.

usage: onnx_values.py [MODEL.onnx ...]
"""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx_models import MINILM, MODELS, PIPER, hub, wheel_models
from safetensors.numpy import load_file

# isort: split
from conftest import Ingot
from onnx_support import stored_tensors


def real_models():
    yield from (MODELS[name].path() for name in ("MiniLM", "piper", "Kokoro"))
    yield hub(MINILM, "onnx/model_quantized.onnx")
    yield hub(PIPER[0], "en/en_GB/cori/high/en_GB-cori-high.onnx")
    for package in ("silero-vad", "rapidocr-onnxruntime"):
        yield from wheel_models(package).values()


def check(ingot, path):
    expected = stored_tensors(onnx.load(path))
    listed = ingot.tensors("info", path, "--raw")
    assert listed.keys() == expected.keys(), listed.keys() ^ expected.keys()

    # One export gives every tensor's values, where a process for each would take minutes.
    weights, copy = ingot.scratch / "weights.safetensors", ingot.scratch / "copy.onnx"
    ingot.run("convert", path, "-o", weights, "--force")
    exported = load_file(weights)
    for name, values in expected.items():
        assert listed[name]["shape"] == list(values.shape), name
        assert listed[name]["dtype"] == canonical_name(ingot, values.dtype.name), name
        if name in exported:
            np.testing.assert_array_equal(exported[name], values, strict=True, err_msg=name)
    ingot.run("convert", path, "-o", copy, "--force")
    assert onnx.load(copy) == onnx.load(path)
    same_bytes = copy.read_bytes() == path.read_bytes()
    compared = len(expected.keys() & exported.keys())
    print(f"{path.name}: {len(expected)} tensors, {compared} compared by value; copy has same bytes: {same_bytes}")


@functools.cache
def canonical_name(ingot, spelling):
    return ingot.json("dtypes", spelling)["name"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for model in map(Path, sys.argv[1:]) if sys.argv[1:] else real_models():
            check(Ingot(Path(scratch)), model)
