"""Other programs that do the same jobs, used as a practised user would. Their imports are not timed."""

import logging
import os
from functools import partial

import gguf
import onnx
import peft
import torch
from built import CLI
from comfy_kitchen import tensor as kitchen
from inputs import ADAPTER, INNER, KEY_WIDTH, SMOLLM2, WIDTH, converted, llama, once
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from safetensors import safe_open
from safetensors.torch import load_file, save_file

logging.disable(logging.WARNING)

THREADS = len(os.sched_getaffinity(0))


def on_paths(work):
    """For work(source, out) that needs nothing prepared."""
    return lambda trial: partial(work, trial.source, trial.out)


# Ourselves, and plain tools.


def one_thread(trial):
    return partial(trial.run, CLI, *trial.arguments, "--threads=1")


def unpacked_file(trial):
    verb, archive, *rest = trial.arguments
    return partial(trial.run, CLI, verb, archive.with_suffix(""), *rest)


def check(trial):
    return partial(trial.run, CLI, "check", trial.source)


def zstd(trial):
    return partial(trial.run, "zstd", "-q", "-3", f"-T{THREADS}", trial.source, "-o", trial.out)


# torch and safetensors.


@on_paths
def list_shapes(source, _):
    with safe_open(source, "numpy") as file:
        return [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118


@on_paths
def statistics(source, _):
    for tensor in load_file(source).values():
        values = tensor.float()
        low, high = values.aminmax()
        counts = (values == 0).sum(), values.isnan().sum(), values.isinf().sum()
        _ = torch.std_mean(values), counts, values.histc(64, float(low), float(high))


@on_paths
def torch_load(source, _):
    torch.load(source)


@on_paths
def bin_to_safetensors(source, out):
    save_file(torch.load(source), out)


def peft_merge(trial):
    def run():
        adapted = peft.PeftModel.from_pretrained(llama(load_file(trial.source)), ADAPTER(trial.folder))
        adapted.merge_and_unload().save_pretrained(trial.scratch)

    return run


def cast(dtype):
    return on_paths(
        lambda source, out: save_file({name: each.to(dtype) for name, each in load_file(source).items()}, out)
    )


def quantizing(quantize):
    @on_paths
    def run(source, out):
        result = {}
        for name, tensor in load_file(source).items():
            parts = quantize(tensor.float()) if tensor.dim() == 2 else {"": tensor}
            result |= {name + suffix: part for suffix, part in parts.items()}
        save_file(result, out)

    return run


@quantizing
def fp8(weight):
    scale = (weight.abs().amax(1, keepdim=True) / 448).bfloat16()
    return {"": (weight / scale).clamp_(-448, 448).to(torch.float8_e4m3fn), "_scale": scale}


@quantizing
def int4(weight):
    groups = weight.view(len(weight), -1, 128)
    scale = (groups.abs().amax(2, keepdim=True) / 7.5).bfloat16()
    codes = (groups / scale).round_().clamp_(-8, 7).add_(8).to(torch.uint8).view(len(weight), -1)
    return {"_packed": (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.int32), "_scale": scale.squeeze(2)}


def comfy_kitchen(layout):
    """From bf16, as ComfyUI calls it."""

    @on_paths
    def run(source, out):
        kind, result = getattr(kitchen, layout), {}
        for name, tensor in load_file(source).items():
            result |= {name + end: part for end, part in kind.state_dict_tensors(*kind.quantize(tensor)).items()}
        save_file(result, out)

    return run


# llama.cpp.


def write_gguf(source, path):
    """The same bf16 weights, under llama.cpp's names where it has some."""
    tensors = load_file(source)
    layers = len({name.split(".")[2] for name in tensors})
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(WIDTH // 64)
    writer.add_head_count_kv(KEY_WIDTH // 64)
    writer.add_layer_norm_rms_eps(1e-5)
    for name, tensor in tensors.items():
        stored = tensor.view(torch.uint8).numpy()
        writer.add_tensor(names.get_name(name, [".weight"]) or name, stored, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_quantize(trial, kind="Q4_0"):
    model = once(f"{trial.source.stem}.gguf", lambda path, _: write_gguf(trial.source, path))(trial.folder)
    return partial(trial.run, "llama-quantize", "--pure", model, trial.out, kind, str(THREADS))


def llama_quantize_mix(trial):
    """From a 16-bit GGUF, whose making is not timed."""
    model = converted("smollm2-1.7b-f16.gguf", SMOLLM2, "--cast f16")(trial.folder)
    mix = trial.arguments[trial.arguments.index("--quantize") + 1]
    return partial(trial.run, "llama-quantize", model, trial.out, mix, str(THREADS))


# onnx and onnxruntime.


@on_paths
def onnx_load(source, _):
    onnx.load(source)


@on_paths
def onnx_f16(source, out):
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), out)


@on_paths
def onnx_int8(source, out):
    quantize_dynamic(source, out, per_channel=True, extra_options={"EnableSubgraph": True})


@on_paths
def onnx_int4(source, out):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, out)


# ZipNN, fed in pieces that stay in the cache.


def zipnn(dtype):
    # ZipNN marks its lossy helpers, which are not used here, with a decorator that torch has since dropped.
    torch.jit.script = lambda function: function
    from zipnn import ZipNN

    return ZipNN(bytearray_dtype=dtype, threads=THREADS)


def write_zipnn(codec, source, out):
    with source.open("rb") as file, out.open("wb") as packed:
        # ZipNN reorders bits in place, so it needs a buffer of its own.
        piece = bytearray(16 << 20)
        while size := file.readinto(piece):
            frame = codec.compress(memoryview(piece)[:size])
            packed.write(len(frame).to_bytes(8, "little"))
            packed.write(frame)


def read_zipnn(codec, source, out):
    with source.open("rb") as packed, out.open("wb") as file:
        while size := int.from_bytes(packed.read(8), "little"):
            file.write(codec.decompress(packed.read(size)))


def zipnn_pack(dtype):
    return lambda trial: partial(write_zipnn, zipnn(dtype), trial.source, trial.out)


def zipnn_unpack(dtype):
    def prepare(trial):
        plain = trial.source.with_suffix("")
        packed = once(f"{plain.name}.znn", lambda path, _: write_zipnn(zipnn(dtype), plain, path))(trial.folder)
        return partial(read_zipnn, zipnn(dtype), packed, trial.out)

    return prepare
