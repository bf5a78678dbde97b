"""Archives, judged by the zstd tool and by a reader written from docs/archive.md."""

import ctypes
import json
import os
import struct
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_support import build, normal
from safetensors.numpy import save_file

FORMS = pytest.mark.parametrize("form", [".zst", ".ingot"])
XXH64 = ctypes.CDLL("libxxhash.so.0").XXH64
XXH64.argtypes, XXH64.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64


def zstd(data, *flags):
    return subprocess.run(["zstd", "-c", *flags], input=data, capture_output=True, check=True).stdout


def checksum(data):
    return XXH64(data, len(data), 0) & 0xFFFFFFFF


def read_frames(archive, start, decode):
    count, descriptor, magic = struct.unpack("<IBI", archive[-9:])
    assert (descriptor, magic) == (0x80, 0x8F92EAB1)
    table = archive[-(17 + 12 * count) :]
    assert struct.unpack("<II", table[:8]) == (0x184D2A5E, len(table) - 8)
    *entries, seal = struct.iter_unpack("<III", table[8:-9])
    assert seal == (12, 0, checksum(b""))
    content = b""
    for packed_size, size, expected in entries:
        part = decode(archive[start : start + packed_size])
        assert (len(part), checksum(part)) == (size, expected)
        content, start = content + part, start + packed_size
    assert archive[start:] == struct.pack("<III", 0x184D2A59, 4, checksum(table)) + table
    return content


def join_planes(frame):
    planes = np.frombuffer(zstd(frame[1:], "-d"), np.uint8).reshape(frame[0] & 0x7F, -1).copy()
    if frame[0] & 0x80:
        low, high = planes[-2:].copy()
        planes[-2], planes[-1] = high << 7 | low & 0x7F, low & 0x80 | high >> 1
    return planes.T.tobytes()


def read_ingot(archive):
    assert archive[:12] == b"\x89INGOT\r\n\1\0\0\0"
    return read_frames(archive, 12, join_planes)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def weights(tmp_path):
    """Large enough that the zstd tool's form of it is spooled only when values are read."""
    types = [np.float64, np.float16, ml_dtypes.bfloat16, np.int8, np.int32]
    tensors = {np.dtype(kind).name: normal(150, 1001, deviation=9).astype(kind) for kind in types}
    save_file(tensors | {"large": normal(1100, 1000), "empty": normal(0)}, tmp_path / "weights.safetensors")
    return tmp_path / "weights.safetensors"


@pytest.fixture
def folder(tmp_path):
    model = tmp_path / "model"
    (model / "notes").mkdir(parents=True)
    shards = {f"layers.{i}.weight": f"model-0000{i}-of-00002.safetensors" for i in (1, 2)}
    for seed, (name, shard) in enumerate(shards.items()):
        save_file({name: normal(256, 256, seed=seed)}, model / shard, {"format": "pt"})
    (model / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    save_file({"variant": normal(64, 64).astype(np.float16)}, model / "model.fp16.safetensors")
    (model / "config.json").write_text('{"dtype": "float32"}')
    (model / "notes/log.txt.zst").write_bytes(zstd(b"not weights"))
    return model


def save_with_data(folder, seed=0):
    (folder / "data").mkdir(parents=True)
    text = "(float[1, 256] x) => (float[1, 256] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    model = build(text, a=normal(256, 256, seed=seed), b=normal(256, 256, seed=seed + 1))
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="data/net.bin")
    return folder / "net.onnx"


def test_the_specification_is_enough_to_read_an_archive(ingot, weights, tmp_path):
    ingot.run("pack", weights, "-o", tmp_path / "a.ingot")
    archive = (tmp_path / "a.ingot").read_bytes()
    assert read_ingot(archive) == weights.read_bytes()
    assert b'"BF16"' in read_ingot((Path(__file__).parents[1] / "fixtures/version-1.safetensors.ingot").read_bytes())
    with pytest.raises(subprocess.CalledProcessError):
        zstd(archive, "-d", "--no-pass-through")


