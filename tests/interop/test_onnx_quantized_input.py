"""Weights that other tools quantized read as onnxruntime decodes them, and convert again."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_support import all_nodes, assert_agrees, build, normal, save, session, sqnr, stored_tensors
from onnxruntime.quantization import QuantType, quantize_dynamic

RANDOM = np.random.default_rng(0)


def codes(dtype, *shape):
    if dtype == ml_dtypes.float8_e4m3fn:
        return normal(*shape, deviation=50).astype(dtype)
    limits = ml_dtypes.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize(
    ("attributes", "scale_shape"),
    [
        ("", ()),
        ("", (7,)),
        ("<axis=0>", (5,)),
        ("<axis=-1>", (9,)),
        ("<axis=1, block_size=4>", (5, 2, 9)),
        ("<axis=2, block_size=4>", (5, 7, 3)),
    ],
)
def test_dequantize_linear(ingot, tmp_path, dtype, attributes, scale_shape):
    parts = {"q": codes(dtype, 5, 7, 9), "s": normal(*scale_shape)}
    if dtype != ml_dtypes.float8_e4m3fn:
        parts["z"] = codes(dtype, *scale_shape)
    text = f"() => (float[5, 7, 9] y) {{ w = DequantizeLinear{attributes}({', '.join(parts)})  y = Identity(w) }}"
    path = save(build(text, 21, ir_version=10, **parts), tmp_path / "m.onnx")
    assert list(ingot.tensors("info", path)) == ["w"]
    assert set(ingot.tensors("info", path, "--raw")) == set(parts)
    [expected] = session(path, optimize=False).run(None, {})
    np.testing.assert_array_equal(ingot.values(path, "w"), expected)

    ingot.run("convert", path, "-o", tmp_path / "out.onnx", "--cast", "f32")
    assert [node.op_type for node in all_nodes(onnx.load(tmp_path / "out.onnx"))] == ["Identity"]
    assert_agrees(path, tmp_path / "out.onnx", {}, np.inf)


@pytest.mark.parametrize(("bits", "zeros"), [(b, z) for b in (2, 4, 8) for z in ("", "packed")] + [(4, "float")])
def test_matmul_nbits(ingot, tmp_path, bits, zeros):
    parts = {"w": codes(np.uint8, 6, 3, 2 * bits), "s": normal(18), "bias": normal(6)}
    if zeros:
        parts["z"] = codes(np.uint8, 6, (3 * bits + 7) // 8) if zeros == "packed" else 8 + normal(6, 3)
    node = f"com.microsoft.MatMulNBits<K=40, N=6, bits={bits}, block_size=16>(x, w, s, {'z' if zeros else ''}, , bias)"
    model = build(f"(float[40, 40] x) => (float[40, 6] y) {{ y = {node} }}", **parts)
    model.opset_import.add(domain="com.microsoft", version=1)
    path, feeds = save(model, tmp_path / "m.onnx"), {"x": np.eye(40, dtype=np.float32)}
    assert set(ingot.tensors("info", path)) == {"w", "bias"}
    [expected] = session(path).run(None, feeds)
    assert ingot.values(path, "w") + parts["bias"] == pytest.approx(expected, abs=1e-5)

    for flags, least_db in [(["--cast", "f32"], 100), (["--quantize", "int8"], 35)]:
        ingot.run("convert", path, "-o", tmp_path / "out.onnx", "--force", *flags)
        assert_agrees(path, tmp_path / "out.onnx", feeds, least_db)


DYNAMIC = build(
    """(int64[5] ids, float[1, 4, 6, 6] image) => (float[5, 90] y, float[1, 8, 4, 4] z) {
        rows = Gather(table, ids)  e = Tanh(rows)  q = MatMul(e, wq)  k = MatMul(e, wk)  a = Add(q, k)
        h = Gemm<transB=1>(a, out, bias)  t = Transpose(table)  y = MatMul(h, t)
        z = Conv<dilations=[2, 2]>(image, kernel, shift) }""",
    table=normal(90, 48),
    wq=normal(48, 40),
    wk=normal(48, 40, seed=1),
    out=normal(48, 40, seed=2),
    bias=normal(48),
    kernel=normal(8, 4, 2, 2),
    shift=normal(8),
)


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
def test_quantize_dynamic(ingot, tmp_path, weight_type, per_channel, optimized):
    source, path = save(DYNAMIC, tmp_path / "source.onnx"), tmp_path / "m.onnx"
    quantize_dynamic(source, path, per_channel=per_channel, weight_type=weight_type)
    if optimized:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
        onnxruntime.InferenceSession(path, options)
        path = tmp_path / "optimized.onnx"
    stored, originals = stored_tensors(onnx.load(path)), stored_tensors(DYNAMIC)
    assert not [name for name in ingot.tensors("info", path) if name.endswith(("_scale", "_zero_point", "_quantized"))]
    for name in ["table", "wq", "wk", "out_Transposed", "kernel"]:
        steps = np.float32(stored[f"{name}_quantized"]) - stored[f"{name}_zero_point"]
        np.testing.assert_array_equal(ingot.values(path, name), steps * stored[f"{name}_scale"])
    assert sqnr(originals["wq"], ingot.values(path, "wq")) > 35

    feeds = {"ids": np.array([0, 3, 89, 3, 7]), "image": normal(1, 4, 6, 6)}
    for flags in [["--quantize", "int8"], ["--cast", "f16", "--only", "wq"], ["--cast", "f32"]]:
        ingot.run("convert", path, "-o", tmp_path / "out.onnx", "--force", *flags)
        assert_agrees(source, tmp_path / "out.onnx", feeds, 15 if "--only" in flags else 30)
    assert all(value.dtype.itemsize > 1 for value in stored_tensors(onnx.load(tmp_path / "out.onnx")).values())


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantize_dynamic_of_an_lstm(ingot, tmp_path, per_channel):
    weights = {"w": normal(2, 32, 15), "r": normal(2, 32, 8)}
    node = 'y = LSTM<hidden_size=8, direction="bidirectional">(x, w, r)'
    text = f"(float[4, 1, 15] x) => (float[4, 2, 1, 8] y) {{ {node} }}"
    path = tmp_path / "m.onnx"
    quantize_dynamic(save(build(text, **weights), tmp_path / "source.onnx"), path, per_channel=per_channel)
    assert set(ingot.tensors("info", path)) == set(weights)
    for name, original in weights.items():
        assert sqnr(original, ingot.values(path, name)) > 35
    assert "DynamicQuantizeLSTM" in ingot.tensors("convert", path, "--dry-run", "--cast", "f32")["w"]["kept"]


def test_other_integer_operators_and_their_scales_are_kept(ingot, tmp_path):
    model = build(
        """(float[2, 32] x) => (float[2, 16] y) {
            q, scale, zero = DynamicQuantizeLinear(x)  a = MatMulInteger(q, w, zero)  shifted = Add(a, offset)
            b = Cast<to=1>(shifted)  both = Mul(scale, w_scale)  c = Mul(b, both)  y = MatMul(c, v) }""",
        w=codes(np.int8, 32, 256),
        offset=np.int32(3),
        w_scale=normal(256),
        v=normal(256, 16),
    )
    path = save(model, tmp_path / "m.onnx")
    preview = ingot.tensors("convert", path, "--dry-run", "--quantize", "int8", "--cast", "f16")
    assert "MatMulInteger" in preview["w"]["kept"]
    assert "DynamicQuantizeLinear" in preview["w_scale"]["kept"]
    assert preview["v"]["to"] == "int8"
