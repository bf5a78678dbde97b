"""Times every kind of job beside its floor: the same reads and writes with no arithmetic. Worst first."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from harness import CLI
from safetensors.torch import save_file
from safetensors_jobs import BF16, F32, LAYER, many_tensors

MATRICES = {f"model.layers.{i}.{name}": shape for i in range(8) for name, shape in LAYER.items() if len(shape) == 2}


def made(name, tensors, **config):
    def make(folder):
        path = folder / f"{name}.safetensors"
        if not path.exists():
            save_file(tensors(), path, {"quantization_config": json.dumps(config)} if config else None)
        return path

    return make


def converted(name, *flags):
    def make(folder):
        if not (folder / name).exists():
            subprocess.run([CLI, "convert", BF16(folder), "-o", folder / name, *flags], check=True, capture_output=True)
        return folder / name

    return make


def noise(*shape, dtype=torch.int32):
    return torch.randint(0, 256, (*shape[:-1], shape[-1] * dtype.itemsize), dtype=torch.uint8).view(dtype)


def one_matrix(name, rows, cols):
    return made(name, lambda: {"l.weight": (torch.randn(rows // 8, cols) * 0.02).bfloat16().repeat(8, 1)})


def layers(parts):
    return lambda: {layer + name: part for layer, shape in MATRICES.items() for name, part in parts(*shape).items()}


def grouped(rows, cols):
    return {".qzeros": noise(cols // 128, rows // 8), ".scales": torch.rand(cols // 128, rows).half()}


def gptq(rows, cols):
    return grouped(rows, cols) | {".qweight": noise(cols // 8, rows), ".g_idx": torch.arange(cols).int() // 128}


def awq(rows, cols):
    return grouped(rows, cols) | {".qweight": noise(cols, rows // 8)}


def gpt_oss(rows, cols):
    scales = torch.full((1, rows, cols // 32), 120, dtype=torch.uint8)
    return {"_blocks": noise(1, rows, cols // 32, 16, dtype=torch.uint8), "_scales": scales}


def nf4(rows, cols):
    state = json.dumps({"blocksize": 64, "shape": [rows, cols]}).encode()
    return {
        ".weight": noise(rows * cols // 2, 1, dtype=torch.uint8),
        ".weight.absmax": torch.rand(rows * cols // 64),
        ".weight.quant_map": torch.linspace(-1, 1, 16),
        ".weight.quant_state.bitsandbytes__nf4": torch.tensor(list(state), dtype=torch.uint8),
    }


SCHEMES = "int8 fp8 fp8:tensor fp8:block128 int4 int4:g32 int4:g128:asym nvfp4 mxfp4"
USUAL = ["convert --cast f16", "convert --quantize int8", "convert --quantize int4:g32 --fit minmax", "stats"]
DEQUANTIZE = ["convert --cast bf16", "convert --quantize int8", "stats"]
#: For each input, its commands. "diff" compares it with the bf16 model.
INPUTS = {
    "bf16": (
        BF16,
        [
            *("convert", "convert --cast f16", "convert --cast f32", "convert --cast fp8"),
            *(f"convert --quantize {scheme} --fit {fit}" for scheme in SCHEMES.split() for fit in ("minmax", "search")),
            *("stats", "stats --quantiles", "check --values", "diff"),
            *("convert --dry-run --quantize int4", "convert --dry-run --budget 380MB"),
        ],
    ),
    "f32": (F32, ["convert --cast bf16", *USUAL, "stats --quantiles"]),
    "one huge tensor": (one_matrix("huge", 65536, 8192), USUAL),
    "wide rows": (one_matrix("wide", 256, 1 << 20), USUAL),
    "narrow rows": (one_matrix("narrow", 1 << 23, 32), USUAL),
    "100,000 tensors": (many_tensors, ["convert", *USUAL[:2], "stats", "info", "check --values"]),
    "int4": (converted("int4.safetensors", "--quantize", "int4"), [*DEQUANTIZE, "diff"]),
    "fp8": (converted("fp8.safetensors", "--quantize", "fp8:block128"), DEQUANTIZE),
    "nvfp4": (converted("nvfp4.safetensors", "--quantize", "nvfp4"), DEQUANTIZE),
    "GPTQ": (made("gptq", layers(gptq), quant_method="gptq"), DEQUANTIZE),
    "AWQ": (made("awq", layers(awq), quant_method="awq"), DEQUANTIZE),
    "gpt-oss": (made("gpt-oss", layers(gpt_oss)), ["convert --cast bf16", "stats"]),
    "NF4": (made("nf4", layers(nf4)), DEQUANTIZE),
    ".ingot": (converted("bf16.safetensors.ingot"), USUAL),
}


def best_time(command, inputs, out, options):
    times = []
    for _ in range(options.runs):
        out.unlink(missing_ok=True)
        os.sync()
        for path in inputs if options.cold else []:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
        times.append(time.perf_counter() - start)
        assert done.returncode < 2, done.stderr
    return min(times)


def measure(source, job, options):
    out = options.data / "sweep.safetensors"
    verb, *flags = job.split()
    inputs = [source, BF16(options.data)] if verb == "diff" else [source]
    writes = verb == "convert" and "--dry-run" not in flags
    ours = best_time([CLI, verb, *inputs, *flags, *(["-o", out] if writes else [])], inputs, out, options)
    size = out.stat().st_size if writes else 0
    floor = best_time([CLI.with_name("io-floor"), out, str(size), *inputs], inputs, out, options)
    out.unlink()
    return ours, floor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='run only the jobs whose "input: command" contains one of these')
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for inputs")
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--cold", action="store_true", help="drop the inputs from the page cache before each run")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    rows = [
        (name, job, *measure(source(options.data), job, options))
        for name, (source, jobs) in INPUTS.items()
        for job in jobs
        if not options.names or any(wanted in f"{name}: {job}" for wanted in options.names)
    ]
    print("| input | command | time | floor | ratio |\n|---|---|---|---|---|")
    for name, job, ours, floor in sorted(rows, key=lambda row: row[3] / row[2]):
        print(f"| {name} | `{job}` | {ours:.3f} s | {floor:.3f} s | {ours / floor:.2f} |")


if __name__ == "__main__":
    main()
