"""The compression jobs. ZipNN gets the same threads, and is fed in pieces that stay in the cache."""

import subprocess

import torch
from harness import CLI, Job
from safetensors_jobs import BF16, F32

THREADS = 2
PIECE = 16 << 20
SMALL_TENSOR = "model.layers.3.input_layernorm.weight"


def zipnn(dtype):
    # ZipNN marks its lossy helpers, which are not used here, with a decorator that torch has since dropped.
    torch.jit.script = lambda function: function
    from zipnn import ZipNN

    return ZipNN(bytearray_dtype=dtype, threads=THREADS)


def zipnn_pack(dtype):
    def run(source, out):
        codec = zipnn(dtype)
        with source.open("rb") as file, out.open("wb") as packed:
            # ZipNN reorders bits in place, so it needs a buffer of its own.
            piece = bytearray(PIECE)
            while size := file.readinto(piece):
                frame = codec.compress(memoryview(piece)[:size])
                packed.write(len(frame).to_bytes(8, "little"))
                packed.write(frame)

    return run


def zipnn_unpack(dtype):
    def run(source, out):
        codec = zipnn(dtype)
        with source.with_suffix(".znn").open("rb") as packed, out.open("wb") as file:
            while size := int.from_bytes(packed.read(8), "little"):
                file.write(codec.decompress(packed.read(size)))

    return run


def packed(model, dtype):
    """The model as an archive, with ZipNN's form of it beside that."""

    def make(folder):
        plain = model(folder)
        archive = plain.with_name(plain.name + ".ingot")
        subprocess.run([CLI, "pack", plain, "-o", archive, "--force"], stdout=subprocess.DEVNULL, check=True)
        if not archive.with_suffix(".znn").exists():
            zipnn_pack(dtype)(plain, archive.with_suffix(".znn"))
        return archive

    return make


def zstd_tool(source, out):
    subprocess.run(["zstd", "-q", "-3", f"-T{THREADS}", source, "-o", out], check=True)


def extract_from_plain(source, out):
    subprocess.run(
        ["/usr/bin/time", "--format=", CLI, "extract", source.with_suffix(""), SMALL_TENSOR, "-o", out],
        stderr=subprocess.DEVNULL,
        check=True,
    )


PACK = ["pack", "{in}", "-o", "{out}", f"--threads={THREADS}"]
UNPACK = ["unpack", "{in}", "-o", "{out}", f"--threads={THREADS}"]
EXTRACT = ["extract", "{in}", SMALL_TENSOR, "-o", "{out}"]
PACKED_BF16, PACKED_F32 = packed(BF16, "bfloat16"), packed(F32, "float32")
JOBS = [
    Job("pack bf16 to .ingot", BF16, PACK, "ZipNN", zipnn_pack("bfloat16"), 2, ".ingot"),
    Job("pack f32 to .ingot", F32, PACK, "ZipNN", zipnn_pack("float32"), 2, ".ingot"),
    Job("unpack bf16 from .ingot", PACKED_BF16, UNPACK, "ZipNN", zipnn_unpack("bfloat16"), 2),
    Job("unpack f32 from .ingot", PACKED_F32, UNPACK, "ZipNN", zipnn_unpack("float32"), 2),
    Job("pack bf16 to .ingot, against zstd", BF16, PACK, "zstd -3 -T2", zstd_tool, 2, ".ingot"),
    Job("pack bf16 to .zst", BF16, PACK, "zstd -3 -T2", zstd_tool, 2, ".zst"),
    Job(
        "one small tensor of a packed 1 GB", PACKED_BF16, EXTRACT, "the unpacked file", extract_from_plain, 0.5, ".npy"
    ),
]
