"""Single files as people really have them."""

import json
import struct

import numpy as np
import pytest
from handmade import entry, read_raw, write_raw
from safetensors import safe_open
from safetensors.numpy import load_file

W = entry("F32", [4], 0, 16)
DATA = np.float32([1, 2, 3, 4]).tobytes()


def messages(ingot, path):
    return " ".join(row["message"] for row in ingot.json("check", path, status=1)["findings"])


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>Sign in</html>", "HTML"),
        (b"", "empty"),
        (b"PK\x03\x04" + bytes(60), "zip archive that lacks its end"),
        (b"GGUF\x01\0\0\0" + bytes(16), "GGUF"),
        (bytes(4096), "zeros"),
    ],
)
def test_says_what_a_file_really_is(ingot, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    refusal = ingot.refusal("info", tmp_path / name)
    assert name in refusal
    assert cause in refusal


@pytest.mark.parametrize(
    ("header", "data", "cause"),
    [
        ({"w": W}, DATA + bytes(16), "16 trailing bytes"),
        ({"w": entry("F32", [4], 8, 24)}, bytes(8) + DATA, "gap of 8 bytes"),
        ({"w": W, "tied": W}, DATA, "overlaps"),
        (b'{"w":{"dtype":"F32","shape":[4],"data_offsets":[0,16]}}\0\0', DATA, "NUL"),
        (
            b'{"w":%s,"w":%s}' % (json.dumps(W | {"dtype": "I32"}).encode(), json.dumps(W).encode()),
            DATA,
            "duplicate",
        ),
    ],
)
def test_a_clean_copy_repairs(ingot, tmp_path, header, data, cause):
    source = write_raw(tmp_path / "in.safetensors", header, data)
    assert cause in messages(ingot, source)
    ingot.run("convert", source, "-o", tmp_path / "out.safetensors")
    assert load_file(tmp_path / "out.safetensors")["w"].tolist() == [1, 2, 3, 4]
    ingot.run("check", tmp_path / "out.safetensors")


@pytest.mark.parametrize(
    ("broken", "data", "cause"),
    [
        (entry("F32", [4], 16, 32), DATA[:8], "8 bytes of it are missing"),
        (entry("F32", [5], 16, 32), DATA, "does not match"),
        (entry("F32", [2**40, 2**40], 16, 32), DATA, "impossibly large"),
        (entry("F32", [-4], 16, 32), DATA, "valid"),
        (entry("F32", [4], 32, 16), DATA, "valid"),
        (7, b"", "valid"),
    ],
)
def test_one_bad_tensor_does_not_hide_the_rest(ingot, tmp_path, broken, data, cause):
    source = write_raw(tmp_path / "in.safetensors", {"w": W, "bad": broken}, DATA + data)
    assert cause in messages(ingot, source)
    assert ingot.tensors("stats", source)["w"]["mean"] == 2.5
    assert "bad" in ingot.refusal("convert", source, "-o", tmp_path / "out.safetensors")
    assert "bad" in ingot.refusal("extract", source, "bad", "-o", tmp_path / "bad.npy")
    ingot.run("convert", source, "-o", tmp_path / "out.safetensors", "--drop", "bad")
    assert list(load_file(tmp_path / "out.safetensors")) == ["w"]


def test_tensors_that_partly_overlap_are_not_exported(ingot, tmp_path):
    source = write_raw(tmp_path / "in.safetensors", {"w": W, "v": entry("F32", [4], 8, 24)}, DATA + bytes(8))
    assert "overlaps" in ingot.refusal("convert", source, "-o", tmp_path / "out.safetensors")


def test_metadata_that_is_not_text_becomes_text(ingot, tmp_path):
    source = write_raw(tmp_path / "in.safetensors", {"__metadata__": {"n": 0, "j": {"a": [1]}}, "w": W}, DATA)
    assert "not a string" in messages(ingot, source)
    ingot.run("convert", source, "-o", tmp_path / "out.safetensors")
    assert safe_open(tmp_path / "out.safetensors", "numpy").metadata() == {"n": "0", "j": '{"a": [1]}'}


@pytest.mark.parametrize("shapes", [[], [[], [0], [2, 0]]])
def test_empty_things_survive(ingot, tmp_path, shapes):
    header = {f"t{i}": entry("F32", shape, 4 if shape else 0, 4) for i, shape in enumerate(shapes)}
    source = write_raw(tmp_path / "in.safetensors", {"__metadata__": {"k": "v"}} | header, DATA[: 4 if shapes else 0])
    ingot.run("check", source, "--values")
    ingot.run("convert", source, "-o", tmp_path / "out.safetensors", "--cast", "f16")
    assert [list(array.shape) for _, array in sorted(load_file(tmp_path / "out.safetensors").items())] == shapes
    assert ingot.json("info", tmp_path / "out.safetensors")["metadata"] == {"k": "v"}


def test_what_cannot_be_decoded_is_copied_untouched(ingot, tmp_path):
    header = {"w": W, "new": entry("F3_E1M1", [8], 16, 19), "six": entry("F6_E2M3", [4], 19, 22)}
    source = write_raw(tmp_path / "in.safetensors", header, DATA + b"abcdef")
    assert ingot.tensors("info", source)["new"]["dtype"] == "F3_E1M1"
    ingot.run("convert", source, "-o", tmp_path / "out.safetensors", "--cast", "f16")
    written, data = read_raw(tmp_path / "out.safetensors")
    assert [row["dtype"] for row in written.values()] == ["F16", "F6_E2M3", "F3_E1M1"]
    assert data[8:] == b"defabc"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (struct.pack("<Q", 2**40) + b"{}", "limit"),
        (struct.pack("<Q", 100) + b"{}", "truncated"),
        (struct.pack("<Q", 6) + b'{"w":[', "JSON"),
        (struct.pack("<Q", 5) + b"{} {}", "damaged"),
        (struct.pack("<Q", 8) + b'{"\xff":{}}', "JSON"),
    ],
)
def test_an_unreadable_header_is_named(ingot, tmp_path, content, cause):
    (tmp_path / "m.safetensors").write_bytes(content)
    assert cause in ingot.refusal("check", tmp_path / "m.safetensors")


def test_too_many_dimensions_are_refused(ingot, tmp_path):
    source = write_raw(tmp_path / "m.safetensors", {"w": entry("F32", [1] * 65, 0, 4)}, DATA[:4])
    assert "limit" in ingot.refusal("info", source)
