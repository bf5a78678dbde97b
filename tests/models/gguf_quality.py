"""Compares each GGUF mix with llama-quantize's file of that name, by llama-perplexity's KL divergence.

llama.cpp's programs must be on the PATH. Exits 1 if one of ours is worse.
"""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from built import CLI
from huggingface_hub import snapshot_download

MIXES = [
    *("q2_k", "q3_k_s", "q3_k_m", "q3_k_l", "iq4_xs", "iq4_nl", "q4_0", "q4_1", "q4_k_s", "q4_k_m"),
    *("q5_0", "q5_1", "q5_k_s", "q5_k_m", "q6_k", "q8_0"),
]
COLUMNS = """| mix | importance matrix | MB | llama.cpp | Ingot | ratio |
|---|---|--:|--:|--:|--:|"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout + done.stderr


def test_text():
    """The start of each topic in Python's manual."""
    return "\n".join(topics[key][:1500] for key in sorted(topics))


def calibration_text():
    """Licenses and source code, which have nothing in common with the test text."""
    licenses = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "Apache-2.0", "GFDL-1.3", "MPL-2.0")]
    library = Path(sysconfig.get_path("stdlib"))
    modules = [library / f"{name}.py" for name in ("argparse", "heapq", "textwrap", "difflib")]
    return "\n".join(path.read_text()[1000:3500] for pair in zip(licenses, modules, strict=True) for path in pair)


class Comparison:
    def __init__(self, source, folder, options):
        self.source = source
        self.threads = options.threads
        self.chunks = options.chunks
        self.calibration_chunks = options.calibration_chunks
        self.folder = folder
        self.out = folder / "quantized.gguf"
        self.wide = folder / "f16.gguf"
        self.logits = folder / "logits"
        self.matrix = folder / "imatrix.gguf"
        run(CLI, "convert", source, "-o", self.wide, "--cast", "f16")
        self.read("llama-perplexity", test_text(), self.chunks, "--kl-divergence-base", self.logits)

    def read(self, program, text, chunks, *flags):
        path = self.folder / "text.txt"
        path.write_text(text)
        run(program, "-m", self.wide, "-f", path, "--chunks", chunks, "-t", self.threads, *flags)

    def importance_flags(self):
        if not self.matrix.exists():
            self.read("llama-imatrix", calibration_text(), self.calibration_chunks, "-o", self.matrix, "--no-ppl")
        return ["--imatrix", self.matrix]

    def score(self, *command):
        """The size and the divergence of the file that the command makes."""
        run(*command)
        report = run(
            "llama-perplexity",
            "-m",
            self.out,
            "-t",
            self.threads,
            "--kl-divergence-base",
            self.logits,
            "--kl-divergence",
        )
        size = self.out.stat().st_size
        self.out.unlink()
        return size, float(re.search(r"Mean\s+KLD:\s+(\S+)", report)[1])

    def compare(self, mix, with_matrix):
        """Prints a row, and returns whether ours is as close to the model, in as many bytes."""
        flags = self.importance_flags() if with_matrix else []
        their_size, theirs = self.score("llama-quantize", *flags, self.wide, self.out, mix, self.threads)
        size, ours = self.score(CLI, "convert", self.source, "-o", self.out, "--quantize", mix, *flags)
        same_size = abs(size - their_size) < 0.001 * size
        sizes = f"{size / 1e6:.0f}" + ("" if same_size else f", not {their_size / 1e6:.0f}")
        ratio = f"{ours / theirs:.2f}" if ours <= theirs else f"**{ours / theirs:.2f}**"
        print(
            f"| {mix} | {'yes' if with_matrix else 'no'} | {sizes} | {theirs:.3g} | {ours:.3g} | {ratio} |", flush=True
        )
        return same_size and ours <= theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the hub")
    parser.add_argument("--mixes", nargs="*", default=MIXES, choices=MIXES)
    parser.add_argument("--imatrix", nargs="*", default=["no", "yes"], choices=["no", "yes"])
    parser.add_argument("--chunks", type=int, default=4, help="of 512 tokens, of which the second half is scored")
    parser.add_argument("--calibration-chunks", type=int, default=8)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    source = Path(options.model)
    if not source.is_dir():
        source = snapshot_download(options.model, allow_patterns=["*.json", "*.txt", "*.model", "model*.safetensors"])
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(source, Path(folder), options)
        print(COLUMNS, flush=True)
        met = [comparison.compare(mix, matrix == "yes") for mix in options.mixes for matrix in options.imatrix]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
