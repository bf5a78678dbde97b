"""Compares --fit tuned with llama.cpp's own files, by llama-perplexity's KL divergence on text that tuning never saw.

It uses the llama.cpp that `./dev test` installs. Exits 1 if an aim is missed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import mean

import llama_cpp
import outside_texts
from gguf_quality import MIXES, convert, find_model

#: Of llama.cpp's divergence.
AIM_FOR_Q4_0 = 0.45
AIM_FOR_BUDGET = 0.6
#: llama.cpp's importance matrix comes from the text that Ingot tunes by.
CALIBRATION = Path(__file__).parents[2] / "core/run/calibration.txt"


class Tuning:
    """Keeps each result in its folder, so that a run can be stopped and taken up again."""

    def __init__(self, source, folder, chunks, texts):
        self.source = source
        self.folder = folder
        self.out = folder / "quantized.gguf"
        self.wide = folder / "f16.gguf"
        self.logits = [folder / f"{name}.logits" for name in texts]
        if not self.wide.exists():
            convert(source, "-o", self.wide, "--cast", "f16")
        for logits, text in zip(self.logits, texts.values(), strict=True):
            if not logits.exists():
                logits.with_suffix(".txt").write_text(text)
                llama_cpp.save_logits(self.wide, logits.with_suffix(".txt"), self.out, chunks)
                self.out.rename(logits)

    def score(self, name, make):
        """The size of the file that make() leaves, and its divergence on each text."""
        result = self.folder / f"{name}.json"
        if not result.exists():
            make()
            divergences = [llama_cpp.divergence(self.out, logits) for logits in self.logits]
            result.write_text(json.dumps([self.out.stat().st_size, divergences]))
        return json.loads(result.read_text())

    def theirs(self, mix, with_matrix=True):
        matrix = self.folder / "imatrix.gguf"
        if with_matrix and not matrix.exists():
            llama_cpp.run("llama-imatrix", "-m", self.wide, "-f", CALIBRATION, "-o", matrix, "--no-ppl")
        flags = ["--imatrix", matrix] if with_matrix else []
        name = f"llama.cpp {mix}" + ("" if with_matrix else " plain")
        return self.score(name, lambda: llama_cpp.run("llama-quantize", *flags, self.wide, self.out, mix))

    def ours(self, *flags):
        name = " ".join(["Ingot", *flags])
        return self.score(name, lambda: convert(self.source, "-o", self.out, "--force", "--fit", "tuned", *flags))


def print_row(titles, ours, theirs, aim):
    """Returns whether the aim is met over all the texts, with a gain on each."""
    ratios = [a / b for a, b in zip(ours[1], theirs[1], strict=True)]
    overall = mean(ours[1]) / mean(theirs[1])
    cells = [f"{ours[0] / 1e6:.0f}", f"{mean(ours[1]):.3g}", f"{mean(theirs[1]):.3g}"]
    cells += [f"{ratio:.2f}" if ratio <= aim else f"**{ratio:.2f}**" for ratio in [overall, *ratios]]
    print("|", " | ".join([*titles, *cells]), "|", flush=True)
    return overall <= aim and max(ratios) < 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the hub")
    parser.add_argument("--mixes", nargs="*", default=MIXES, choices=MIXES)
    parser.add_argument("--budgets", nargs="*", default=["q3_k_m", "iq4_nl", "q4_k_m"], choices=MIXES)
    parser.add_argument("--chunks", type=int, default=2, help="of 512 tokens, of which the second half is scored")
    parser.add_argument("--keep", type=Path, help="a folder for this model's results, which a later run reuses")
    options = parser.parse_args()
    texts = outside_texts.every_kind()
    print("| tuned | against llama.cpp's | MB | KL | theirs | ratio |", " | ".join(texts), "|")
    print("|---|---|" + "--:|" * (len(texts) + 4), flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        tuning = Tuning(find_model(options.model), folder, options.chunks, texts)
        plain = tuning.theirs("q4_0", with_matrix=False)
        met = [print_row(["`q4_0`", "`q4_0`, no matrix"], tuning.ours("--quantize", "q4_0"), plain, AIM_FOR_Q4_0)]
        for mix in options.budgets:
            theirs = tuning.theirs(mix)
            ours = tuning.ours("--budget", str(theirs[0]))
            met.append(print_row(["a budget", f"`{mix}`"], ours, theirs, AIM_FOR_BUDGET))
        for mix in options.mixes:
            met.append(print_row([f"`{mix}`"] * 2, tuning.ours("--quantize", mix), tuning.theirs(mix), 1))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
