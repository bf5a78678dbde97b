"""Runs the fuzzers, seeded with files that we generate. Finds are saved in build-sanitized/finds/."""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from built import CLI

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests/interop"))

import ml_dtypes  # noqa: E402
import numpy as np  # noqa: E402
import onnx  # noqa: E402
import tiny_decoders  # noqa: E402
from handmade import json_tensor, normal, write, write_folder  # noqa: E402
from onnx_support import CONVERSIONS, build  # noqa: E402
from pickle_seeds import make_pickle_seeds  # noqa: E402

BUILD = ROOT / "build-sanitized"
NAMES = [
    "safetensors",
    "folder",
    "onnx",
    "gguf",
    "tokenizer",
    "pytorch",
    "numpy",
    "adapter",
    "zstd",
    "archive",
    "recipe",
]
FP8 = ml_dtypes.float8_e4m3fn
PACKED = {"l.qzeros": np.ones((2, 1), np.int32), "l.scales": normal(2, 8, dtype=np.float16)}
#: Other tools' layouts: their tensors, and their quantization_config.
LAYOUTS = [
    (PACKED | {"l.qweight": np.ones((2, 8), np.int32), "l.g_idx": np.arange(16) // 8}, {"quant_method": "gptq"}),
    (PACKED | {"l.qweight": np.ones((16, 1), np.int32)}, {"quant_method": "awq", "group_size": 8}),
    ({"l.weight": np.ones((3, 5), FP8), "l.weight_scale_inv": normal(2, 3)}, {"weight_block_size": [2, 2]}),
    ({"l.weight": np.ones((2, 2), FP8), "l.scale_weight": normal(1), "scaled_fp8": np.ones(0, FP8)}, {}),
    ({"e.up_proj_blocks": np.ones((2, 2, 1, 16), np.uint8), "e.up_proj_scales": np.ones((2, 2, 1), np.uint8)}, {}),
    (
        {
            "l.weight": np.ones((8, 1), np.uint8),
            "l.weight.absmax": np.ones(2, np.uint8),
            "l.weight.quant_map": normal(16),
            "l.weight.nested_absmax": normal(1),
            "l.weight.nested_quant_map": normal(256),
            "l.weight.quant_state.bitsandbytes__nf4": json_tensor(
                {"blocksize": 8, "shape": [2, 8], "nested_blocksize": 4}
            ),
        },
        {},
    ),
]
GRAPH = """(float[2,64] x, bool c) => (float[2,32] y) {
    h = MatMul(x, w)  s = Softmax(h)  k = Constant()
    y = If(c) <then_branch = a () => (float[2,32] p) { p = local.twice(s) },
               else_branch = b () => (float[2,32] q) { q = Gemm<transB = 1>(s, k) }>
}"""
FUNCTION = '<domain: "local", opset_import: ["" : 17]> twice (i) => (o) { o = Add(i, i) }'


def ingot(*arguments):
    subprocess.run([CLI, *arguments, "--force"], check=True, capture_output=True)


def make_seeds(corpus):
    files = corpus / "safetensors"
    tensors = {"m.0.q_proj.weight": normal(8, 32, dtype=np.float16), "ids": np.arange(3), "norm.weight": normal(4)}
    plain = write(files / "plain.safetensors", tensors, {"format": "pt"})
    for scheme in ("int8", "int4:g16:asym", "fp8", "nvfp4", "mxfp4"):
        ingot("convert", plain, "--quantize", scheme, "-o", files / f"{scheme}.safetensors")
    ingot("convert", plain, "--quantize", "fp8", "--for", "comfyui", "-o", files / "comfyui.safetensors")
    flux = write(files / "flux.safetensors", {"double_blocks.0.img_attn.qkv.weight": normal(32, 64)})
    for scheme in ("int8", "mxfp8", "nvfp4"):
        ingot("convert", flux, "--quantize", scheme, "-o", files / f"comfyui-{scheme}.safetensors")
    for kind, width in (("asym_w4a8_int8", 8), ("w6a8_int8", 12)):
        declared = json_tensor({"format": kind, "convrot_groupsize": 16})
        parts = {"weight": np.ones((2, width), np.int8), "weight_s_rel": normal(2, 1), "weight_s_channel": normal(2)}
        write(files / f"{kind}.safetensors", {f"l.{k}": v for k, v in (parts | {"comfy_quant": declared}).items()})
    for number, (parts, config) in enumerate(LAYOUTS):
        write(files / f"{number}.safetensors", parts, {"quantization_config": json.dumps(config)})
    for number, (parts, config) in enumerate([(tensors, None), *LAYOUTS]):
        shard = write_folder(BUILD / "seed", parts) / "model.safetensors"
        index = {"metadata": {}, "weight_map": dict.fromkeys(parts, "model-00001-of-00001.safetensors")}
        texts = (
            json.dumps({"model_type": "llama", "dtype": "float16", "quantization_config": config}),
            json.dumps(index),
        )
        (corpus / "folder" / str(number)).write_bytes("\0".join([*texts, ""]).encode() + shard.read_bytes())

    model = build(GRAPH, functions=FUNCTION, w=normal(64, 32), k=normal(32, 32))
    onnx.save(model, corpus / "onnx/plain.onnx")
    for name, (flags, _) in CONVERSIONS.items():
        ingot("convert", corpus / "onnx/plain.onnx", *flags, "-o", corpus / f"onnx/{name}.onnx")
    values = onnx.helper.make_tensor("sparse", onnx.TensorProto.BFLOAT16, [2], [1, -1])
    model.graph.sparse_initializer.append(
        onnx.helper.make_sparse_tensor(values, onnx.helper.make_tensor("", 7, [2], [0, 5]), [3, 3])
    )
    model.graph.initializer.append(onnx.helper.make_tensor("text", onnx.TensorProto.STRING, [1], [b"a"]))
    onnx.save(model, BUILD / "seed/m.onnx", save_as_external_data=True, location="weights.data")
    (corpus / "onnx/external.onnx").write_bytes((BUILD / "seed/m.onnx").read_bytes())

    large = write(BUILD / "seed/large.safetensors", {"w": normal(9000, dtype=ml_dtypes.bfloat16), "v": normal(5000)})
    for source in (plain, large):
        ingot("pack", source, "-o", corpus / "archive" / f"{source.name}.ingot")
        ingot("pack", source, "-o", corpus / "zstd" / f"{source.name}.zst")
    subprocess.run(["zstd", "-qf", "--no-check", plain, "-o", corpus / "zstd/stream"], check=True)
    (corpus / "recipe/full").write_bytes((ROOT / "tests/fixtures/recipe-1.json").read_bytes())
    (corpus / "recipe/short").write_text('{"ingot_recipe": 1, "rules": [{"quantize": "int4", "only": ["*q_*"]}]}')


def make_gguf_seeds(corpus):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 704}
    for family in ("llama", "mixtral", "gemma3", "phi3", "gpt_oss"):
        folder = BUILD / "seed" / family
        changes = {"hidden_size": 64} if family == "phi3" else {}
        tiny_decoders.save_model(folder, family, **sizes | changes)
        ingot("convert", folder, "--quantize", "q4_0:pure", "-o", corpus / f"gguf/{family}.gguf")
        names = ("config.json", "tokenizer_config.json", "tokenizer.json", "tokenizer.model")
        parts = [(folder / name).read_bytes() if (folder / name).exists() else b"" for name in names]
        (corpus / "tokenizer" / family).write_bytes(b"\0".join(parts))


def make_adapter_seeds(corpus):
    factors = {"lora_A.weight": normal(2, 4), "lora_B.weight": normal(4, 2), "lora_magnitude_vector": normal(4)}
    adapters = [
        {f"model.l.{name}": part for name, part in (factors | {"lora_B.bias": normal(4)}).items()},
        {f"transformer.transformer_blocks.0.attn.to_k.{name}": part for name, part in factors.items()},
        {"model.embed_tokens.lora_embedding_A": normal(2, 6), "model.embed_tokens.lora_embedding_B": normal(4, 2)},
        {"model.embed_tokens.token_adapter.trainable_tokens_delta": normal(1, 4), "lm_head.weight": normal(7, 4)},
        {"score.weight": normal(3, 4), "model.l.diff": normal(4, 4), "model.l.diff_b": normal(4)},
    ]
    config = {"lora_alpha": 4, "alpha_pattern": {"l": 1}, "modules_to_save": ["score"], "trainable_token_indices": [1]}
    for number, tensors in enumerate(adapters):
        text = json.dumps(config | {"task_type": "SEQ_CLS" if "score.weight" in tensors else "CAUSAL_LM"})
        weights = write(BUILD / "seed/adapter.safetensors", tensors).read_bytes()
        (corpus / "adapter" / str(number)).write_bytes(f"{text}\0".encode() + weights)


def fuzz(name, seconds):
    finds = BUILD / "finds"
    finds.mkdir(exist_ok=True)
    flags = [f"-max_total_time={seconds}", "-rss_limit_mb=2048", "-timeout=60", f"-artifact_prefix={finds}/{name}-"]
    command = [BUILD / f"bin/{name}_fuzzer", BUILD / "corpus" / name, *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    summary = re.findall(r"#\d+\s+DONE\s+cov: \d+", done.stderr) if done.returncode == 0 else [done.stderr[-5000:]]
    print(f"{name}:", *summary, flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("--only", nargs="*", default=NAMES, choices=NAMES)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    for name in NAMES:
        (BUILD / "corpus" / name).mkdir(parents=True, exist_ok=True)
    make_seeds(BUILD / "corpus")
    make_pickle_seeds(BUILD / "corpus")
    make_adapter_seeds(BUILD / "corpus")
    make_gguf_seeds(BUILD / "corpus")
    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(list(pool.map(lambda name: fuzz(name, options.seconds), options.only))) else 1


if __name__ == "__main__":
    sys.exit(main())
