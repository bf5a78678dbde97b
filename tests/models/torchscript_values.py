"""Reads the TorchScript model of the silero-vad package, and compares every tensor with what torch rebuilds.

torch has dropped torch.jit.load, so Python's own unpickler drives torch's rebuilding functions here.
"""

import io
import pickle
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import torch
from built import CLI
from safetensors.torch import load_file


class Module:
    pass


class Unpickler(pickle.Unpickler):
    def __init__(self, archive):
        self.archive = archive
        self.root = archive.namelist()[0].split("/")[0]
        super().__init__(io.BytesIO(archive.read(f"{self.root}/data.pkl")))

    def find_class(self, module, name):
        if module.startswith("__torch__"):
            return Module
        if module == "torch.jit._pickle":
            return lambda value, *_: value
        if (module, name) == ("torch", "FloatStorage"):
            return torch.float32
        return torch._weights_only_unpickler._get_allowed_globals()[f"{module}.{name}"]

    def persistent_load(self, saved):
        _, dtype, key, _, _ = saved
        data = torch.tensor(list(self.archive.read(f"{self.root}/data/{key}")), dtype=torch.uint8)
        return torch.storage.TypedStorage(wrap_storage=data.untyped_storage(), dtype=dtype, _internal=True)


def tensors_of(module, prefix=""):
    for name, value in vars(module).items():
        if isinstance(value, Module):
            yield from tensors_of(value, f"{prefix}{name}.")
        elif isinstance(value, torch.Tensor):
            yield prefix + name, value


def main():
    with tempfile.TemporaryDirectory() as scratch:
        download = ["-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch, "silero-vad==6.3"]
        subprocess.run([sys.executable, *download], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            model = wheel.extract("silero_vad/data/silero_vad.jit", scratch)
        subprocess.run([CLI, "convert", model, "-o", f"{scratch}/out.safetensors"], check=True)
        ours = load_file(f"{scratch}/out.safetensors")
        with zipfile.ZipFile(model) as archive:
            theirs = dict(tensors_of(Unpickler(archive).load()))
        wrong = [name for name, tensor in theirs.items() if name not in ours or not torch.equal(ours[name], tensor)]
    print(f"{len(theirs) - len(wrong)} of {len(theirs)} tensors are equal", *wrong, sep="\n")
    return 1 if wrong or not theirs else 0


if __name__ == "__main__":
    sys.exit(main())
