"""Converted models are valid, and give the source's outputs in onnxruntime."""

import functools

import numpy as np
import onnx
import pytest
from conftest import Ingot
from onnx.reference import ReferenceEvaluator
from onnx_runtimes import OLD, run_in
from onnx_support import CONVERSIONS, all_nodes, assert_agrees, build, normal, save, session, sqnr, stored_tensors

FLAG = {"c": np.array(True)}
FUNCTION = (
    '<domain: "local", opset_import: ["" : 17]> f (p, u) => (q) { v = Constant() r = MatMul(p, v) q = MatMul(r, u) }'
)
BRANCHES = """(float[2, 64] x, bool c) => (float[2, 64] y) { y = If(c) <
    then_branch = t () => (float[2, 64] z) { w = Constant()  z = MatMul(x, w) },
    else_branch = e () => (float[2, 64] z) { v = Constant()  z = MatMul(x, v) }> }"""


def matmul(opset=17, k=70, **options):
    return build(f"(float[3, {k}] x) => (float[3, 33] y) {{ y = MatMul(x, w) }}", opset, w=normal(k, 33), **options)


def weights_as_inputs(ir_version):
    text = "(float[3, 64] x, float[64, 8] w, float[8] b) => (float[3, 8] y) { a = MatMul(x, w)  y = Add(a, b) }"
    return build(text, 8, ir_version=ir_version, w=normal(64, 8), b=normal(8))


MODELS = {
    "MatMul with an odd K": matmul(k=71),
    "opset 9": matmul(9, ir_version=4),
    "opset 21": matmul(21, ir_version=10),
    "opset 28": matmul(28, ir_version=13),
    "IR 3": weights_as_inputs(3),
    "optional inputs": weights_as_inputs(4),
    "Gemm with everything": build(
        "(float[128, 5] x) => (float[5, 48] y) { y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(x, w, b) }",
        w=normal(48, 128),
        b=normal(48),
    ),
    "convolutions": build(
        "(float[1, 8, 9, 9] x) => (float[1, 12, 9, 9] y) { a = Conv(x, w)  y = ConvTranspose<group=2>(a, v) }",
        w=normal(16, 8, 3, 3),
        v=normal(16, 6, 3, 3),
    ),
    "tied embedding": build(
        """(float[3, 50] x) => (float[3, 50] y) {
            a = Gather(w, ids)  t = Transpose(w)  b = MatMul(a, t)  y = Add(b, x) }""",
        w=normal(50, 32),
        ids=np.array([1, 7, 49]),
    ),
    "wide layers": build(
        """(float[2, 3, 131] x) => (float[6, 70] y) { q = MatMul(x, w)  i = Identity(v)  t = Transpose(i)
            k = MatMul(x, t)  a = Add(q, k)  rows = Flatten<axis=2>(a)  y = Gemm<transB=1, alpha=0.5>(rows, u, b) }""",
        w=normal(131, 128),
        v=normal(128, 131),
        u=normal(70, 128),
        b=normal(70),
    ),
    "wide tied embedding at opset 11": build(
        "(float[1] x) => (float[2, 2, 300] y) {a = Gather(w, ids)  b = Add(a, x)  t = Transpose(w)  y = MatMul(b, t) }",
        11,
        w=normal(300, 64),
        ids=np.array([[1, 7], [-1, 7]]),
    ),
    "wide convolution at opset 11": build(
        "(float[1, 64, 5, 5] x) => (float[1, 64, 3, 3] y) { y = Conv(x, w) }", 11, w=normal(64, 64, 3, 3)
    ),
    "many tokens behind a Transpose": build(
        "(float[1100, 132] x) => (float[1100, 128] y) {"
        "e = Gather(p, ids)  a = Add(x, e)  t = Transpose(w)  y = MatMul(a, t) }",
        p=normal(4, 132),
        ids=np.arange(1100, dtype=np.int32) % 4,
        w=normal(128, 132),
    ),
    "transposed stack": build(
        "(float[2, 3, 40] x) => (float[2, 3, 50] y) { t = Transpose<perm=[0, 2, 1]>(w)  y = MatMul(x, t) }",
        w=normal(2, 50, 40),
    ),
    "LSTM": build(
        '(float[4, 1, 16] x) => (float[4, 2, 1, 8] y) { y = LSTM<hidden_size=8, direction="bidirectional">(x, w, r) }',
        w=normal(2, 32, 16),
        r=normal(2, 32, 8),
    ),
    "branches": build(BRANCHES, w=normal(64, 64), v=normal(64, 64, seed=1)),
    "branches at opset 21": build(BRANCHES, 21, ir_version=10, w=normal(64, 64), v=normal(64, 64, seed=1)),
    "loop": build(
        """(float[2, 64] x, bool c) => (float[2, 64] y) {
            y = Loop(two, c, x) <body = b (int64 i, bool go, float[2, 64] h)
            => (bool more, float[2, 64] next) { more = Identity(go)  next = MatMul(h, w) }> }""",
        w=normal(64, 64),
        two=np.array(2),
    ),
    "function": build(
        "(float[2, 64] x) => (float[2, 32] y) { y = local.f(x, w) }",
        functions=FUNCTION,
        v=normal(64, 64),
        w=normal(64, 32),
    ),
    "old operators": build(
        """(float[2, 3, 64] x) => (float[1, 2, 2] y) {
            a = MatMul(x, w)  b = Softmax(a)  c = Clip<max=0.05>(b)  d = Pad<pads=[0,1,0,0,0,0], value=0.01>(c)
            e, f = Split<axis=1>(d)  g = Slice<starts=[1], ends=[9], axes=[2]>(e)
            h = ReduceMax<axes=[2], keepdims=0>(g)  y = Unsqueeze<axes=[0]>(h) }""",
        9,
        w=normal(64, 16),
    ),
}


