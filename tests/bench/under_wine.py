"""Times exports of a model folder on Linux and under Wine, by turns, and checks that they are the same.

Usage: under_wine.py FOLDER, after `./dev build` and `./dev package windows`."""

import filecmp
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from built import CLI
from wine import BUILD, fresh_wine

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
JOBS = [
    "convert -o m --cast f16",
    "convert -o m --quantize int8",
    "convert -o m --quantize int4",
    "convert -o m --quantize nvfp4",
    "convert -o m.gguf --quantize q8_0",
    "convert -o m.gguf --quantize q4_k_m",
    "pack -o m.ingot",
]


def timed(start, job, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command, *flags = job.split()
    # A virtual machine gives idle memory back to its host, and whoever touches it next would pay for that.
    np.ones(sum(path.stat().st_size for path in Path(sys.argv[1]).iterdir()), np.uint8)
    began = time.perf_counter()
    assert start([command, Path(sys.argv[1]).resolve(), *flags], cwd=folder, **QUIET).wait() == 0
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as scratch, fresh_wine(Path(scratch) / "wine") as wine:
        starters = {
            Path(scratch) / "linux": lambda words, **options: subprocess.Popen([CLI, *words], **options),
            Path(scratch) / "out": lambda words, **options: wine.start(BUILD / "bin/ingot-cli.exe", *words, **options),
        }
        ours, theirs = starters
        print("| job | Linux | Wine | speed |\n|---|---|---|---|")
        for job in JOBS:
            rounds = [[timed(start, job, folder) for folder, start in starters.items()] for _ in range(3)]
            for file in filter(Path.is_file, ours.rglob("*")):
                assert filecmp.cmp(file, theirs / file.relative_to(ours), shallow=False), file
            linux, windows = map(min, zip(*rounds, strict=True))
            print(f"| `{job}` | {linux:.2f} s | {windows:.2f} s | {linux / windows:.2f} |", flush=True)


main()
