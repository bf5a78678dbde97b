"""Builds small ONNX models, and runs them in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

onnxruntime.set_default_logger_severity(4)

#: Each conversion's flags, and the least signal to noise ratio in dB that it leaves in one layer's output.
CONVERSIONS = {
    "f16": (["--cast", "f16"], 60),
    "bf16": (["--cast", "bf16"], 45),
    "f16 compute": (["--cast", "f16", "--compute"], 50),
    "int8": (["--quantize", "int8"], 35),
    "int8:asym": (["--quantize", "int8:asym"], 35),
    "int8 compute": (["--quantize", "int8", "--compute"], 32),
    "int8:g32": (["--quantize", "int8:g32"], 35),
    "int8 f16 compute": (["--quantize", "int8", "--cast", "f16", "--compute"], 35),
    "f8e4m3fn": (["--cast", "fp8"], 22),
    "fp8": (["--quantize", "fp8"], 22),
    "fp8:tensor": (["--quantize", "fp8:tensor"], 22),
    "int4:g32": (["--quantize", "int4:g32"], 14),
    "int4:g32:asym": (["--quantize", "int4:g32:asym"], 14),
}


def normal(*shape, seed=0, deviation=0.2):
    return np.random.default_rng([seed, *shape]).normal(0, deviation, shape).astype(np.float32)


def build(text, opset=17, functions="", ir_version=8, **weights):
    """A model from a graph in ONNX's text form. Arrays become initializers, or the value of `name = Constant()`."""
    imports = f'"" : {opset}' + (', "local" : 1' if functions else "")
    header = f"<ir_version: {ir_version}, opset_import: [{imports}]>"
    model = onnx.parser.parse_model(f"{header} test {text} {functions}")
    filled = set()
    for node in all_nodes(model):
        if node.op_type == "Constant" and not node.attribute:
            value = numpy_helper.from_array(weights[node.output[0]])
            node.attribute.append(onnx.helper.make_attribute("value", value))
            filled.add(node.output[0])
    model.graph.initializer.extend(
        numpy_helper.from_array(v, name) for name, v in weights.items() if name not in filled
    )
    return model


def scopes(model):
    """Every graph and function, each before those inside it."""

    def below(scope):
        yield scope
        for node in scope.node:
            for attribute in node.attribute:
                for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    yield from below(body)

    for top in [model.graph, *model.functions]:
        yield from below(top)


def all_nodes(model):
    return [node for scope in scopes(model) for node in scope.node]


def stored_tensors(model):
    """Each initializer and Constant as onnx reads it, with "#2" and so on after a name that is repeated."""
    tensors, seen = {}, {}
    for scope in scopes(model):
        named = [(tensor.name, tensor) for tensor in getattr(scope, "initializer", [])]
        named += [(n.output[0], n.attribute[0].t) for n in scope.node if n.op_type == "Constant"]
        for name, tensor in named:
            seen[name] = seen.get(name, 0) + 1
            tensors[name if seen[name] == 1 else f"{name}#{seen[name]}"] = numpy_helper.to_array(tensor)
    return tensors


def save(model, path, **options):
    onnx.save(model, path, **options)
    return path


def session(model, optimize=True, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def sqnr(expected, actual):
    expected, actual = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
    assert expected.shape == actual.shape
    noise = np.sum((expected - actual) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(expected**2) / noise)


def assert_agrees(source, converted, feeds, least_db):
    """The converted model is valid, and gives the source's outputs with the optimizer on and off."""
    onnx.checker.check_model(converted, full_check=True)
    expected = session(source, optimize=False).run(None, feeds)
    for optimize in (True, False):
        for want, got in zip(expected, session(converted, optimize).run(None, feeds), strict=True):
            assert got.dtype == want.dtype
            assert sqnr(want, got) >= least_db
