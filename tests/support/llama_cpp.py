"""Runs llama.cpp's programs, which `./dev test` installs."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PROGRAMS = Path(os.environ.get("LLAMA_CPP", CACHE / "ingot/llama.cpp/bin"))
#: Marks the tests that run it. In CI they are never skipped.
needed = pytest.mark.skipif(not PROGRAMS.exists() and not os.environ.get("CI"), reason="llama.cpp is not installed")


def run(program, *args):
    done = subprocess.run(
        [PROGRAMS / program, *map(str, args)], capture_output=True, check=False, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout.decode(errors="replace")


def logged(pattern, program, *args):
    """The pattern's first group in a program's log. A thread writes that, and on a busy machine its end can be lost."""
    for _ in range(10):
        if found := re.search(pattern, run(program, *args), re.DOTALL):
            return found[1]
    raise AssertionError(f"{program} never printed {pattern}")


def tokenize(model, text):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        return json.loads(run("llama-tokenize", "-m", model, "-f", file.name, "--ids", "--no-escape", "--log-disable"))


def last_logits(model, text):
    """Computed in f32 throughout, and with a context short enough for LongRoPE's short factors."""
    with tempfile.TemporaryDirectory() as folder:
        exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-c", 256, "-t", 1, "--no-warmup"]
        run("llama-debug", "-m", model, "-p", text, *exact, "--save-logits", "--logits-output-dir", folder)
        return np.fromfile(Path(folder) / f"llamacpp-{Path(model).stem}.bin", np.float32)


def embedding(model, text):
    flags = ["--pooling", "mean", "--embd-normalize", -1, "--embd-output-format", "array", "-t", 1, "-fa", "off"]
    return np.array(json.loads(logged(r"\[(\[.*\])\]", "llama-embedding", "-m", model, "-p", text, *flags)))


def save_logits(model, text, out, chunks):
    """What divergence() compares with: the second half of each chunk of 512 tokens."""
    run("llama-perplexity", "-m", model, "-f", text, "-c", 512, "--chunks", chunks, "--save-all-logits", out)


def divergence(model, logits):
    flags = ["-c", 512, "--kl-divergence", "--kl-divergence-base", logits]
    return float(logged(r"Mean +KLD: +([\d.]+) ", "llama-perplexity", "-m", model, *flags))
