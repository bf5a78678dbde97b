import csv
import json

import numpy as np
import onnx
import pytest
from handmade import DTYPES, normal, read, write
from onnx_support import build
from safetensors import safe_open
from safetensors.numpy import save_file


def test_stats_and_extract_agree_with_numpy_for_every_dtype(ingot, tmp_path):
    values = np.abs(normal(90, 77, dtype=np.float64)) * 900 + 0.01
    tensors = {name: values.astype(dtype) for name, dtype in DTYPES.items()}
    source = write(tmp_path / "m.safetensors", tensors)
    report = ingot.json("stats", source, "--quantiles")
    for row in report["tensors"]:
        stored = tensors[row["name"]]
        extracted = ingot.values(source, row["name"])
        assert np.array_equal(extracted, stored.astype(extracted.dtype))
        assert extracted.dtype == (stored.dtype if stored.dtype.isbuiltin == 1 else np.float32)
        if row["name"] == "C64":
            assert row["mean"] is None
            continue
        exact = stored.astype(np.float64)
        assert (row["min"], row["max"], row["zeros"]) == (exact.min(), exact.max(), (exact == 0).sum())
        assert (row["mean"], row["std"]) == pytest.approx((exact.mean(), exact.std()), rel=1e-12)
        assert row["quantiles"] == np.quantile(exact, report["quantile_levels"], method="lower").tolist()


def test_stats_leave_out_what_is_not_finite(ingot, tmp_path):
    tensors = {"some": np.float32([1, np.nan, np.inf, 3, 0]), "none": np.float32([np.nan]), "empty": normal(0)}
    rows = ingot.tensors("stats", write(tmp_path / "m.safetensors", tensors))
    assert [rows["some"][key] for key in ("min", "max", "zeros", "nan", "inf")] == [0, 3, 1, 1, 1]
    assert rows["none"]["mean"] is None
    assert rows["empty"]["min"] is None


def test_a_clean_copy_is_the_reference_writers_file(ingot, tmp_path):
    tensors = {"b": normal(3), "a": np.arange(5), "é\n": normal(2, dtype=np.float16), "flag": np.array([True])}
    save_file(tensors, tmp_path / "reference.safetensors", {"format": "pt"})
    source = write(tmp_path / "m.safetensors", tensors, {"format": "pt"})
    ingot.run("convert", source, "-o", tmp_path / "copy.safetensors")
    assert (tmp_path / "copy.safetensors").read_bytes() == (tmp_path / "reference.safetensors").read_bytes()


def test_the_value_scan_finds_each_kind(ingot, tmp_path):
    tensors = {"a": normal(8, 8), "twin": normal(8, 8), "turned": normal(8, 8).T, "dead": np.zeros((4, 4), np.float32)}
    source = write(tmp_path / "m.safetensors", tensors | {"n": np.float16([np.nan]), "i": np.float16([np.inf, 1])})
    assert ingot.json("check", source)["findings"] == []
    found = {row["tensor"]: row["message"] for row in ingot.json("check", source, "--values", status=1)["findings"]}
    assert found.keys() == {"a", "dead", "n", "i"}
    assert "identical to twin;" in found["a"]


def test_diff_sees_through_a_prefix(ingot, tmp_path):
    shared = {"x.w": normal(4), "y.w": normal(5)}
    a = write(tmp_path / "a.safetensors", shared | {"z.w": normal(6), "gone": normal(1)}, {"k": "1"})
    changed = {"model.x.w": normal(4), "model.y.w": normal(5) + 1, "model.z.w": normal(2, 3), "new": normal(1)}
    report = ingot.json("diff", a, write(tmp_path / "b.safetensors", changed), status=1)
    assert (report["only_in_a"], report["only_in_b"], report["prefix_b"]) == (["gone"], ["new"], "model.")
    assert [row["max_abs_error"] for row in report["tensors"]] == pytest.approx([0, 1])
    assert report["reshaped"] == [{"name": "z.w", "a": [6], "b": [2, 3]}]
    assert report["metadata"] == [{"key": "k", "a": "1", "b": None}]
    ingot.run("diff", a, a)


