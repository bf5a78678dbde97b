"""GGUF files that the gguf package wrote, through every command."""

import struct

import gguf
import numpy as np
import pytest

Type = gguf.GGMLQuantizationType


def decodable(kind):
    try:
        gguf.dequantize(np.zeros(gguf.GGML_QUANT_SIZES[kind][1], np.uint8), kind)
    except NotImplementedError:
        return False
    return gguf.GGML_QUANT_SIZES[kind][0] > 1


def write(path, fill, **options):
    writer = gguf.GGUFWriter(path, "made-up", **options)
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def small(writer):
    writer.add_uint32("made-up.count", 7)
    writer.add_float32("made-up.rate", 0.1)
    writer.add_bool("made-up.flag", True)
    writer.add_int64("made-up.large", -(2**62) - 1)
    writer.add_array("made-up.words", [f"wörd {i}" for i in range(100)])
    values = np.random.default_rng(0).standard_normal((6, 64), np.float32)
    writer.add_tensor("plain.weight", values.astype(np.float16))
    writer.add_tensor("odd.bias", values[0, :5])
    writer.add_tensor("blocks.weight", gguf.quantize(values, Type.Q4_0), raw_dtype=Type.Q4_0)


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "m.gguf", small)


def test_every_type_decodes_bit_for_bit(ingot, tmp_path):
    random = np.random.default_rng(1)
    stored = {
        kind: random.integers(0, 256, (2, 3, 512 // size * length), np.uint8)
        for kind, (size, length) in gguf.GGML_QUANT_SIZES.items()
        if decodable(kind)
    }
    assert len(stored) > 20
    path = write(tmp_path / "m.gguf", lambda w: [w.add_tensor(k.name, data, raw_dtype=k) for k, data in stored.items()])
    listed = ingot.tensors("info", path)
    for kind, data in stored.items():
        assert (listed[kind.name]["scheme"], listed[kind.name]["shape"]) == (kind.name.lower(), [2, 3, 512])
        with np.errstate(all="ignore"):
            assert np.array_equal(ingot.values(path, kind.name), gguf.dequantize(data, kind), equal_nan=True), kind


def test_a_copy_and_an_archive_keep_every_byte(ingot, tmp_path, model):
    ingot.run("convert", model, "-o", tmp_path / "copy.gguf")
    ingot.run("pack", model, "-o", tmp_path / "m.gguf.ingot")
    ingot.run("diff", model, tmp_path / "m.gguf.ingot")
    ingot.run("unpack", tmp_path / "m.gguf.ingot", "-o", tmp_path / "back.gguf")
    assert (tmp_path / "copy.gguf").read_bytes() == (tmp_path / "back.gguf").read_bytes() == model.read_bytes()
    assert ingot.tensors("stats", model)["blocks.weight"]["std"] == pytest.approx(
        ingot.values(model, "blocks.weight").std()
    )


def test_metadata_keeps_its_types_through_edits(ingot, tmp_path, model):
    metadata = ingot.json("info", model)["metadata"]
    assert (metadata["made-up.rate"], metadata["made-up.flag"], metadata["made-up.large"]) == (0.1, True, -(2**62) - 1)
    assert metadata["made-up.words"][99] == "wörd 99"
    out = tmp_path / "edited.gguf"
    edits = ["made-up.count=9", "made-up.rate=2", 'made-up.words=["a"]', "general.name=12"]
    ingot.run("convert", model, "-o", out, "--remove-metadata", "made-up.flag", *(f"--set-metadata={e}" for e in edits))
    before, after = gguf.GGUFReader(model), gguf.GGUFReader(out)
    for key, value in {"made-up.count": 9, "made-up.rate": 2.0, "made-up.words": ["a"]}.items():
        assert (after.fields[key].types, after.fields[key].contents()) == (before.fields[key].types, value)
    assert after.fields["general.name"].contents() == "12"
    assert "made-up.flag" not in after.fields
    assert [t.data.tobytes() for t in after.tensors] == [t.data.tobytes() for t in before.tensors]
    assert "u32" in ingot.refusal("convert", model, "--dry-run", "--set-metadata", "made-up.count=-1")


def test_version_two_another_alignment_and_split_files_open(ingot, tmp_path, model):
    older = tmp_path / "older.gguf"
    older.write_bytes(b"GGUF" + struct.pack("<I", 2) + model.read_bytes()[8:])
    ingot.run("diff", model, older)
    aligned = write(tmp_path / "aligned.gguf", lambda w: (w.add_custom_alignment(256), small(w)))
    ingot.run("check", aligned)
    ingot.run("convert", aligned, "-o", tmp_path / "copy.gguf")
    assert (tmp_path / "copy.gguf").read_bytes() == aligned.read_bytes()
    write(tmp_path / "split.gguf", small, split_max_tensors=1, small_first_shard=True)
    ingot.run("diff", model, tmp_path / "split-00003-of-00004.gguf")
    ingot.run("pack", tmp_path / "split-00003-of-00004.gguf", "-o", tmp_path / "packed.gguf.ingot")
    ingot.run("unpack", tmp_path / "packed-00002-of-00004.gguf.ingot", "-o", tmp_path / "back.gguf")
    for part in tmp_path.glob("split-*"):
        assert part.with_name(part.name.replace("split", "back")).read_bytes() == part.read_bytes()


def test_an_unknown_family_goes_to_safetensors_under_its_own_names(ingot, tmp_path, model):
    assert "made-up" in ingot.run("convert", model, "-o", tmp_path / "m.safetensors").stderr
    assert np.array_equal(
        ingot.values(tmp_path / "m.safetensors", "blocks.weight"), ingot.values(model, "blocks.weight")
    )


def test_comfyui_shapes_and_long_names_are_kept(ingot, tmp_path):
    name, values = "block." * 20 + "weight", np.random.default_rng(2).standard_normal((4, 256), np.float32)

    def fill(writer):
        writer.add_array(f"comfy.gguf.orig_shape.{name}", [2, 2, 8, 8, 4])
        writer.add_tensor(name, gguf.quantize(values, Type.Q8_0), raw_dtype=Type.Q8_0)

    path = write(tmp_path / "m.gguf", fill)
    expected = gguf.dequantize(gguf.quantize(values, Type.Q8_0), Type.Q8_0).reshape(2, 2, 8, 8, 4)
    assert np.array_equal(ingot.values(path, name), expected)
    ingot.run("convert", path, "-o", tmp_path / "copy.gguf")
    assert (tmp_path / "copy.gguf").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "status", "words"),
    [
        (lambda data: data[:-40], 1, "blocks.weight"),
        (lambda data: data + b"x" * 64, 1, "trailing"),
        (lambda data: data.replace(b"odd.bias\1\0\0\0\5", b"odd.bias\1\0\0\0\x50"), 1, "overlaps"),
        (lambda data: data[:200], 2, "truncated"),
        (lambda data: data[:4] + struct.pack("<I", 1) + data[8:], 2, "version 1"),
        (lambda data: data[:4] + struct.pack(">I", 3) + data[8:], 2, "big-endian"),
        (lambda data: data[:8] + struct.pack("<Q", 2**60) + data[16:], 2, "limit"),
    ],
)
def test_damage_is_named(ingot, model, damage, status, words):
    model.write_bytes(damage(model.read_bytes()))
    done = ingot.run("check", model, status=status)
    assert words in done.stdout + done.stderr
    assert model.name in done.stdout + done.stderr
