"""The ONNX jobs, and onnxruntime's own tools as their peers."""

import logging

import numpy as np
import onnx
from harness import Job
from onnx import helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

logging.disable(logging.WARNING)

WIDTH, INNER = 2048, 4096


def chain(path, layers, width=WIDTH, inner=INNER, dtype=np.float32, raw=True):
    """A chain of MatMul and Relu, with an even number of layers."""
    if not path.exists():
        random = np.random.default_rng(0)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        nodes, weights = [], []
        for layer in range(layers):
            values = random.standard_normal((inner, width) if layer % 2 else (width, inner), np.float32) * 0.02
            weights.append(helper.make_tensor(f"w{layer}", kind, values.shape, values.astype(dtype), raw))
            nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"product{layer}"], f"matmul{layer}"))
            nodes.append(helper.make_node("Relu", [f"product{layer}"], [f"x{layer + 1}"], f"relu{layer}"))
        first, last = (helper.make_tensor_value_info(f"x{i}", kind, [1, width]) for i in (0, layers))
        graph = helper.make_graph(nodes, path.stem, [first], [last], weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def matmuls(folder):
    """512 MiB of f32 weights."""
    return chain(folder / "matmuls.onnx", 16)


def typed_fields(folder):
    """128 MiB of f32 weights in float_data."""
    return chain(folder / "typed_fields.onnx", 4, raw=False)


def typed_halves(folder):
    """128 MiB of f16 weights in int32_data, as varints."""
    return chain(folder / "typed_halves.onnx", 8, dtype=np.float16, raw=False)


def many_nodes(folder):
    """50,000 nodes, with 25,000 weights of 4 KiB."""
    return chain(folder / "many_nodes.onnx", 25_000, width=32, inner=32)


def load(source, _):
    onnx.load(source)


def to_f16(source, out):
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), out)


def to_int8(source, out):
    quantize_dynamic(source, out, per_channel=True, extra_options={"EnableSubgraph": True})


def to_int4(source, out):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, out)


def export(name, flags, peer_name, peer, at_least):
    arguments = ["convert", "{in}", "-o", "{out}", *flags.split()]
    return Job(f"ONNX {name}", matmuls, arguments, peer_name, peer, at_least, ".onnx")


JOBS = [
    Job("ONNX info", matmuls, ["info", "{in}"], "onnx.load", load, 30),
    export("f16 compute", "--cast f16 --compute", "onnxruntime.transformers.float16", to_f16, 20),
    export("int8", "--quantize int8", "quantize_dynamic, per channel", to_int8, 25),
    export("int4 g32, min-max", "--quantize int4:g32 --fit minmax", "MatMulNBitsQuantizer", to_int4, 4),
]