def test_edits_ride_on_the_plan_and_its_recipe(ingot, tmp_path):
    tensors = dict.fromkeys(["net.a", "net.b", "ema.a"], normal(2))
    source = write(tmp_path / "m.safetensors", tensors, {"format": "pt", "old": "1"})
    edits = ["--drop", "ema.*", "--rename", "net.=", "--remove-metadata", "old", "--set-metadata", "new=a=b"]
    ingot.run("convert", source, "-o", tmp_path / "a.safetensors", *edits, "--save-recipe", tmp_path / "plan.json")
    ingot.run("convert", source, "-o", tmp_path / "b.safetensors", "--recipe", tmp_path / "plan.json")
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert list(read(tmp_path / "a.safetensors")) == ["a", "b"]
    assert safe_open(tmp_path / "a.safetensors", "numpy").metadata() == {"format": "pt", "new": "a=b"}

    assert "net.a" in ingot.refusal("convert", source, "-o", tmp_path / "c.safetensors", "--rename", "ema.=net.")
    assert not (tmp_path / "c.safetensors").exists()


def test_names_stay_text(ingot, tmp_path):
    name = '=cmd|"x",\x1b[2J\u009b<b>'
    source = write(tmp_path / "m.safetensors", {name: np.float32([np.nan])}, {name: name})
    for command in (["info"], ["stats"], ["convert", "--dry-run"], ["info", "--json"]):
        assert not {"\x1b", "\u009b"} & set(ingot.run(*command, source).stdout)
    assert "\x1b" not in ingot.run("check", source, "--values", status=1).stdout
    assert json.loads(ingot.run("info", source, "--json", "--csv", tmp_path / "t.csv").stdout)["metadata"][name] == name
    with (tmp_path / "t.csv").open(newline="") as table:
        assert list(csv.reader(table))[1] == ["'" + name, "f32", "[1]", "1", "4"]


def test_dtypes_answers_for_any_spelling(ingot):
    row = ingot.json("dtypes", "torch.Float16")
    assert [row[key] for key in ("name", "bits", "safetensors", "onnx_id", "io_code")] == ["f16", 16, "F16", 10, 8]
    assert ingot.json("dtypes", "INT4")["safetensors"] is None
    assert "float128" in ingot.refusal("dtypes", "float128")
    assert {row["safetensors"] for row in ingot.json("dtypes")["dtypes"]} > DTYPES.keys()


def test_untrained_tokens_are_a_finding_and_no_problem(ingot, tmp_path):
    table = normal(1000, 64)
    table[0] = 0
    source = write(tmp_path / "m.safetensors", {"wte.weight": table, "wpe.weight": np.cumsum(normal(1000, 64), 0)})
    assert ingot.json("check", source, "--values")["findings"] == []
    table[7] *= 1e-3
    table[501:510] = table[500] * (1 + 0.01 * normal(9, 64))
    write(source, {"wte.weight": table})
    [finding] = ingot.json("check", source, "--values")["findings"]
    assert "12 rows that look untrained: 0, 7, 500 and 9 more" in finding["message"]


def test_a_numbered_onnx_weight_has_its_nodes_path(ingot, tmp_path):
    graph = "(float[1,64] x) => (float[1,64] y) { h = MatMul(x, val_1)  y = MatMul(h, val_2) }"
    model = build(graph, val_1=normal(64, 64), val_2=normal(64, 64))
    for node, name in zip(model.graph.node, ("/layer.0/query/MatMul", "/layer.0/output/MatMul"), strict=True):
        node.name = name
    onnx.save(model, source := tmp_path / "m.onnx")
    assert ingot.tensors("info", source)["val_1"]["path"] == "layer.0.query.weight"
    assert list(ingot.tensors("stats", source, "--only", "*.output.*")) == ["val_2"]