def feeds_for(model):
    shape = [dimension.dim_value for dimension in model.graph.input[0].type.tensor_type.shape.dim]
    return {"x": normal(*shape, seed=9, deviation=1)} | (FLAG if model.graph.input[-1].name == "c" else {})


@pytest.fixture
def convert(ingot, tmp_path):
    def run(model, *flags):
        source = save(model, tmp_path / "source.onnx")
        ingot.run("convert", source, "-o", tmp_path / "out.onnx", "--force", *flags)
        return source, tmp_path / "out.onnx"

    return run


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives a model's file under a conversion, or under None its source."""
    folder = tmp_path_factory.mktemp("exports")

    @functools.cache
    def export(name, conversion):
        out = folder / f"{name} {conversion}.onnx"
        if conversion is None:
            return save(MODELS[name], out)
        Ingot(folder).run("convert", export(name, None), "-o", out, *CONVERSIONS[conversion][0])
        return out

    return export


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("name", MODELS)
def test_conversion_shrinks_the_model_and_keeps_its_outputs(exported, name, conversion):
    source, out = exported(name, None), exported(name, conversion)
    assert_agrees(source, out, feeds_for(MODELS[name]), CONVERSIONS[conversion][1])
    assert out.stat().st_size < 0.65 * source.stat().st_size


@pytest.mark.parametrize("version", OLD)
def test_an_old_runtime_runs_the_exports_of_every_model_that_it_runs(exported, version):
    # int8 in groups says that it needs a newer one.
    cases = [(name, conversion) for name in MODELS for conversion in [None, *CONVERSIONS] if conversion != "int8:g32"]
    jobs = [(exported(name, conversion), feeds_for(MODELS[name])) for name, conversion in cases]
    results = dict(zip(cases, run_in(version, jobs), strict=True))
    failures = {}
    for (name, conversion), result in results.items():
        if "error" in results[name, None]:
            assert name in ("opset 21", "branches at opset 21", "opset 28")
        elif "error" in result:
            failures[name, conversion] = result["error"]
        elif conversion and (db := sqnr(results[name, None]["output"], result["output"])) < CONVERSIONS[conversion][1]:
            failures[name, conversion] = db
    assert failures == {}


