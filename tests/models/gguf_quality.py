"""Compares each GGUF mix with llama-quantize's file of that name, by llama-perplexity's KL divergence.

It uses the llama.cpp that `./dev test` installs. Exits 1 if one of ours is worse.
"""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import llama_cpp
from built import CLI
from huggingface_hub import snapshot_download

MIXES = [
    *("q2_k", "q3_k_s", "q3_k_m", "q3_k_l", "iq4_xs", "iq4_nl", "q4_0", "q4_1", "q4_k_s", "q4_k_m"),
    *("q5_0", "q5_1", "q5_k_s", "q5_k_m", "q6_k", "q8_0"),
]
CALIBRATION_CHUNKS = 8
COLUMNS = """| mix | importance matrix | MB | llama.cpp | Ingot | ratio |
|---|---|--:|--:|--:|--:|"""


def convert(*arguments):
    done = subprocess.run([CLI, "convert", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def find_model(name):
    if Path(name).is_dir():
        return Path(name)
    return snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model", "model*.safetensors"])


def scored_text():
    """The start of each topic in Python's manual."""
    return "\n".join(topics[key][:1500] for key in sorted(topics))


def calibration_text():
    """Licenses and source code, which have nothing in common with the scored text."""
    licenses = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "Apache-2.0", "GFDL-1.3", "MPL-2.0")]
    library = Path(sysconfig.get_path("stdlib"))
    modules = [library / f"{name}.py" for name in ("argparse", "heapq", "textwrap", "difflib")]
    return "\n".join(path.read_text()[1000:3500] for pair in zip(licenses, modules, strict=True) for path in pair)


class Comparison:
    def __init__(self, source, folder):
        self.source = source
        self.out = folder / "quantized.gguf"
        self.wide = folder / "f16.gguf"
        self.text = folder / "text.txt"
        self.matrix = folder / "imatrix.gguf"
        convert(source, "-o", self.wide, "--cast", "f16")

    def save_logits(self, text, chunks):
        logits = self.text.with_name(f"{hash(text)}.logits")
        self.text.write_text(text)
        llama_cpp.save_logits(self.wide, self.text, logits, chunks)
        return logits

    def importance_flags(self):
        if not self.matrix.exists():
            self.text.write_text(calibration_text())
            flags = ["--chunks", CALIBRATION_CHUNKS, "--no-ppl"]
            llama_cpp.run("llama-imatrix", "-m", self.wide, "-f", self.text, "-o", self.matrix, *flags)
        return ["--imatrix", self.matrix]

    def score(self, logits):
        """The size and the divergence of the file that was just made."""
        return self.out.stat().st_size, llama_cpp.divergence(self.out, logits)

    def compare(self, mix, with_matrix, logits):
        """Prints a row, and returns whether ours is as close to the model, in as many bytes."""
        flags = self.importance_flags() if with_matrix else []
        llama_cpp.run("llama-quantize", *flags, self.wide, self.out, mix)
        their_size, theirs = self.score(logits)
        convert(self.source, "-o", self.out, "--force", "--quantize", mix, *flags)
        size, ours = self.score(logits)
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
    parser.add_argument("--chunks", type=int, default=3, help="of 512 tokens, of which the second half is scored")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(find_model(options.model), Path(folder))
        logits = comparison.save_logits(scored_text(), options.chunks)
        print(COLUMNS, flush=True)
        met = [comparison.compare(mix, matrix == "yes", logits) for mix in options.mixes for matrix in options.imatrix]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
