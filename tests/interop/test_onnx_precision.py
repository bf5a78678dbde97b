"""No default conversion rounds what needs its precision. f16 graphs run in onnx's own evaluator, which computes in
f16, where onnxruntime on a CPU would widen them."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import CONVERSIONS, build, normal, save, session, sqnr

FREQUENCIES = np.float32(1e4 ** (-np.arange(128) / 128))
POSITIONS = np.arange(4096, dtype=np.float32)[:, None]
TIME = np.arange(256)
BINS = np.arange(129)[:, None] * TIME * 2 * np.pi / 256
BASIS = np.float32(np.concatenate([np.cos(BINS), np.sin(BINS)]) * np.hanning(256))
TONE = np.float32(np.sin(np.arange(1024) * 0.3) + normal(1024, deviation=1e-3))
MEL = np.float32(np.maximum(0, 1 - abs(np.arange(129)[:, None] - 3.1 * np.arange(40)) / 3.1))
BIASES = np.float32(np.linspace(6.8, 7.05, 256))
ANGLES = POSITIONS[:64] * FREQUENCIES
SPECTRUM = {"two": np.float32(2), "floor": np.float32(1e-3)}

#: The nodes from x to y, the input, and the constants.
GRAPHS = {
    "frequencies": ("a = Mul(x, f)  y = Cos(a)", POSITIONS, {"f": FREQUENCIES}),
    "frequencies in a product": ("a = MatMul(x, f)  y = Sin(a)", POSITIONS, {"f": FREQUENCIES[None]}),
    "frequencies from exponents": (
        "f = Exp(e)  a = Mul(x, f)  b = Concat<axis=1>(a, a)  y = Sin(b)",
        POSITIONS,
        {"e": np.log(FREQUENCIES)},
    ),
    "one frequency": ("a = Mul(x, f)  b = Add(a, f)  y = Cos(b)", POSITIONS, {"f": np.float32(0.37)}),
    "random features": ("a = MatMul(x, f)  y = Cos(a)", normal(8, 64), {"f": normal(64, 64, deviation=30)}),
    "Fourier basis": (
        "a = Conv<strides=[64]>(x, basis)  b = Mul(a, a)  c = Add(b, floor)  y = Log(c)",
        TONE[None, None],
        {"basis": BASIS[:, None], "floor": SPECTRUM["floor"]},
    ),
    "windowed mel spectrum": (
        """framed = Mul(x, window)  a = Gemm<transB=1>(framed, basis)  re, im = Split<axis=1>(a)  r = Pow(re, two)
        i = Pow(im, two)  power = Add(r, i)  bands = MatMul(power, mel)  c = Max(bands, floor)  y = Log(c)""",
        TONE.reshape(4, 256),
        {"window": np.float32(np.hamming(256)), "basis": BASIS, "mel": MEL, **SPECTRUM},
    ),
    "magnitude and phase": (
        """re = MatMul(x, cos)  im = MatMul(x, sin)  r = Mul(re, re)  i = Mul(im, im)  power = Add(r, i)
        slope = Div(im, re)  phase = Atan(slope)  z = Identity(phase)  y = Sqrt(power)""",
        TONE.reshape(4, 256),
        {"cos": BASIS[:129].T, "sin": BASIS[129:].T},
    ),
    "inverse transform": (
        "c = Cos(x)  s = Sin(x)  re = Mul(x, c)  im = Mul(x, s)  a = Concat<axis=1>(re, im)  y = MatMul(a, basis)",
        normal(4, 129),
        {"basis": BASIS},
    ),
    "rotary tables": (
        "c = Gather(cos, at)  s = Gather(sin, at)  a = Mul(x, c)  b = Mul(x, s)  y = Sub(a, b)",
        normal(3, 128),
        {"cos": np.cos(ANGLES), "sin": np.sin(ANGLES), "at": np.array([1, 5, 60])},
    ),
    "ranking": (
        "a = Add(x, bias)  top, chosen = TopK(a, k)  y = Cast<to=1>(chosen)",
        normal(16, 256, deviation=0.01),
        {"bias": BIASES, "k": np.array([8])},
    ),
    "router": (
        "a = MatMul(x, gate)  p = Sigmoid(a)  b = Add(p, bias)  top, chosen = TopK(b, k)  y = Cast<to=1>(chosen)",
        normal(16, 64),
        {"gate": normal(64, 256), "bias": BIASES, "k": np.array([8])},
    ),
    "schedule": (
        "t = Cast<to=7>(x)  a = Gather(alphas, t)  y = Sub(one, a)",
        POSITIONS[:8],
        {"alphas": np.float32(np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))), "one": np.float32(1)},
    ),
}


def beside_a_layer(nodes, x, constants):
    """The graph, with an ordinary layer next to it that any conversion can take."""
    text = f"(float{list(x.shape)} x, float[2, 64] u) => (float y, float[2, 64] v) {{ {nodes}  v = MatMul(u, w) }}"
    model = build(text, w=normal(64, 64), **constants)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model, {"x": x, "u": normal(2, 64)}


def converted(ingot, tmp_path, model, conversion):
    source, out = save(model, tmp_path / "source.onnx"), tmp_path / "out.onnx"
    return ingot.tensors("convert", source, "-o", out, *CONVERSIONS[conversion][0]), out


@pytest.mark.parametrize("conversion", ["f16", "bf16", "f16 compute", "int8", "int4:g32"])
@pytest.mark.parametrize("name", GRAPHS)
def test_what_needs_its_precision_keeps_it(ingot, tmp_path, name, conversion):
    model, feeds = beside_a_layer(*GRAPHS[name])
    _, out = converted(ingot, tmp_path, model, conversion)
    assert ingot.tensors("info", out)["w"]["dtype"] != "f32"
    load = (lambda path: ReferenceEvaluator(str(path))) if conversion == "f16 compute" else session
    [want], [got] = (load(path).run(["y"], feeds) for path in (tmp_path / "source.onnx", out))
    # After the operator that ends such arithmetic, f16 may round the result once.
    np.testing.assert_allclose(got, want, rtol=1e-3 if conversion == "f16 compute" else 0)


def test_a_module_for_the_pitch_is_kept_unless_it_is_named_or_most_of_the_model(ingot, tmp_path):
    def dtypes(rest, *flags):
        nodes = "h = MatMul(x, p)  a = Relu(h)  f = MatMul(a, q)  c = CumSum(f, axis)  s = Sin(c)  y = MatMul(s, w)"
        weights = {"p": normal(64, 64), "q": normal(64, 64), "w": normal(64, rest), "axis": np.array(0)}
        source = save(build(f"(float[n, 64] x) => (float[n, m] y) {{ {nodes} }}", **weights), tmp_path / "m.onnx")
        ingot.run("convert", source, "-o", tmp_path / "out.onnx", "--force", "--quantize", "int8", *flags)
        return [ingot.tensors("info", tmp_path / "out.onnx")[name]["dtype"] for name in "pw"]

    assert dtypes(512) == ["f32", "i8"]
    assert dtypes(512, "--only", "*") == ["i8", "i8"]
    assert dtypes(64) == ["i8", "i8"]


def test_the_preview_says_why(ingot, tmp_path):
    source = save(beside_a_layer(*GRAPHS["frequencies"])[0], tmp_path / "m.onnx")
    assert ingot.tensors("convert", source, "--dry-run", "--cast", "bf16")["f"]["kept"] == "it becomes an angle, at Cos"


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Mul(a, a)  m = ReduceMean<axes=[1]>(s)  r = Sqrt(m)  y = Div(a, r)",
        "s = Sin(a)  q = Mul(s, s)  y = Add(a, q)",
        "p = Softmax(a)  y = Log(p)",
        "r = Relu(a)  y = Log(r)",
        "y = ReduceL2(a)",
        "best = ArgMax<axis=1>(a)  y = Cast<to=1>(best)",
    ],
)
def test_learned_layers_before_such_operators_are_still_converted(ingot, tmp_path, nodes):
    model, _ = beside_a_layer(f"a = MatMul(x, layer)  {nodes}", normal(2, 64), {"layer": normal(64, 48)})
    _, out = converted(ingot, tmp_path, model, "int8")
    assert ingot.tensors("info", out)["layer"]["dtype"] == "i8"


@pytest.mark.parametrize(
    "nodes",
    [
        "n = ReduceL2(a)  y = Div(a, n)",
        "n = ReduceL1(a)  y = Div(a, n)",
        "n = ReduceSum(a)  y = Div(a, n)",
        "s = Mul(a, a)  t = Add(s, s)  y = Sqrt(t)",
        "s = Pow(a, two)  t = Mul(s, two)  m = ReduceMean(t)  y = Sqrt(m)",
        "y = LpPool<kernel_shape=[8, 8]>(a)",
        "y = LpNormalization(a)",
        "y = MeanVarianceNormalization(a)",
        "y = LRN<size=3>(a)",
    ],
)
def test_sums_and_squares_do_not_overflow(ingot, tmp_path, nodes):
    x = 5000 + normal(1, 1, 128, 128, deviation=500)
    model, feeds = beside_a_layer(f"a = Relu(x)  {nodes}", x, {"two": np.float32(2)})
    _, out = converted(ingot, tmp_path, model, "f16 compute")
    [want], [got] = (ReferenceEvaluator(one).run(["y"], feeds) for one in (model, onnx.load(out)))
    assert sqnr(want, got) > 45