@pytest.mark.parametrize("conversion", [name for name in CONVERSIONS if "compute" not in name])
def test_the_preview_is_what_the_runtime_computes(ingot, convert, conversion):
    flags = CONVERSIONS[conversion][0]
    source, out = convert(
        build("(float[70, 70] x) => (float[70, 33] y) { y = MatMul(x, w) }", w=normal(70, 33)), *flags
    )
    [weight] = session(out, optimize=False).run(None, {"x": np.eye(70, dtype=np.float32)})
    preview = ingot.json("convert", source, "--dry-run", *flags)
    np.testing.assert_allclose(ingot.values(out, "w"), weight, rtol=0, atol=1e-7)
    assert preview["tensors"][0]["sqnr_db"] == pytest.approx(sqnr(normal(70, 33), weight), abs=1e-3)
    assert preview["output_bytes"] == out.stat().st_size


@pytest.mark.parametrize("first", CONVERSIONS)
@pytest.mark.parametrize("name", ["Gemm with everything", "convolutions", "function", "wide layers"])
def test_an_export_converts_again(ingot, convert, tmp_path, name, first):
    model = MODELS[name]
    source, out = convert(model, *CONVERSIONS[first][0])
    assert ingot.json("diff", source, out, status=1)["only_in_a"] == []
    for flags, least_db in [(["--cast", "f32"], 40), (["--quantize", "int4:g16"], 14)]:
        ingot.run("convert", out, "-o", tmp_path / "again.onnx", "--force", *flags)
        assert_agrees(out, tmp_path / "again.onnx", feeds_for(model), least_db)


@pytest.mark.parametrize("scheme", ["int8", "int8:asym"])
@pytest.mark.parametrize(("opset", "outputs"), [(9, 33), (9, 200), (17, 200)])
def test_half_compute_leaves_a_kept_quantized_weight_whole(ingot, convert, tmp_path, opset, outputs, scheme):
    text = "(float[3, 70] x) => (float[3, 8] y) { a = MatMul(x, w)  y = MatMul(a, v) }"
    model = build(text, opset, w=normal(70, outputs), v=normal(outputs, 8))
    _, quantized = convert(model, "--quantize", scheme)
    out = tmp_path / "half.onnx"
    ingot.run("convert", quantized, "-o", out, "--cast", "f16", "--compute", "--keep", "w")
    assert {name: tensor["dtype"] for name, tensor in ingot.tensors("info", out).items()} == {"w": "i8", "v": "f16"}
    np.testing.assert_array_equal(ingot.values(out, "w"), ingot.values(quantized, "w"))
    assert_agrees(quantized, out, feeds_for(model), CONVERSIONS[scheme][1])


def test_both_branches_run_at_a_quarter_of_the_size(convert):
    source, out = convert(MODELS["branches"], "--quantize", "int8")
    assert out.stat().st_size < 0.29 * source.stat().st_size
    for flag in (True, False):
        assert_agrees(source, out, {"x": normal(2, 64), "c": np.array(flag)}, 35)


def test_a_transposed_gemm_is_scaled_by_its_rows(convert):
    _, out = convert(MODELS["Gemm with everything"], "--quantize", "int8")
    model = onnx.load(out)
    [node] = [node for node in all_nodes(model) if node.op_type == "DequantizeLinear"]
    assert onnx.helper.get_node_attr_value(node, "axis") == 0
    assert stored_tensors(model)[node.input[1]].shape == (48,)


def test_int8_leaves_an_old_opset_as_it_is(convert):
    _, out = convert(MODELS["old operators"], "--quantize", "int8")
    assert [opset.version for opset in onnx.load(out).opset_import] == [9]


def test_integers_are_cast_and_cast_back(convert):
    model = build("(int64[300] x) => (int64[300] y) { y = Add(x, w) }", w=np.arange(300))
    source, out = convert(model, "--cast", "i16")
    assert stored_tensors(onnx.load(out))["w"].dtype == np.int16
    assert_agrees(source, out, {"x": np.arange(300)}, np.inf)


