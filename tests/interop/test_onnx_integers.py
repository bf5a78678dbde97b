"""Quantized weights stay quantized in onnxruntime's memory, and the layers that read their codes are right."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_runtimes import OLD, run_in
from onnx_support import all_nodes, assert_agrees, build, normal, save, session, sqnr, stored_tensors

ACCURATE, FASTEST = ["--quantize", "int8"], ["--quantize", "int8", "--compute"]
TIED = "(int64[n] x) => (float[n, m] y) { e = Gather(w, x)  t = Transpose(w)  y = MatMul(e, t) }"


def layer(weight, transposed=False, kind="float"):
    nodes = "t = Transpose(w)  y = MatMul(x, t)" if transposed else "y = MatMul(x, w)"
    return build(
        f"({kind}[n, k] x) => ({kind}[n, m] y) {{ {nodes} }}",
        19,
        ir_version=9,
        w=weight.T.copy() if transposed else weight,
    )


def operators(path):
    return [node.op_type for node in all_nodes(onnx.load(path))]


@pytest.fixture
def convert(ingot, tmp_path):
    def run(model, *flags, name="out.onnx"):
        ingot.run("convert", save(model, tmp_path / "source.onnx"), "-o", tmp_path / name, "--force", *flags)
        return tmp_path / name

    return run


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("flags", "least_db"), [(ACCURATE, 70), (["--quantize", "int8:asym"], 70), (FASTEST, 36)])
def test_each_token_is_multiplied_by_the_weight_that_is_shown(ingot, convert, flags, least_db, transposed):
    out = convert(layer(normal(129, 80), transposed), *flags)
    assert "MatMulInteger" in operators(out)
    assert list(ingot.tensors("info", out)) == ["w"]
    weight = ingot.values(out, "w").T if transposed else ingot.values(out, "w")
    x = normal(5, 129) * np.float32([[1], [1e-12], [1e12], [0], [300]])
    for runner in (session(out), session(out, optimize=False), ReferenceEvaluator(str(out))):
        [y] = runner.run(None, {"x": x})
        assert min(sqnr(x[row] @ weight, y[row]) for row in (0, 1, 2, 4)) > least_db
        assert not y[3].any()
        assert not runner.run(None, {"x": x * 0})[0].any()
    assert session(out).run(None, {"x": x[:0]})[0].shape == (0, 80)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("flags", [ACCURATE, FASTEST, ["--quantize", "int8:asym", "--compute", "--fit", "search"]])
def test_no_pair_of_products_passes_16_bits(ingot, convert, flags, transposed):
    """There x86 saturates, unless it has VNNI. The bound is checked too, so that this holds on a CPU that has."""
    weight = np.float32(np.sign(normal(1, 600)) * (1 + normal(515, 600, deviation=0.02)))
    out = convert(layer(weight, transposed), *flags)
    x = 1 + normal(3, 515, deviation=0.02)
    assert sqnr(x @ weight, session(out).run(None, {"x": x})[0]) > 35

    model = onnx.load(out)
    products = [node for node in all_nodes(model) if node.op_type == "MatMulInteger"]
    values = ReferenceEvaluator(model).run([name for node in products for name in node.input[:2]], {"x": x})
    for digits, codes in zip(values[::2], values[1::2], strict=True):
        assert int(digits.max()) * abs(np.int32(codes[:-1:2]) + codes[1::2]).max() <= 32767


def test_layers_with_one_input_round_it_once(convert):
    text = "(float[2, 128] x) => (float[2, 64] y) { q = MatMul(x, w)  k = MatMul(x, v)  y = Mul(q, k) }"
    model = build(text, w=normal(128, 64), v=normal(128, 64, seed=1))
    for flags in (ACCURATE, FASTEST):
        assert operators(convert(model, *flags)).count("ReduceMax") == 1


def test_integers_are_only_for_layers_where_they_are_faster(convert):
    text = "(float[1, 32, 8, 64] x) => (float[1, 32, 8, 8] y) { a = Conv(x, w)  y = MatMul(a, v) }"
    out = convert(build(text, w=normal(32, 32, 1, 1), v=normal(64, 8)), *FASTEST)
    assert sorted(operators(out)) == ["Conv", "DequantizeLinear", "DequantizeLinear", "MatMul"]


@pytest.mark.parametrize("flags", [ACCURATE, FASTEST])
def test_a_layer_in_f16_reads_codes_too(convert, flags):
    model = layer(normal(128, 64).astype(np.float16), kind="float16")
    out = convert(model, *flags)
    assert "MatMulInteger" in operators(out)
    assert_agrees(model, out, {"x": normal(3, 128).astype(np.float16)}, 32)


@pytest.mark.parametrize("scheme", ["int8", "int8:asym", "int4:g32"])
@pytest.mark.parametrize("ids", [5, [], [[0, -1, 7], [7, 7, 99]]])
def test_a_lookup_gives_the_rows_that_are_shown(ingot, convert, scheme, ids):
    ids = np.array(ids, np.int64)
    shape = ", ".join(map(str, (*ids.shape, 96)))
    model = build(f"(int64{list(ids.shape) or ''} x) => (float[{shape}] y) {{ y = Gather(w, x) }}", w=normal(100, 96))
    out = convert(model, "--quantize", scheme)
    onnx.checker.check_model(out, full_check=True)
    assert [(name, row["dtype"]) for name, row in ingot.tensors("info", out).items()] == [("w", f"i{scheme[3]}")]
    for result in [session(out).run(None, {"x": ids})[0], run_in(OLD[0], [(out, {"x": ids})])[0]["output"]]:
        np.testing.assert_array_equal(result, ingot.values(out, "w")[ids], strict=True)


def test_an_embedding_beside_layers_takes_4_bits_only_by_name(ingot, convert):
    text = "(int64[3] x) => (float[3, 64] y) { e = Gather(w, x)  y = MatMul(e, v) }"
    model = build(text, w=normal(100, 64), v=normal(64, 64))
    for naming, dtype in [([], "i8"), (["--only", "*"], "i4")]:
        tensors = ingot.tensors("info", convert(model, "--quantize", "int4:g32", *naming))
        assert (tensors["w"]["dtype"], tensors["v"]["dtype"]) == (dtype, "i4")


@pytest.mark.parametrize("flags", [ACCURATE, FASTEST, ["--quantize", "int4:g32"]])
def test_a_tied_embedding_is_stored_once_and_stays_small_in_memory(convert, tmp_path, flags):
    out = convert(build(TIED, w=normal(24_000, 512)), *flags)
    assert sum(value.size > 2**20 for value in stored_tensors(onnx.load(out)).values()) == 1
    feeds = {"x": np.array([3, 23_999])}
    for version in (None, OLD[0]):
        [before], [after] = (run_in(version, [(path, feeds)]) for path in (tmp_path / "source.onnx", out))
        assert after["memory"] < 0.6 * before["memory"]
        assert sqnr(before["output"], after["output"]) > 14


@pytest.mark.parametrize("flags", [ACCURATE, FASTEST, ["--quantize", "int4:g32"], ["--quantize", "fp8"]])
@pytest.mark.parametrize("lookup", ["e = Gather(w, x)", "r = Gather(w, x)  e = Cast<to=1>(r)"])
def test_a_tied_embedding_that_was_written_twice_is_stored_once(ingot, convert, tmp_path, flags, lookup):
    table = normal(40_000, 64)
    text = f"(int64[n] x) => (float[n, m] y) {{ {lookup}  y = MatMul(e, head) }}"
    feeds = {"x": np.array([3, 39_999])}

    def large_tensors(head, *more):
        model = build(text, w=table, head=head)
        out = convert(model, *flags, *more)
        assert_agrees(model, out, feeds, 14)
        assert "output" in run_in(OLD[0], [(out, feeds)])[0] or "fp8" in flags
        return sum(value.size > 2**20 for value in stored_tensors(onnx.load(out)).values())

    assert large_tensors(table.T.copy()) == 1
    assert large_tensors(table.T.copy(), "--keep", "w") == 2
    other = table.T.copy()
    other[-1, -1] += 1e-3
    assert large_tensors(other) == 2


def test_a_budget_counts_a_tied_embedding_once(convert):
    table = normal(4000, 64)
    model = build("(int64[n] x) => (float[n, m] y) { e = Gather(w, x)  y = MatMul(e, head) }", w=table, head=table.T)
    out = convert(model, "--budget", "300KB")
    assert_agrees(model, out, {"x": np.array([3, 7])}, 35)


@pytest.mark.parametrize("cast", ["f16", "bf16"])
def test_a_16_bit_embedding_stays_small_in_memory(ingot, convert, tmp_path, cast):
    model = build("(int64[n] x) => (float[n, 512] y) { y = Gather(w, x) }", w=normal(48_000, 512))
    out = convert(model, "--cast", cast)
    feeds = {"x": np.array([3, 47_999])}
    for version in (None, OLD[0]):
        [before], [after] = (run_in(version, [(path, feeds)]) for path in (tmp_path / "source.onnx", out))
        assert after["memory"] < 0.7 * before["memory"]
        np.testing.assert_array_equal(after["output"], ingot.values(out, "w")[feeds["x"]])
    ingot.run("convert", out, "-o", tmp_path / "back.onnx", "--cast", "f32")
    assert operators(tmp_path / "back.onnx") == ["Gather"]


def test_many_fixed_tokens_get_one_digit(ingot, convert, tmp_path):
    text = "(float[1500, 128] x) => (float[1500, 64] y) { a = Add(x, positions)  y = MatMul(a, w) }"
    model = build(text, positions=normal(1500, 128), w=normal(128, 64))
    assert operators(convert(model, *ACCURATE)).count("MatMulInteger") == 1
    assert "1500 tokens" in ingot.run("convert", tmp_path / "source.onnx", "-o", tmp_path / "x.onnx", *ACCURATE).stderr


def test_a_form_for_newer_runtimes_names_the_first(ingot, tmp_path):
    source = save(layer(normal(128, 64)), tmp_path / "m.onnx")
    for where in (["--dry-run"], ["-o", tmp_path / "out.onnx"]):
        report = ingot.json("convert", source, *where, "--quantize", "int8:g32")
        assert any("onnxruntime 1.22 or later" in notice for notice in report["notices"])
    assert "or later" not in str(ingot.json("convert", source, "--dry-run", *ACCURATE))


def test_a_deep_network_keeps_its_small_convolutions(ingot, convert):
    weights = {"depthwise": normal(64, 1, 3, 3), "narrow": normal(64, 64, 1, 1)}
    weights |= {f"wide{index}": normal(64, 64, 3, 3, seed=index) for index in range(8)}
    nodes = [
        f"a{index + 1} = Conv<group={64 // value.shape[1]}>(a{index}, {name})"
        for index, (name, value) in enumerate(weights.items())
    ]
    model = build(f"(float[1, 64, 19, 19] a0) => (float[1, 64, 1, 1] a10) {{ {' '.join(nodes)} }}", **weights)
    tensors = ingot.tensors("info", convert(model, *ACCURATE))
    assert {name for name, row in tensors.items() if row["dtype"] == "f32"} == {"depthwise", "narrow"}
