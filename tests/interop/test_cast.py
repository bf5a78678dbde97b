import ml_dtypes
import numpy as np
import pytest
from handmade import DTYPES, entry, normal, read, write, write_raw
from safetensors import safe_open

TARGETS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
}
SMALL_FLOATS = [dtype for name, dtype in DTYPES.items() if name.startswith(("F8", "F16", "BF16"))]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_pattern(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def boundaries(dtype):
    """Every tie between two values of the type, and its neighbours in f32."""
    values = np.unique(every_pattern(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    ties = ((values[:-1] + values[1:]) / 2).astype(np.float32)
    return np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])


@pytest.fixture
def cast(ingot, tmp_path):
    def run(tensors, *flags, metadata=None):
        source = write(tmp_path / "in.safetensors", tensors, metadata)
        run.planned = ingot.tensors("convert", source, "--dry-run", *flags)
        run.said = ingot.run("convert", source, "-o", tmp_path / "out.safetensors", "--force", *flags).stderr
        return read(tmp_path / "out.safetensors")

    return run


@pytest.mark.parametrize("name", TARGETS)
def test_every_pattern_and_boundary_matches_ml_dtypes(cast, name):
    target = TARGETS[name]
    sources = {np.dtype(dtype).name: every_pattern(dtype) for dtype in SMALL_FLOATS}
    if target in SMALL_FLOATS:
        sources["boundaries"] = boundaries(target)
    for key, values in sources.items():
        wide = values.astype(np.float32)
        fits = np.isfinite(wide.astype(target).astype(np.float64)) | np.isnan(wide)
        sources[key] = values[fits]
    for key, result in cast(sources, "--cast", name).items():
        expected = sources[key].astype(np.float32).astype(target)
        is_nan = np.isnan(expected.astype(np.float64))
        assert result.dtype == expected.dtype, key
        assert np.array_equal(np.isnan(result.astype(np.float64)), is_nan), key
        assert result[~is_nan].tobytes() == expected[~is_nan].tobytes(), key


def test_four_bit_floats_widen(ingot, tmp_path):
    source = write_raw(tmp_path / "in.safetensors", {"w": entry("F4", [2, 8], 0, 8)}, bytes.fromhex("1032547698badcfe"))
    ingot.run("convert", source, "--cast", "f16", "-o", tmp_path / "out.safetensors")
    expected = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float16)
    assert read(tmp_path / "out.safetensors")["w"].tobytes() == expected.tobytes()


def test_f64_is_rounded_once(cast):
    just_over_a_tie = np.array([1 + 2.0**-8 + 2.0**-40])
    assert cast({"w": just_over_a_tie}, "--cast", "bf16")["w"][0] == 1 + 2.0**-7


def test_an_overflow_keeps_the_tensor_unless_clamped(cast):
    tensors = {"w": np.float32([448, 464, 465, 1000, -1000]), "edge": np.float32([464])}
    result = cast(tensors, "--cast", "fp8")
    assert result["w"].tobytes() == tensors["w"].tobytes()
    assert result["edge"].tobytes() == b"\x7e"
    assert "overflow" in cast.planned["w"]["kept"]
    assert "w: kept" in cast.said

    assert cast(tensors, "--cast", "fp8", "--clamp")["w"].tobytes() == bytes.fromhex("7e7e7e7efe")
    assert cast.planned["w"]["clipped"] == 3
    assert "3 clipped" in cast.said


def test_an_overflow_found_late_still_gives_the_promised_size(ingot, cast, tmp_path):
    late = normal(600, 500)
    late[-1, -1] = 1e6
    result = cast({"a": normal(300, 300), "late": late, "z": normal(9, 9)}, "--cast", "f16")
    assert [str(array.dtype) for array in result.values()] == ["float32", "float16", "float16"]
    assert np.array_equal(result["late"], late)
    planned = ingot.json("convert", tmp_path / "in.safetensors", "--cast", "f16", "--dry-run")
    assert planned["output_bytes"] == (tmp_path / "out.safetensors").stat().st_size


def test_masks_epsilons_integers_and_metadata_survive(cast, tmp_path):
    kept = {"mask": np.float32(-3.4028235e38), "epsilon": np.float32(1e-12), "position_ids": np.arange(4)}
    metadata = {"format": "pt", "config": "{}"}
    result = cast({**kept, "w": np.float32([20000, -np.inf])}, "--cast", "f16", metadata=metadata)
    assert result["w"].dtype == np.float16
    assert result["w"].tolist() == [20000, -np.inf]
    for name, value in kept.items():
        assert (result[name].dtype, result[name].tobytes()) == (value.dtype, value.tobytes())
    assert "vanish" in cast.planned["epsilon"]["kept"]
    assert safe_open(tmp_path / "out.safetensors", "numpy").metadata() == metadata


def test_integers_are_cast_only_where_they_fit(cast):
    tensors = {"fits": np.int64([0, 2**63 - 1]), "negative": np.int8([-1]), "float": np.float32([1])}
    result = cast(tensors, "--cast", "u64")
    assert {name: str(array.dtype) for name, array in result.items()} == {
        "fits": "uint64",
        "negative": "int8",
        "float": "float32",
    }
    assert result["fits"][1] == 2**63 - 1
    assert cast({"w": np.uint64([2**63])}, "--cast", "i64")["w"].dtype == np.uint64
    assert cast({"w": np.int32([-300, 5, 300])}, "--cast", "i8", "--clamp")["w"].tolist() == [-128, 5, 127]


def test_the_reported_error_is_numpys(cast):
    before = normal(100, 999)
    error = cast({"w": before}, "--cast", "bf16")["w"].astype(np.float64) - before
    assert cast.planned["w"]["max_abs_error"] == np.abs(error).max()
    sqnr = 10 * np.log10(np.square(before, dtype=np.float64).sum() / np.square(error).sum())
    assert cast.planned["w"]["sqnr_db"] == pytest.approx(sqnr, abs=1e-9)


def test_only_and_keep_narrow_the_selection(ingot, cast, tmp_path):
    result = cast(dict.fromkeys(["a.x", "a.y", "b.x"], normal(2)), "--cast", "f16", "--only", "a.*", "--keep", "*.y")
    assert [name for name, array in result.items() if array.dtype == np.float16] == ["a.x"]
    refusal = ingot.refusal("convert", tmp_path / "in.safetensors", "--dry-run", "--cast", "f16", "--keep", "nope*")
    assert "nope*" in refusal
