"""Has a CPU build of vLLM generate text from exports of SmolLM2-135M, and compares it with what vLLM generates from the
same export made plain. Its quantized kernels need AVX-512, so here each layer multiplies by the weights that vLLM
loaded, decoded in torch.

Run it with the Python of a CPU build of vLLM, and tests/support on PYTHONPATH."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ |= {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "TORCHDYNAMO_DISABLE": "1",
}

import torch
import vllm
from huggingface_hub import snapshot_download
from sweep import apart, export
from vllm.model_executor.layers.quantization.compressed_tensors.compressed_tensors import CompressedTensorsLinearMethod
from vllm_weights import leave_out_linear_kernels, unpacked

PLANS = {"fp8": ["--quantize", "fp8"], "int4": ["--quantize", "int4"]}


def unpack(_, layer):
    layer.decoded = unpacked(layer)["weight"].bfloat16()


def multiply(_, layer, x, bias=None):
    return torch.nn.functional.linear(x, layer.decoded, bias)


def generate(folder):
    sizes = {"max_model_len": 64, "max_num_batched_tokens": 64, "max_num_seqs": 1}
    model = vllm.LLM(str(folder), enforce_eager=True, distributed_executor_backend="uni", **sizes)
    (result,) = model.generate("The capital of France is", vllm.SamplingParams(temperature=0, max_tokens=8))
    return result.outputs[0].text


def main():
    leave_out_linear_kernels()
    mock.patch.multiple(CompressedTensorsLinearMethod, process_weights_after_loading=unpack, apply=multiply).start()
    source = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "*.safetensors"]
    )
    failures = 0
    for name, flags in PLANS.items():
        with tempfile.TemporaryDirectory() as scratch:
            out, plain = Path(scratch) / "out", Path(scratch) / "plain"
            export(source, out, *flags)
            export(out, plain, "--cast", "bf16")
            text, expected = (apart(generate, folder, cpu_seconds=300) for folder in (out, plain))
        failures += text is None or text != expected
        print(f"{name}: {text!r}; made plain: {expected!r}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
