"""The models that are timed. Each is a function that makes its file in a folder, unless it is there, and returns it."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import peft
import torch
from built import CLI
from huggingface_hub import hf_hub_download, snapshot_download
from made_up import write_decoder
from onnx import helper
from safetensors.torch import load_file, save_file
from transformers import LlamaConfig, LlamaForCausalLM

#: The option that says where they are kept.
DATA = {"type": Path, "default": Path(tempfile.gettempdir()) / "ingot-bench", "help": "the folder for inputs"}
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


def once(name, write):
    """An input that write(path, folder) makes."""

    def make(folder):
        if not (folder / name).exists():
            folder.mkdir(parents=True, exist_ok=True)
            torch.manual_seed(0)
            write(folder / name, folder)
        return folder / name

    return make


def saved(name, tensors, **config):
    metadata = {"quantization_config": json.dumps(config)} if config else {"format": "pt"}
    return once(f"{name}.safetensors", lambda path, _: save_file(tensors(), path, metadata))


def converted(name, source, flags=""):
    def write(path, folder):
        subprocess.run([CLI, "convert", source(folder), "-o", path, *flags.split()], check=True, capture_output=True)

    return once(name, write)


def from_hub(repository, name):
    return lambda _: Path(hf_hub_download(repository, name))


def folder_from_hub(repository):
    return lambda _: Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model*.safetensors"]))


def layers(count, parts):
    """Tensors in a Llama's shapes. parts(shape) gives one weight's, by the ends of their names."""
    shapes = {f"model.layers.{i}.{name}": shape for i in range(count) for name, shape in LAYER.items()}
    return lambda: {layer + end: part for layer, shape in shapes.items() for end, part in parts(shape).items()}


def language_model(dtype, count):
    name = f"llm-{str(dtype).removeprefix('torch.')}"
    return saved(name, layers(count, lambda shape: {".weight": (torch.randn(shape) * 0.02).to(dtype)}))


def packed_model(name, parts, **config):
    return saved(name, layers(8, lambda shape: parts(*shape) if len(shape) == 2 else {}), **config)


def one_matrix(name, rows, cols):
    return saved(name, lambda: {"l.weight": (torch.randn(rows // 8, cols) * 0.02).bfloat16().repeat(8, 1)})


def flux():
    """One double block and one single block."""
    stream = {"attn.qkv": (3, 1), "attn.proj": (1, 1), "mlp.0": (4, 1), "mlp.2": (1, 4), "mod.lin": (6, 1)}
    single = {"linear1": (7, 1), "linear2": (1, 5), "modulation.lin": (3, 1)}
    sizes = {f"double_blocks.0.{side}_{name}": size for side in ("img", "txt") for name, size in stream.items()}
    sizes |= {f"single_blocks.0.{name}": size for name, size in single.items()}
    return {f"{name}.weight": (torch.randn(3072 * a, 3072 * b) * 0.02).bfloat16() for name, (a, b) in sizes.items()}


def tiny_tensors():
    return {f"model.layers.{i // 1000}.experts.{i % 1000}.weight": torch.randn(4, 4) for i in range(100_000)}


def noise(*shape, dtype=torch.int32):
    return torch.randint(0, 256, (*shape[:-1], shape[-1] * dtype.itemsize), dtype=torch.uint8).view(dtype)


def grouped(rows, cols):
    return {".qzeros": noise(cols // 128, rows // 8), ".scales": torch.rand(cols // 128, rows).half()}


def gptq(rows, cols, order=torch.arange):
    return grouped(rows, cols) | {".qweight": noise(cols // 8, rows), ".g_idx": order(cols).int() // 128}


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


def chain(name, count, width=2048, inner=4096, dtype=np.float32, raw=True):
    """An ONNX chain of MatMul and Relu, with an even number of layers."""

    def write(path, _):
        random = np.random.default_rng(0)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        nodes, weights = [], []
        for layer in range(count):
            values = random.standard_normal((inner, width) if layer % 2 else (width, inner), np.float32) * 0.02
            weights.append(helper.make_tensor(f"w{layer}", kind, values.shape, values.astype(dtype), raw))
            nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"product{layer}"], f"matmul{layer}"))
            nodes.append(helper.make_node("Relu", [f"product{layer}"], [f"x{layer + 1}"], f"relu{layer}"))
        first, last = (helper.make_tensor_value_info(f"x{i}", kind, [1, width]) for i in (0, count))
        graph = helper.make_graph(nodes, name, [first], [last], weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)

    return once(f"{name}.onnx", write)


def pickled(name, source):
    return once(
        name, lambda path, folder: torch.save({k: v.clone() for k, v in load_file(source(folder)).items()}, path)
    )


def llama(tensors):
    """The model that the bf16 weights are the layers of, with its ends cut to nothing."""
    sizes = {"hidden_size": WIDTH, "intermediate_size": INNER, "num_attention_heads": WIDTH // 64}
    config = LlamaConfig(vocab_size=8, num_hidden_layers=8, num_key_value_heads=KEY_WIDTH // 64, **sizes)
    return LlamaForCausalLM.from_pretrained(None, config=config, state_dict=tensors, dtype=torch.bfloat16)


def made_up(name, **sizes):
    return once(name, lambda path, _: write_decoder(path, **sizes))


def experts(shards):
    """About 100,000 tensors."""
    return made_up(f"experts-{shards}", layers=64, width=32, inner=32, experts=512, shards=shards)


def write_adapter(path, folder):
    settings = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(llama(load_file(BF16(folder))), settings).save_pretrained(path, save_embedding_layers=False)


ADAPTER = once("adapter", write_adapter)
SMOLLM2 = folder_from_hub("HuggingFaceTB/SmolLM2-1.7B-Instruct")
VOCABULARY = made_up("vocabulary", layers=2, width=1024, inner=4096, vocabulary=260_000)
BF16, F32, MATMULS = language_model(torch.bfloat16, 8), language_model(torch.float32, 4), chain("matmuls", 16)
INPUTS = {
    "bf16": BF16,
    "f16": language_model(torch.float16, 8),
    "f32": F32,
    "bf16 .bin": pickled("llm-bfloat16.bin", BF16),
    "Flux": saved("flux", flux),
    "one huge tensor": one_matrix("huge", 65536, 8192),
    "wide rows": one_matrix("wide", 256, 1 << 20),
    "narrow rows": one_matrix("narrow", 1 << 23, 32),
    "100,000 tensors": saved("many", tiny_tensors),
    "int4": converted("int4.safetensors", BF16, "--quantize int4"),
    "fp8": converted("fp8.safetensors", BF16, "--quantize fp8:block128"),
    "nvfp4": converted("nvfp4.safetensors", BF16, "--quantize nvfp4"),
    "GPTQ": packed_model("gptq", gptq, quant_method="gptq"),
    "GPTQ, reordered": packed_model("reordered", lambda *shape: gptq(*shape, torch.randperm), quant_method="gptq"),
    "AWQ": packed_model("awq", awq, quant_method="awq"),
    "gpt-oss": packed_model("gpt-oss", gpt_oss),
    "NF4": packed_model("nf4", nf4),
    "bf16 .ingot": converted("llm-bfloat16.safetensors.ingot", BF16),
    "f32 .ingot": converted("llm-float32.safetensors.ingot", F32),
    "bf16 .zst": converted("llm-bfloat16.safetensors.zst", BF16),
    "SmolLM2-135M": from_hub("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"),
    "SmolLM2-360M": folder_from_hub("HuggingFaceTB/SmolLM2-360M-Instruct"),
    "SmolLM2-1.7B": SMOLLM2,
    "1.7B q4_k_m": converted("smollm2-1.7b-q4_k_m.gguf", SMOLLM2, "--quantize q4_k_m"),
    "500 shards": experts(500),
    "5,000 shards": experts(5000),
    "260,000 tokens": VOCABULARY,
    "260,000 tokens, GGUF": converted("vocabulary.gguf", VOCABULARY, "--quantize q8_0"),
    "BERT": from_hub("google-bert/bert-base-uncased", "model.safetensors"),
    "ONNX": MATMULS,
    "ONNX int4": converted("matmuls-int4.onnx", MATMULS, "--quantize int4:g32"),
    "ONNX float_data": chain("typed_fields", 4, raw=False),
    "ONNX f16 varints": chain("typed_halves", 8, dtype=np.float16, raw=False),
    "ONNX, 50,000 nodes": chain("many_nodes", 25_000, width=32, inner=32),
    "MiniLM, ONNX": from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "Kokoro, ONNX": from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
