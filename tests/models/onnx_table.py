"""Converts real models with Ingot and with onnxruntime's own tools, and prints size, output error and inference
time as rows of the table in docs/onnx.md. Fails if an export of Ingot's is invalid or does not run.

usage: onnx_table.py [--only CONVERSION ...] [MODEL ...]
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx_models import MODELS

# isort: split
from conftest import CLI
from onnx_jobs import to_f16, to_int4, to_int8
from onnx_support import CONVERSIONS, session, sqnr

PEERS = {"f16 compute": to_f16, "int8": to_int8, "int4:g32": to_int4}
SHOWN = ["f16", "bf16", "f16 compute", "int8", "fp8", "int4:g32"]


def spectrogram(sound):
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(1024)))


class Judge:
    """Compares a model's first output with the source's.

    A voice that holds one phoneme a frame longer shifts all that follows, and its phase is inaudible. So voices are
    given the source's durations, and compared by their spectrograms.
    """

    def __init__(self, model, source):
        self.feeds, self.rounding = model.feeds(), model.rounds_durations
        if self.rounding:
            proto = onnx.load(source)
            name = self.rounding_node(proto).output[0]
            proto.graph.output.add(name=name)
            self.durations = onnx.numpy_helper.from_array(session(proto).run([name], self.feeds)[0], "durations")
        self.expected = self.output(source, session(source))

    def rounding_node(self, proto):
        return next(node for node in proto.graph.node if node.op_type == self.rounding)

    def output(self, path, loaded):
        if not self.rounding:
            return loaded.run(None, self.feeds)[0]
        proto = onnx.load(path)
        proto.graph.initializer.append(self.durations)
        node = self.rounding_node(proto)
        node.op_type = "CastLike"
        node.input.insert(0, "durations")
        return spectrogram(session(proto).run(None, self.feeds)[0])

    def cells(self, path):
        loaded = session(path)
        times = []
        while len(times) < 2 or sum(times) < 0.5:
            start = time.process_time()
            loaded.run(None, self.feeds)
            times.append(time.process_time() - start)
        error = sqnr(self.expected, self.output(path, loaded))
        return [f"{path.stat().st_size / 1e6:.2f}", f"{error:.1f}", f"{min(times) * 1e3:.1f}"]


def checker_verdict(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def ingot_cells(judge, source, out, conversion):
    command = [CLI, "convert", source, "-o", out, "--force", *CONVERSIONS[conversion][0]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        return [f"refused: {done.stderr.strip()}", "", ""]
    done.check_returncode()
    verdict = checker_verdict(out)
    assert not verdict or checker_verdict(source), verdict
    assert np.isfinite(session(out, optimize=False).run(None, judge.feeds)[0]).all()
    return judge.cells(out)


def peer_cells(judge, source, out, conversion):
    if conversion not in PEERS:
        return ["", "", ""]
    try:
        PEERS[conversion](source, out)
        return judge.cells(out)
    except Exception as error:  # Its failure is a result.
        print(f"<!-- {str(error)[:200]} -->")
        return ["fails", "", ""]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--only", action="append", choices=CONVERSIONS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source.onnx"), Path(scratch, "out.onnx")
        for name in arguments.models:
            shutil.copyfile(MODELS[name].path(), source)  # The peers write beside their input.
            judge = Judge(MODELS[name], source)
            print("|", " | ".join([name, "source", *judge.cells(source), "", "", ""]), "|", flush=True)
            for conversion in arguments.only or SHOWN:
                cells = ingot_cells(judge, source, out, conversion) + peer_cells(judge, source, out, conversion)
                print("|", " | ".join(["", conversion, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
