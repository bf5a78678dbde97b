"""Puts the onnx package's test models through each conversion, and compares their outputs in onnxruntime.

Few of them come with weights, so each float input of an operator's test but the first becomes an initializer.

usage: onnx_package.py [--only CONVERSION ...] [PREFIX of a test's name ...]
"""

import argparse
import collections
import itertools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

sys.path.insert(0, str(Path(__file__).parents[1] / "interop"))
from conftest import CLI
from onnx_support import CONVERSIONS, session, sqnr

RANDOM = np.random.default_rng(0)


def add_layer(model, feeds):
    """Adds a MatMul beside the test, so that each conversion has a weight to convert and may raise the opset."""
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(RANDOM.normal(size=(32, 8)).astype(np.float32), "layer_w"))
    graph.node.append(onnx.helper.make_node("MatMul", ["layer_x", "layer_w"], ["layer_y"]))
    graph.input.append(onnx.helper.make_tensor_value_info("layer_x", onnx.TensorProto.FLOAT, [4, 32]))
    graph.output.append(onnx.helper.make_tensor_value_info("layer_y", onnx.TensorProto.FLOAT, [4, 8]))
    model.ir_version = max(model.ir_version, 4)
    return model, feeds | {"layer_x": RANDOM.normal(size=(4, 32)).astype(np.float32)}


def operator_tests():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        model, feeds = case.model, {}
        for declared, values in zip(list(model.graph.input), case.data_sets[0][0], strict=True):
            if feeds and getattr(values, "dtype", None) == np.float32:
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), declared.name))
                model.graph.input.remove(declared)
            else:
                feeds[declared.name] = np.asarray(values) if isinstance(values, np.generic) else values
        yield case.name, *add_layer(model, feeds)


def networks():
    """The light networks fill their weights with ConstantOfShape; these get random ones instead."""
    for name in ("densenet121", "inception_v1", "inception_v2", "resnet50", "shufflenet", "squeezenet"):
        model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
        graph = model.graph
        stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        [image] = [value for value in graph.input if value.name not in stored]
        for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
            shape = stored[node.input[0]]
            if len(shape) > 1:
                values = RANDOM.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
            else:
                values = RANDOM.uniform(0.5, 1, shape).astype(np.float32)
            graph.initializer.append(onnx.numpy_helper.from_array(values, node.output[0]))
            graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, values.shape))
            graph.node.remove(node)
        yield f"light_{name}", model, {image.name: RANDOM.normal(size=(1, 3, 224, 224)).astype(np.float32)}


def run(path, feeds, optimize):
    onnx.checker.check_model(path, full_check=True)
    return session(path, optimize).run(None, feeds)


def agreement(expected, actual):
    """The signal to noise ratio of floats; anything else must be equal."""
    if isinstance(expected, list):
        return min((agreement(*pair) for pair in zip(expected, actual, strict=True)), default=np.inf)
    if getattr(expected, "dtype", None) not in (np.float32, np.float16):
        np.testing.assert_array_equal(actual, expected, strict=True)
        return np.inf
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], strict=True)
    return sqnr(expected[finite], actual[finite])


def outcome(source, out, feeds, expected, conversion):
    flags, least_db = CONVERSIONS[conversion]
    done = subprocess.run([CLI, "convert", source, "-o", out, "--force", *flags], capture_output=True, text=True)
    if done.returncode != 0:
        return "refused" if done.returncode == 2 else "failed", done.stderr.strip()
    try:
        worst = min(agreement(expected, run(out, feeds, optimize)) for optimize in (True, False))
    except AssertionError:
        return "differs", "in an output that is not a finite float"
    except Exception as error:
        return "failed", str(error)[:300]
    # Each layer adds its error, so a network gets 10 dB more room than one layer.
    return ("agrees", "") if worst >= least_db - 10 else ("differs", f"{worst:.1f} dB")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("prefixes", nargs="*", default=[""])
    parser.add_argument("--only", action="append", choices=CONVERSIONS)
    arguments = parser.parse_args()
    counts = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source.onnx"), Path(scratch, "out.onnx")
        for name, model, feeds in itertools.chain(operator_tests(), networks()):
            if not name.startswith(tuple(arguments.prefixes)):
                continue
            onnx.save(model, source)
            try:
                expected = run(source, feeds, optimize=False)
                assert agreement(expected, run(source, feeds, optimize=True)) > 80
            except Exception:
                counts["source"]["does not run, or not repeatably"] += 1
                continue
            for conversion in arguments.only or ["f16", "bf16", "f16 compute", "int8", "fp8", "int4:g32"]:
                verdict, detail = outcome(source, out, feeds, expected, conversion)
                counts[conversion][verdict] += 1
                if detail:
                    print(f"{name}, {conversion}: {verdict}: {detail}", flush=True)
    for conversion, verdicts in counts.items():
        print(conversion, dict(verdicts))
    sys.exit(any(verdicts["failed"] for verdicts in counts.values()))


if __name__ == "__main__":
    main()
