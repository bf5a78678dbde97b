"""`stats --spectrum`, judged by NumPy's singular value decomposition."""

import ml_dtypes
import numpy as np
import pytest
from handmade import normal, write

MATRICES = {
    "random": normal(900, 700),
    "wide": normal(40, 3000, dtype=ml_dtypes.bfloat16),
    "tiny": normal(3, 5),
    "row": normal(1, 70),
    "odd": normal(333, 101, dtype=np.float16),
    "convolution": normal(24, 8, 3, 3),
    "rank 16": normal(800, 16) @ normal(16, 600),
    "identity": np.eye(500, dtype=np.float32),
    "ones": np.ones((400, 400), np.float32),
    "minute": normal(100, 90) * np.float32(1e-25),
    "vast": normal(100, 90) * np.float32(1e25),
    "integers": (normal(64, 64) * 1000).astype(np.int8),
}


def test_singular_values_and_stable_rank(ingot, tmp_path):
    path = write(tmp_path / "m.safetensors", MATRICES)
    rows = ingot.tensors("stats", path, "--spectrum")
    for name, matrix in MATRICES.items():
        expected = np.linalg.svd(matrix.astype(np.float64).reshape(len(matrix), -1), compute_uv=False)
        found = rows[name]["singular_values"]
        assert found == pytest.approx(expected[:32], rel=0, abs=expected[0] * 2e-3), name
        assert found[0] == pytest.approx(expected[0], rel=1e-5, abs=0), name
        assert rows[name]["stable_rank"] == pytest.approx((expected**2).sum() / expected[0] ** 2, rel=1e-4), name
    assert rows == ingot.tensors("stats", path, "--spectrum", "--threads", 1)


def test_what_has_no_spectrum(ingot, tmp_path):
    tensors = {"vector": normal(9), "nan": np.float32([[1, np.nan]]), "empty": normal(0, 4), "zeros": np.zeros((4, 3))}
    rows = ingot.tensors("stats", write(tmp_path / "m.safetensors", tensors), "--spectrum")
    assert {name: row["singular_values"] for name, row in rows.items() if "stable_rank" in row} == {"zeros": [0, 0, 0]}
