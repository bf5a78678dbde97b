"""Times Ingot at its limits: many tensors, many shards, and with --huge a model larger than memory."""

import argparse
import json
import os
import resource
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import ml_dtypes
import numpy as np
from built import CLI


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


def write_model(path, shapes):
    """bf16 tensors, filled with one random block over and over."""
    header, size = {}, 0
    for name, (rows, cols) in shapes.items():
        header[name] = {"dtype": "BF16", "shape": [rows, cols], "data_offsets": [size, size := size + rows * cols * 2]}
    text = json.dumps(header, separators=(",", ":")).encode()
    block = (np.random.default_rng(0).standard_normal(1 << 23) * 0.02).astype(ml_dtypes.bfloat16).tobytes()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for done in range(0, size, len(block)):
            file.write(block[: size - done])
    return path


def many(folder):
    for count in (100_000, 1_000_000):
        source = write_model(folder / "m.safetensors", {f"l.{i // 1000}.{i % 1000}.w": (4, 4) for i in range(count)})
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
    shapes = {"model.0.huge.weight": (300_000, 8192)} | {f"model.{i}.up.weight": (32768, 8192) for i in range(1, 51)}
    source = write_model(folder / "huge.safetensors", shapes)
    os.sync()
    size = source.stat().st_size
    process = subprocess.Popen([CLI, "convert", source, "--quantize", "int4", "-o", folder / "out.safetensors"])
    marks, peak = [time.perf_counter()], 0
    while process.poll() is None and len(marks) <= 4:
        status = dict(
            line.split(":")
            for name in ("io", "status")
            for line in Path(f"/proc/{process.pid}/{name}").read_text().splitlines()
            if line.count(":") == 1
        )
        peak = max(peak, int(status.get("VmHWM", "0").split()[0]))
        if int(status["rchar"]) >= size * len(marks) / 4 * 0.995:
            marks.append(time.perf_counter())
        time.sleep(0.01)
    assert process.wait() == 0
    rates = ", ".join(f"{size / 4e9 / seconds:.2f}" for seconds in np.diff(marks))
    print(f"{size / 1e9:.1f} GB to int4 in {time.perf_counter() - marks[0]:.1f} s and {peak / 1024:.0f} MiB")
    print(f"GB/s by quarter: {rates}")
    rows = json.loads(
        subprocess.run(
            [CLI, "diff", source, folder / "out.safetensors", "--json"], capture_output=True, check=False
        ).stdout
    )["tensors"]
    print(f"SQNR from {min(row['sqnr_db'] for row in rows):.2f} to {max(row['sqnr_db'] for row in rows):.2f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="needs 41 GB of free disk")
    chosen = huge if parser.parse_args().huge else many
    scratch = Path(tempfile.mkdtemp(prefix="ingot-scale-"))
    try:
        chosen(scratch)
    finally:
        shutil.rmtree(scratch)
