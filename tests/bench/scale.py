"""Times Ingot at its limits: many tensors, many shards, and with --huge a model larger than memory."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from built import CLI
from made_up import write_decoder, write_weights


def measure(label, *arguments):
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", CLI, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        check=True,
    )
    print(
        f"| {label} | {time.perf_counter() - start:.2f} s | {int(done.stderr.split()[-1]) / 1024:.0f} MiB |", flush=True
    )


def many(folder):
    for count in (100_000, 1_000_000):
        source = write_weights(folder / "m.safetensors", {f"l.{i // 1000}.{i % 1000}.w": (4, 4) for i in range(count)})
        measure(f"`check`, {count:,} tensors", "check", source)
        measure(f"`stats`, {count:,} tensors", "stats", source, "--json")
        measure(
            f"cast into 1,000 shards, {count:,} tensors",
            "convert",
            source,
            "--cast",
            "f16",
            "-o",
            folder / "s",
            "--force",
            "--shard-size",
            count * 32 // 1000,
        )
        measure(f"`check`, 1,000 shards, {count:,} tensors", "check", folder / "s")


def huge(folder):
    source = write_decoder(folder / "model", layers=40, width=6144, inner=12288, vocabulary=150_000, shards=7)
    os.sync()
    size = f"{sum(path.stat().st_size for path in source.iterdir()) / 1e9:.1f} GB"
    out = folder / "out.gguf"
    measure(f"`stats`, {size}", "stats", source)
    measure(f"to `int4`, {size}", "convert", source, "--quantize", "int4", "-o", folder / "out")
    shutil.rmtree(folder / "out")
    measure(f"to GGUF `q4_k_m`, {size}", "convert", source, "--quantize", "q4_k_m", "-o", out)
    compared = subprocess.run([CLI, "diff", source, out, "--json"], capture_output=True, check=False)
    errors = [row["sqnr_db"] for row in json.loads(compared.stdout)["tensors"] if row["sqnr_db"]]
    out.unlink()
    measure(f"to GGUF by `--budget 8GB`, {size}", "convert", source, "--budget", "8GB", "-o", out)
    print(f"The SQNR of q4_k_m is from {min(errors):.2f} to {max(errors):.2f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="needs 41 GB of free disk")
    chosen = huge if parser.parse_args().huge else many
    scratch = Path(tempfile.mkdtemp(prefix="ingot-scale-"))
    try:
        chosen(scratch)
    finally:
        shutil.rmtree(scratch)