@pytest.mark.parametrize("size", [4, 256])
def test_half_compute_takes_large_integers(convert, size):
    text = f"(int64[{size}] x) => (float[{size}] y) {{ a = Cast<to=1>(x)  y = Mul(a, w) }}"
    source, out = convert(build(text, w=normal(size)), "--cast", "f16", "--compute")
    assert_agrees(source, out, {"x": np.arange(size) * 100_000}, 60)


def test_half_compute_hands_a_body_no_chain_of_casts(convert):
    """onnxruntime removes such a chain, and leaves the body with the wrong type."""
    model = build(
        """(float16[4] x, bool c) => (float[4] y, int64[4] n) { a = Cast<to=1>(x)  n = Cast<to=7>(a)  y = If(c) <
            then_branch = t () => (float[4] z) { z = Add(a, a) },
            else_branch = e () => (float[4] z) { z = Neg(a) }> }"""
    )
    source, out = convert(model, "--cast", "f16", "--compute")
    assert_agrees(source, out, {"x": np.float16([1, 2, 3, 4]), **FLAG}, np.inf)


def test_half_compute_holds_up_in_true_f16(convert):
    """onnxruntime widens f16 on a CPU, so this runs in onnx's own evaluator, which does not."""
    model = build(
        """(float[2, 64] x, float[2, 64] mask) => (float[2, 64] y) {
            a = MatMul(x, w)  squares = Pow(a, two)  mean = ReduceMean<axes=[1]>(squares)  sum = Add(mean, epsilon)
            norm = Sqrt(sum)  b = Div(a, norm)  c = MatMul(b, w)
            bias = Mul(mask, lowest)  d = Add(c, bias)  y = Softmax(d) }""",
        w=normal(64, 64),
        **{name: np.float32(value) for name, value in {"two": 2, "epsilon": 1e-12, "lowest": -3.4028235e38}.items()},
    )
    source, out = convert(model, "--cast", "f16", "--compute")
    feeds = {"x": normal(2, 64) * np.float32([[3000], [0]]), "mask": np.float32([[0], [1]]).repeat(64, axis=1)}
    assert sqnr(ReferenceEvaluator(str(source)).run(None, feeds), ReferenceEvaluator(str(out)).run(None, feeds)) > 45
    inferred = onnx.shape_inference.infer_shapes(onnx.load(out))
    types = {value.name: value.type.tensor_type.elem_type for value in inferred.graph.value_info}
    assert types["a"] == types["c"] == onnx.TensorProto.FLOAT16


@pytest.mark.parametrize("conversion", ["f16", "f16 compute", "int8"])
def test_what_steers_shapes_keeps_its_type_and_stays_inline(ingot, tmp_path, conversion):
    steering = {"scales": np.float32([1, 1, 1.5, 1.5]), "shape": np.array([16, 36])}
    steering |= {name: np.float32(value) for name, value in {"start": 0, "limit": 3.59, "step": 0.1}.items()}
    text = """(float[1, 32, 6, 6] x) => (float[16, 36] y) { a = Conv(x, w)  b = Resize(a, , scales)
        c = Reshape(b, shape)  d = Range(start, limit, step)  y = Add(c, d) }"""
    model = build(text, w=normal(16, 32, 3, 3), **steering)
    source, out = save(model, tmp_path / "m.onnx", save_as_external_data=True), tmp_path / "out.onnx"
    flags, least_db = CONVERSIONS[conversion]
    ingot.run("convert", source, "-o", out, *flags)
    assert_agrees(source, out, {"x": normal(1, 32, 6, 6)}, least_db)
    written = onnx.load(out, load_external_data=False).graph.initializer
    inline = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in written if not tensor.external_data}
    assert len(inline) == len(written) - 1
    for name, values in steering.items():
        np.testing.assert_array_equal(inline[name], values, strict=True)
