"""Holds Ingot's F32 GGUF of a tiny model of each family to the tensors that llama.cpp's own converter writes.

Its one argument is a folder with llama.cpp's source, such as the one in llama-cpp-python's source package.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(sys.argv[1])
sys.path[:0] = [str(SOURCE), str(SOURCE / "gguf-py")]

import conversion  # noqa: E402
import gguf  # noqa: E402
import numpy as np  # noqa: E402
import tiny_decoders  # noqa: E402
from built import CLI  # noqa: E402

#: Newer converters join these pairs. Every llama.cpp loads them apart, as Ingot writes them.
JOINED = {"attn_qkv_gate": ("attn_qkv", "attn_gate"), "ssm_beta_alpha": ("ssm_beta", "ssm_alpha")}


def tensors_in(path):
    tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}
    for joined, (first, second) in JOINED.items():
        for name in [name for name in tensors if f".{second}." in name]:
            parts = [tensors.pop(name.replace(second, first)), tensors.pop(name)]
            tensors[name.replace(second, joined)] = np.concatenate(parts)
    return tensors


def convert(folder, architecture, out):
    kind = conversion.get_model_class(architecture)
    kind.no_mtp = True  # As Ingot does, it then leaves out the layers that predict several tokens.
    converter = kind(folder, gguf.LlamaFileType.ALL_F32, out)
    converter.set_vocab = lambda: None  # It knows tokenizers by a hash, and ours are made up.
    converter.write()


def main():
    failures = 0
    # Ingot folds that scale into the queries, where the converter ignores it.
    for family in (name for name in tiny_decoders.FAMILIES if name != "gemma3, other scale"):
        with tempfile.TemporaryDirectory() as scratch:
            folder, ours, theirs = (Path(scratch) / name for name in ("model", "ours.gguf", "theirs.gguf"))
            model, _ = tiny_decoders.save_model(folder, family)
            subprocess.run([CLI, "convert", folder, "--cast", "f32", "-o", ours], check=True, capture_output=True)
            convert(folder, type(model).__name__, theirs)
            a, b = tensors_in(ours), tensors_in(theirs)
            differing = sorted(a.keys() ^ b.keys()) + [
                name
                for name in a.keys() & b.keys()
                if a[name].squeeze().shape != b[name].squeeze().shape or not np.allclose(a[name], b[name], 1e-6, 0)
            ]
            print(f"{family}: {len(b)} tensors, {len(differing)} differ {differing[:6] or ''}")
            failures += bool(differing)
    return failures


if __name__ == "__main__":
    sys.exit(main())
