"""Compares --fit tuned with llama.cpp's own files, by llama-perplexity's KL divergence on text that tuning never saw.

It uses the llama.cpp that `./dev test` installs. Exits 1 if an aim is missed.
"""

import argparse
import sys
import sysconfig
import tempfile
from pathlib import Path

import llama_cpp
from gguf_quality import MIXES, Comparison, convert, find_model, scored_text

#: Of llama.cpp's divergence.
AIM_FOR_Q4_0 = 0.45
AIM_FOR_BUDGET = 0.6


def code():
    return Path(sysconfig.get_path("stdlib"), "shutil.py").read_text()[2000:]


class Tuning(Comparison):
    def __init__(self, source, folder, chunks, texts):
        super().__init__(source, folder)
        self.logits = [self.save_logits(text, chunks) for text in texts]

    def divergences(self):
        return [llama_cpp.divergence(self.out, logits) for logits in self.logits]

    def theirs(self, mix, with_matrix):
        llama_cpp.run("llama-quantize", *(self.importance_flags() if with_matrix else []), self.wide, self.out, mix)
        return self.out.stat().st_size, self.divergences()

    def row(self, titles, flags, theirs, aim):
        """Prints a row, and returns whether the aim is met on every text."""
        convert(self.source, "-o", self.out, "--force", "--fit", "tuned", *flags)
        pairs = list(zip(self.divergences(), theirs, strict=True))
        cells = [f"{a:.3g} / {b:.3g} = " + ("{:.2f}" if a <= aim * b else "**{:.2f}**").format(a / b) for a, b in pairs]
        print("|", " | ".join([*titles, f"{self.out.stat().st_size / 1e6:.0f}", *cells, str(aim)]), "|", flush=True)
        return all(a <= aim * b for a, b in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the hub")
    parser.add_argument("--mixes", nargs="*", default=MIXES, choices=MIXES)
    parser.add_argument("--budgets", nargs="*", default=["q3_k_m", "iq4_nl", "q4_k_m"], choices=MIXES)
    parser.add_argument("--texts", nargs="*", default=[], type=Path, help="more texts to judge by")
    parser.add_argument("--chunks", type=int, default=3, help="of 512 tokens, of which the second half is scored")
    options = parser.parse_args()
    texts = {"English": scored_text(), "code": code()} | {path.stem: path.read_text() for path in options.texts}
    print("| tuned | against llama.cpp's | MB |", " | ".join(texts), "| aim |")
    print("|---|---|" + "--:|" * (len(texts) + 2), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        tuning = Tuning(find_model(options.model), Path(folder), options.chunks, texts.values())
        _, plain = tuning.theirs("q4_0", with_matrix=False)
        met = [tuning.row(["`q4_0`", "`q4_0`"], ["--quantize", "q4_0"], plain, AIM_FOR_Q4_0)]
        for mix in dict.fromkeys(options.budgets + options.mixes):
            size, theirs = tuning.theirs(mix, with_matrix=True)
            peer = f"`{mix}` with a matrix"
            if mix in options.budgets:
                met.append(tuning.row(["a budget", peer], ["--budget", str(size)], theirs, AIM_FOR_BUDGET))
            if mix in options.mixes:
                met.append(tuning.row([f"`{mix}`", peer], ["--quantize", mix], theirs, 1))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
