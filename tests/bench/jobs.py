"""Every job that is timed, with its peers and its targets."""

from functools import partial

import peers
import torch
from timing import Job, Peer

#: The most that a job may take, in floors.
TWICE, THRICE = 2, 3
ONE_THREAD = Peer("one thread", peers.one_thread, 1.8)


def cast(source, dtype, *others):
    return Job(source, f"convert --cast {dtype}", list(others))


def eight_bits(source, scheme, *others):
    return Job(source, f"convert --quantize {scheme}", list(others))


def min_max(source, scheme, *others):
    return Job(source, f"convert --quantize {scheme} --fit minmax", list(others), TWICE)


def search(source, scheme, *others):
    return Job(source, f"convert --quantize {scheme} --fit search", list(others), THRICE)


def other(source, command, *others):
    return Job(source, command, list(others), THRICE)


def usual(source, half="f16"):
    return [cast(source, half), eight_bits(source, "int8"), min_max(source, "int4:g32"), Job(source, "stats")]


def from_quantized(source):
    return [
        Job(source, "convert --cast bf16", [], TWICE),
        other(source, "convert --quantize int8"),
        other(source, "diff"),
    ]


def by_torch(work, at_least=None):
    return Peer("torch", work, at_least)


BF16 = [
    other("bf16", "convert"),
    cast("bf16", "f16", by_torch(peers.cast(torch.float16))),
    cast("bf16", "f32"),
    cast("bf16", "fp8", by_torch(peers.cast(torch.float8_e4m3fn))),
    eight_bits("bf16", "int8"),
    eight_bits("bf16", "fp8", by_torch(peers.fp8, 3)),
    eight_bits("bf16", "fp8:block128"),
    eight_bits("bf16", "fp8:tensor"),
    min_max("bf16", "int4", by_torch(peers.int4, 6)),
    Job(
        "bf16",
        "convert --quantize int4:g32 --fit minmax",
        [Peer("llama-quantize", peers.llama_quantize, 2, "llama-quantize")],
        syncs=False,
    ),
    *(min_max("bf16", scheme) for scheme in ("int4:g32", "int4:asym", "nvfp4", "mxfp4")),
    search("bf16", "int4", by_torch(peers.int4, 3), ONE_THREAD),
    search("bf16", "nvfp4", ONE_THREAD),
    *(
        search("bf16", scheme)
        for scheme in ("int8", "fp8", "fp8:block128", "fp8:tensor", "int4:g32", "int4:asym", "mxfp4")
    ),
    Job("bf16", "convert --dry-run --quantize int4", [ONE_THREAD], most_seconds=1),
    Job("bf16", "convert --dry-run --budget 380MB", [ONE_THREAD], most_seconds=3),
    other("bf16", "convert --quantize int8 -o OUT.safetensors.ingot"),
    other("bf16", "diff"),
    Job("bf16", "stats"),
    Job("bf16", "stats --quantiles --json", [by_torch(peers.statistics, 30)]),
    Job("bf16", "check --values"),
    other(
        "bf16",
        "pack -o OUT.ingot",
        Peer("ZipNN", peers.zipnn_pack("bfloat16"), 2),
        Peer("zstd", peers.zstd, 2),
        ONE_THREAD,
    ),
    other("bf16", "pack -o OUT.zst", Peer("zstd", peers.zstd, 2)),
]
OTHER_FLOATS = [
    *usual("f16", "bf16"),
    cast("f32", "bf16", by_torch(peers.cast(torch.bfloat16), 2)),
    *usual("f32"),
    *(eight_bits(source, "fp8") for source in ("f16", "f32")),
    *(search(source, scheme) for source in ("f16", "f32") for scheme in ("int4", "nvfp4")),
    *(min_max(source, "mxfp4") for source in ("f16", "f32")),
    Job("f32", "stats --quantiles"),
    other("f32", "pack -o OUT.ingot", Peer("ZipNN", peers.zipnn_pack("float32"), 2)),
]
ODD_SHAPES = [
    *(
        job
        for source in ("one huge tensor", "wide rows", "narrow rows")
        for job in (*usual(source), search(source, "int4:g32"))
    ),
    other("one huge tensor", "extract l.weight -o OUT.npy"),
    other("100,000 tensors", "convert"),
    cast("100,000 tensors", "f16", by_torch(peers.cast(torch.float16))),
    eight_bits("100,000 tensors", "int8", Peer("our `check`", peers.check, 1 / 6)),
    Job("100,000 tensors", "check", [Peer("safetensors", peers.list_shapes, 2)]),
    *(Job("100,000 tensors", verb) for verb in ("info", "stats")),
]
QUANTIZED = [
    *(
        job
        for source in ("int4", "fp8", "nvfp4", "GPTQ", "GPTQ, reordered", "AWQ", "NF4")
        for job in from_quantized(source)
    ),
    Job("gpt-oss", "convert --cast bf16", [], TWICE),
    *(Job(source, "stats") for source in ("int4", "GPTQ")),
]
COMPRESSED = [
    other("bf16 .ingot", "unpack", Peer("ZipNN", peers.zipnn_unpack("bfloat16"), 2)),
    other("f32 .ingot", "unpack", Peer("ZipNN", peers.zipnn_unpack("float32"), 2)),
    other("bf16 .zst", "unpack"),
    *(other("bf16 .ingot", command) for command in ("convert --cast f16", "convert --quantize int8", "diff")),
    Job(
        "bf16 .ingot",
        "extract model.layers.3.input_layernorm.weight -o OUT.npy",
        [Peer("unpacked", peers.unpacked_file, 0.5)],
    ),
]
PICKLES_AND_ADAPTERS = [
    Job("bf16 .bin", "info", [Peer("torch.load", peers.torch_load, 20)]),
    other("bf16 .bin", "convert", by_torch(peers.bin_to_safetensors, 2)),
    other("bf16", "convert --merge ADAPTER", Peer("peft", peers.peft_merge, 4)),
    Job("bf16", "convert --merge ADAPTER --quantize int4", [ONE_THREAD]),
]
REAL = [
    job
    for source in ("SmolLM2-135M", "BERT")
    for job in (cast(source, "f16"), eight_bits(source, "int8"), search(source, "int4:g32"))
]
GGUF = [
    *(
        Job(
            "SmolLM2-1.7B",
            f"convert --quantize {mix} -o OUT.gguf",
            [Peer("llama-quantize", peers.llama_quantize_mix, aim, "llama-quantize")],
        )
        for mix, aim in (("q4_k_m", 8), ("iq4_xs", 8), ("q8_0", 3), ("q4_0", 3))
    ),
    *(
        Job("SmolLM2-1.7B", f"convert --quantize {mix} -o OUT.gguf")
        for mix in ("tq1_0", "tq2_0", "q2_k", "q3_k_m", "iq4_nl", "q4_1", "q5_0", "q5_1", "q5_k_m", "q6_k")
    ),
    Job("SmolLM2-1.7B", "convert --quantize q5_k_s -o OUT.gguf", [ONE_THREAD]),
    Job("SmolLM2-1.7B", "convert --budget 1GB -o OUT.gguf", [ONE_THREAD]),
    *(Job("1.7B q4_k_m", command) for command in ("info", "stats", "convert --for transformers -o OUT")),
    Job("1.7B q4_k_m", "diff", against="SmolLM2-1.7B"),
    Job("260,000 tokens", "convert --quantize q4_k_m -o OUT.gguf"),
    *(Job("260,000 tokens, GGUF", command) for command in ("info", "convert --for transformers -o OUT")),
]
EXPERTS = [
    *(
        Job("500 shards", command)
        for command in ("check", "convert --quantize int8 -o OUT", "convert --quantize q4_0 -o OUT.gguf")
    ),
    *(Job(source, "convert --budget 200MB -o OUT") for source in ("500 shards", "5,000 shards")),
]
RUNNING = [
    Job("SmolLM2-360M", f"convert {flags}", others, most_mib=1536)
    for flags, others in (
        ("--quantize q4_0 --fit tuned -o OUT.gguf", [ONE_THREAD]),
        ("--quantize int4 --fit tuned -o OUT", []),
        ("--budget 230MB --fit tuned -o OUT.gguf", [ONE_THREAD]),
        ("--for llama.cpp --quantize q4_0 --dry-run --eval", [ONE_THREAD]),
    )
] + [Job("SmolLM2-360M", "stats --spectrum", [ONE_THREAD])]
COMFYUI = [
    Job("Flux", "convert --quantize nvfp4", [Peer("comfy-kitchen", peers.comfy_kitchen("TensorCoreNVFP4Layout"), 5)]),
    Job("Flux", "convert --quantize mxfp8", [Peer("comfy-kitchen", peers.comfy_kitchen("TensorCoreMXFP8Layout"), 5)]),
    Job("Flux", "convert --quantize int8"),
    *(
        Job(
            "Flux",
            f"convert --quantize {mix} -o OUT.gguf",
            [Peer("llama-quantize", partial(peers.llama_quantize, kind=mix), 2, "llama-quantize")],
        )
        for mix in ("q4_k_m", "q8_0")
    ),
]
ONNX = [
    Job("ONNX", "info", [Peer("onnx.load", peers.onnx_load, 30)]),
    cast("ONNX", "f16 --compute", Peer("onnxruntime", peers.onnx_f16, 20)),
    eight_bits("ONNX", "int8", Peer("onnxruntime", peers.onnx_int8, 25)),
    eight_bits("ONNX", "fp8"),
    min_max("ONNX", "int4:g32", Peer("onnxruntime", peers.onnx_int4, 4)),
    search("ONNX", "int4:g32"),
    other("ONNX", "convert -o OUT.safetensors"),
    Job("ONNX int4", "convert --cast f32", [], TWICE),
    *(
        job
        for source, half in (
            ("ONNX float_data", "f16"),
            ("ONNX f16 varints", "bf16"),
            ("ONNX, 50,000 nodes", "f16"),
            ("MiniLM, ONNX", "f16"),
            ("Kokoro, ONNX", "f16"),
        )
        for job in usual(source, half)[:3]
    ),
    Job("ONNX, 50,000 nodes", "info", [Peer("onnx.load", peers.onnx_load, 2)]),
]
JOBS = [
    *(*BF16, *OTHER_FLOATS, *ODD_SHAPES, *QUANTIZED, *COMPRESSED, *PICKLES_AND_ADAPTERS, *REAL),
    *(*GGUF, *EXPERTS, *RUNNING, *COMFYUI, *ONNX),
]
