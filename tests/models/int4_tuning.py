"""Compares --quantize int4 --fit tuned with llm-compressor's GPTQ and AWQ, on the same calibration text and one thread.
Each export is judged in transformers, by its KL divergence on 512 tokens of each outside text. Exits 1 if an aim is
missed.

Run it as: tests/models/with.sh llmcompressor tests/models/int4_tuning.py"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["LLM_COMPRESSOR_LOG_LEVEL"] = "ERROR"

import outside_texts
import torch
import transformers
from gguf_quality import convert, find_model
from gguf_tuning import CALIBRATION
from llmcompressor import oneshot
from llmcompressor.modifiers.gptq import GPTQModifier
from llmcompressor.modifiers.quantization import QuantizationModifier
from llmcompressor.modifiers.transform.awq import AWQModifier

WINDOW = 512
#: Of the peer's time.
AIM_FOR_TIME = 1 / 3


def load(folder, dtype):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)


def recipe_of(peer, group):
    weights = {"num_bits": 4, "strategy": "group", "group_size": group}
    scheme = {"config_groups": {"all": {"targets": ["Linear"], "weights": weights}}, "ignore": ["lm_head"]}
    return [GPTQModifier(**scheme)] if peer == "GPTQ" else [AWQModifier(), QuantizationModifier(**scheme)]


def processor_seconds(work):
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


class Contest:
    def __init__(self, source, group, tokens, folder):
        self.source, self.group, self.out = source, group, folder / "out"
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        self.calibration = self.tokenizer(CALIBRATION.read_text()).input_ids[:tokens]
        self.text = folder / "calibration.txt"
        self.text.write_text(self.tokenizer.decode(self.calibration))
        texts = outside_texts.every_kind().values()
        self.judged = [torch.tensor([self.tokenizer(text).input_ids[:WINDOW]]) for text in texts]
        self.expected = self.predict(source)

    @torch.no_grad()
    def predict(self, folder):
        model = load(folder, torch.float32)
        return [model(tokens).logits[0].log_softmax(-1) for tokens in self.judged]

    def ours(self):
        flags = ["--quantize", f"int4:g{self.group}", "--fit", "tuned", "--threads", "1"]
        convert(self.source, "-o", self.out, *flags, "--calibration-text", self.text)

    def theirs(self, peer, dtype):
        windows = torch.tensor(self.calibration).split(WINDOW)
        data = torch.utils.data.DataLoader(
            [{"input_ids": ids, "attention_mask": torch.ones_like(ids)} for ids in windows]
        )
        model = load(self.source, dtype)
        oneshot(model, dataset=data, recipe=recipe_of(peer, self.group))
        model.save_pretrained(self.out, save_compressed=True)

    def row(self, title, make):
        """Prints a row, and returns its mean divergence and its time."""
        self.out = self.out.with_name(title)
        seconds = processor_seconds(make)
        pairs = zip(self.expected, self.predict(self.out), strict=True)
        divergences = [float((before.exp() * (before - after)).sum(-1).mean()) for before, after in pairs]
        mean = sum(divergences) / len(divergences)
        print(f"| {title} | {seconds:.0f} |", " | ".join(f"{kl:.3g}" for kl in [mean, *divergences]), "|", flush=True)
        return mean, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the hub")
    parser.add_argument("--group", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=8192, help="of the calibration text, for all of them")
    parser.add_argument("--peers", nargs="*", default=["GPTQ", "AWQ"], choices=["GPTQ", "AWQ"])
    parser.add_argument("--dtype", default="bfloat16", help="for the peers; float32 is faster on a CPU without bf16")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.Tensor.pin_memory = lambda tensor: tensor  # AWQ asks for it even where there is no GPU.
    print("| | seconds | KL |", " | ".join(outside_texts.every_kind()), "|\n|---|" + "--:|" * 6, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(find_model(options.model), options.group, options.tokens, Path(folder))
        kl, seconds = contest.row("Ingot", contest.ours)
        peers = [contest.row(peer, lambda peer=peer: contest.theirs(peer, options.dtype)) for peer in options.peers]
    return 0 if all(kl <= their_kl and seconds <= AIM_FOR_TIME * their_time for their_kl, their_time in peers) else 1


if __name__ == "__main__":
    sys.exit(main())