def test_zstd_restores_ours_whole_and_by_frame(ingot, weights, tmp_path):
    ingot.run("pack", weights, "-o", tmp_path / "a.zst")
    archive = (tmp_path / "a.zst").read_bytes()
    assert zstd(archive, "-d") == read_frames(archive, 0, lambda frame: zstd(frame, "-d")) == weights.read_bytes()


@FORMS
def test_round_trip_on_any_number_of_threads(ingot, weights, tmp_path, form):
    one, many = tmp_path / f"one{form}", tmp_path / f"many{form}"
    ingot.run("pack", weights, "-o", one, "--threads", 1)
    assert ingot.json("pack", weights, "-o", many, "--threads", 16)["output_bytes"] == many.stat().st_size
    assert one.read_bytes() == many.read_bytes()
    ingot.run("diff", weights, one)
    ingot.run("unpack", one, "-o", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == weights.read_bytes()
    assert "exists already" in ingot.refusal("pack", weights, "-o", one)
    assert "never replaced" in ingot.refusal("pack", one, "-o", one, "--force")
    assert "not compressed" in ingot.refusal("unpack", weights, "-o", tmp_path / "other")


@pytest.mark.parametrize(
    "compress",
    [
        lambda data: zstd(data, f"--stream-size={len(data)}"),
        lambda data: zstd(data, "--long=31"),
        lambda data: zstd(data[:-999], f"--stream-size={len(data) - 999}") + zstd(data[-999:]),
    ],
    ids=["with its size", "from a pipe, with a long window", "two frames"],
)
@pytest.mark.parametrize("trailer", [b"", b"trailing bytes"])
def test_opens_what_the_zstd_tool_made(ingot, weights, tmp_path, compress, trailer):
    packed = tmp_path / "tool.safetensors.zst"
    packed.write_bytes(compress(weights.read_bytes() + trailer))
    ingot.run("diff", packed, weights)
    ingot.run("unpack", packed, "-o", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == weights.read_bytes() + trailer


@pytest.mark.parametrize(
    ("harm", "cause"),
    [(lambda data: data[:-9], "truncated"), (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "damaged")],
)
def test_a_harmed_stream_is_listed_but_gives_no_values(ingot, weights, tmp_path, harm, cause):
    packed = tmp_path / "tool.safetensors.zst"
    packed.write_bytes(harm(zstd(weights.read_bytes())))
    assert ingot.tensors("info", packed) == ingot.tensors("info", weights)
    assert cause in ingot.refusal("extract", packed, "float64", "-o", tmp_path / "out.npy")
    assert cause in ingot.refusal("unpack", packed, "-o", tmp_path / "back")
    assert sorted(os.listdir(tmp_path)) == [packed.name, weights.name]


def safetensors_head(size):
    header = json.dumps({"a": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return struct.pack("<Q", len(header)) + header


@pytest.mark.parametrize(
    ("head", "cause"),
    [(b"", "zeros"), (safetensors_head(1 << 36), "bomb"), (safetensors_head(4), "bomb")],
    ids=["no header", "a vast tensor", "an endless trailer"],
)
def test_a_file_that_expands_without_bound_is_refused(ingot, tmp_path, head, cause):
    bomb = tmp_path / "bomb.safetensors.zst"
    bomb.write_bytes(zstd(head + bytes(1 << 20)) + zstd(bytes(1 << 26)) * 1024)
    assert cause in ingot.refusal("stats", bomb)


@FORMS
@pytest.mark.parametrize("entry", ["", "model.safetensors.index.json"])
def test_a_folder_packs_file_by_file(ingot, folder, tmp_path, form, entry):
    packed = tmp_path / f"packed{form}"
    ingot.run("pack", folder / entry, "-o", packed)
    assert set(tree(packed)) == {name + form * name.endswith(".safetensors") for name in tree(folder)}
    ingot.run("diff", folder, packed / entry)
    ingot.run("unpack", packed / entry, "-o", tmp_path / "back")
    assert tree(tmp_path / "back") == tree(folder)
    for source, out in [(folder, "a"), (packed, "b")]:
        ingot.run("convert", source, "--cast", "bf16", "-o", tmp_path / out)
    assert tree(tmp_path / "a") == tree(tmp_path / "b")


def test_replacing_a_folder_leaves_no_other_form_to_be_read_instead(ingot, folder, tmp_path):
    ingot.run("convert", folder, "-o", tmp_path / "reused")
    ingot.run("pack", folder, "-o", tmp_path / "reused", "--force")
    assert not list((tmp_path / "reused").glob("*.safetensors"))
    ingot.run("convert", folder, "-o", tmp_path / "reused", "--force")
    assert not list((tmp_path / "reused").glob("model-*.ingot"))


def test_a_missing_file_stops_a_pack(ingot, folder, tmp_path):
    (folder / "model-00002-of-00002.safetensors").unlink()
    assert "00002-of" in ingot.refusal("pack", folder, "-o", tmp_path / "out.ingot")
    net = save_with_data(tmp_path / "net")
    (net.parent / "data/net.bin").unlink()
    assert "net.bin" in ingot.refusal("pack", net, "-o", tmp_path / "out.ingot")
    assert not (tmp_path / "out.ingot").exists()


@FORMS
def test_onnx_takes_its_data_along(ingot, tmp_path, form):
    net, packed = save_with_data(tmp_path / "net"), tmp_path / f"packed/net.onnx{form}"
    ingot.run("pack", net, "-o", packed)
    assert set(tree(packed.parent)) == {packed.name, f"data/net.bin{form}"}
    ingot.run("diff", net, packed)
    ingot.run("unpack", packed, "-o", tmp_path / "back/net.onnx")
    assert tree(tmp_path / "back") == tree(net.parent)
    ingot.run("unpack", packed, "-o", net.with_name("twin.onnx"))
    other = save_with_data(tmp_path / "other", seed=5)
    assert "another model" in ingot.refusal("pack", other, "-o", packed.with_name(f"other{form}"), "--force")


@FORMS
def test_an_onnx_export_replaces_its_packed_data(ingot, tmp_path, form):
    net, out = save_with_data(tmp_path / "net"), tmp_path / f"out/net.onnx{form}"
    for _ in range(2):
        ingot.run("convert", net, "-o", out, "--force")
    assert [Path(name).suffix for name in tree(out.parent)] == [form, form]
    ingot.run("diff", net, out)


def test_damage_in_an_onnx_archive_spares_the_other_tensors(ingot, tmp_path):
    net, packed = tmp_path / "inline.onnx", tmp_path / "net.ingot"
    onnx.save(onnx.load(save_with_data(tmp_path / "net")), net)
    ingot.run("pack", net, "-o", packed)
    archive = bytearray(packed.read_bytes())
    archive[len(archive) // 4] ^= 4
    packed.write_bytes(archive)
    assert [finding["tensor"] for finding in ingot.json("check", packed, "--values", status=1)["findings"]] == ["a"]
    assert np.array_equal(ingot.values(packed, "b"), ingot.values(net, "b"))


@FORMS
@pytest.mark.parametrize("name", ["out", "out.safetensors"])
def test_convert_compresses_by_extension(ingot, folder, tmp_path, form, name):
    flags = ["--cast", "bf16"] if name == "out" else ["--quantize", "fp8", "--for", "comfyui"]
    ingot.run("convert", folder, *flags, "-o", tmp_path / "plain" / name)
    ingot.run("convert", folder, *flags, "-o", tmp_path / (name + form))
    ingot.run("unpack", tmp_path / (name + form), "-o", tmp_path / "back" / name)
    assert tree(tmp_path / "back") == tree(tmp_path / "plain")
