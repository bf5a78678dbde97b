"""The safetensors jobs, and their peers as a practised torch user would write them."""

import numpy as np
import torch
from harness import Job
from safetensors import safe_open
from safetensors.numpy import save_file as save_arrays
from safetensors.torch import load_file, save_file

WIDTH, INNER, KEY_WIDTH = 2048, 8192, 512
LAYER = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KEY_WIDTH, WIDTH),
    "self_attn.v_proj": (KEY_WIDTH, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (INNER, WIDTH),
    "mlp.up_proj": (INNER, WIDTH),
    "mlp.down_proj": (WIDTH, INNER),
    "input_layernorm": (WIDTH,),
}


def language_model(dtype, layers):
    """About 1 GB of weights in a Llama's shapes."""

    def make(folder):
        path = folder / f"llm-{str(dtype).removeprefix('torch.')}.safetensors"
        if not path.exists():
            torch.manual_seed(0)
            tensors = {
                f"model.layers.{layer}.{name}.weight": (torch.randn(shape) * 0.02).to(dtype)
                for layer in range(layers)
                for name, shape in LAYER.items()
            }
            save_file(tensors, path, {"format": "pt"})
        return path

    return make


def many_tensors(folder):
    path = folder / "many.safetensors"
    if not path.exists():
        tiny = np.ones((4, 4), np.float32)
        save_arrays({f"model.layers.{i // 1000}.experts.{i % 1000}.weight": tiny for i in range(100_000)}, path)
    return path


F32 = language_model(torch.float32, 4)
BF16 = language_model(torch.bfloat16, 8)


def list_shapes(source, _):
    with safe_open(source, "numpy") as file:
        return [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118


def statistics(source, _):
    for tensor in load_file(source).values():
        values = tensor.float()
        low, high = values.aminmax()
        counts = (values == 0).sum(), values.isnan().sum(), values.isinf().sum()
        _ = torch.std_mean(values), counts, values.histc(64, float(low), float(high))


def to_bf16(source, out):
    save_file({name: tensor.bfloat16() for name, tensor in load_file(source).items()}, out)


def quantizing(quantize):
    def run(source, out):
        result = {}
        for name, tensor in load_file(source).items():
            parts = quantize(tensor.float()) if tensor.dim() == 2 else {"": tensor}
            result |= {name + suffix: part for suffix, part in parts.items()}
        save_file(result, out)

    return run


def fp8(weight):
    scale = (weight.abs().amax(1, keepdim=True) / 448).bfloat16()
    return {"": (weight / scale).clamp_(-448, 448).to(torch.float8_e4m3fn), "_scale": scale}


def int4(weight):
    groups = weight.view(len(weight), -1, 128)
    scale = (groups.abs().amax(2, keepdim=True) / 7.5).bfloat16()
    codes = (groups / scale).round_().clamp_(-8, 7).add_(8).to(torch.uint8).view(len(weight), -1)
    return {"_packed": (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.int32), "_scale": scale.squeeze(2)}


def convert(*flags):
    return ["convert", "{in}", "-o", "{out}", *flags]


TORCH = "torch + safetensors"
JOBS = [
    Job("check, 100,000 tensors", many_tensors, ["check", "{in}"], "safetensors, listing shapes", list_shapes, 2),
    Job("stats with histograms, bf16", BF16, ["stats", "{in}", "--quantiles", "--json"], "torch", statistics, 30),
    Job("cast f32 to bf16", F32, convert("--cast", "bf16"), TORCH, to_bf16, 2),
    Job("fp8 per channel", BF16, convert("--quantize", "fp8"), TORCH, quantizing(fp8), 3),
    Job("int4 g128, min-max", BF16, convert("--quantize", "int4", "--fit", "minmax"), TORCH, quantizing(int4), 6),
    Job("int4 g128, search", BF16, convert("--quantize", "int4", "--fit", "search"), TORCH, quantizing(int4), 3),
]
