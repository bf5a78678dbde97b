"""What `diff` and `check` say of a changed copy, judged by NumPy."""

import numpy as np
import pytest
from handmade import normal, write


def test_a_nan_is_the_headline_and_its_tensor_comes_first(ingot, tmp_path):
    tensors = {name: normal(40, 40) for name in ("a", "b", "z")}
    broken = tensors["z"].copy()
    broken[3, 4] = np.nan
    a = write(tmp_path / "a.safetensors", tensors)
    b = write(tmp_path / "b.safetensors", tensors | {"a": tensors["a"] * 2, "z": broken})
    _, first, *_, headline = ingot.run("diff", a, b, status=1).stdout.splitlines()
    assert first.split()[0] == "z"
    assert "exact" not in first
    assert "NaN or Inf in 1 value, in z" in headline
    assert ingot.json("diff", a, b, status=1)["tensors"][0]["name"] == "z"
    assert "--values" in ingot.run("check", b).stdout
    assert "NaN" in ingot.run("check", b, "--values", status=1).stdout


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_relative_change_and_cosine(ingot, tmp_path, dtype):
    before = normal(301, 517, dtype=dtype)
    step = normal(301, 517, dtype=dtype, seed=1)
    after = {"same": before, "near": before + step / 100, "far": step, "opposite": -3 * before, "zero": 0 * before}
    a = write(tmp_path / "a.safetensors", dict.fromkeys(after, before))
    for row in ingot.json("diff", a, write(tmp_path / "b.safetensors", after), status=1)["tensors"]:
        x, y = (array.astype(np.float64).ravel() for array in (before, after[row["name"]]))
        assert row["relative_change"] == pytest.approx(np.linalg.norm(y - x) / np.linalg.norm(x), rel=1e-9)
        cosine = pytest.approx(x @ y / np.linalg.norm(x) / np.linalg.norm(y), abs=1e-9) if y.any() else None
        assert row["cosine"] == cosine
