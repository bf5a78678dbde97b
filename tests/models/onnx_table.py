"""Converts real models with Ingot and with onnxruntime's own tools, and prints size, memory, inference time and output
error as rows of the tables in docs/onnx.md. Fails if an export of Ingot's is invalid or does not run.

usage: onnx_table.py [--only CONVERSION ...] [--no-peers] [--old-runtimes] [MODEL ...]
"""

import argparse
import logging
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx_models import MODELS, TORCH_EXPORTS
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

# isort: split
from built import CLI
from onnx_runtimes import OLD, run_in
from onnx_support import CONVERSIONS, session, sqnr

FLAGS = {name: flags for name, (flags, _) in CONVERSIONS.items()} | {"int4": ["--quantize", "int4"]}
SHOWN = ["f16", "int8", "int8 compute", "int4"]


def peer_int8(source, out):
    quantize_dynamic(source, out, per_channel=True, extra_options={"EnableSubgraph": True})


def peer_int4(source, out):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=128, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, out)


PEERS = {"quantize_dynamic": peer_int8, "MatMulNBitsQuantizer": peer_int4}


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
        self.expected = None

    def rounding_node(self, proto):
        return next(node for node in proto.graph.node if node.op_type == self.rounding)

    def voice(self, path):
        proto = onnx.load(path)
        proto.graph.initializer.append(self.durations)
        node = self.rounding_node(proto)
        node.op_type = "CastLike"
        node.input.insert(0, "durations")
        return spectrogram(session(proto).run(None, self.feeds)[0])

    def cells(self, path):
        """The first call is for the source."""
        [result] = run_in(None, [(path, self.feeds)], seconds=0.6)
        output = self.voice(path) if self.rounding else result["output"]
        self.expected = output if self.expected is None else self.expected
        error = "" if output is self.expected else f"{sqnr(self.expected, output):.1f}"
        sizes = [f"{path.stat().st_size / 1e6:.1f}", f"{result['memory'] / 2**20:.0f}"]
        return [*sizes, f"{result['seconds'] * 1e3:.1f}", error]


def checker_verdict(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def export(source, out, conversion):
    subprocess.run([CLI, "convert", source, "-o", out, "--force", *FLAGS[conversion]], capture_output=True, check=True)
    verdict = checker_verdict(out)
    assert not verdict or checker_verdict(source), verdict
    return out


def peer_cells(judge, source, out, peer):
    try:
        PEERS[peer](source, out)
        return judge.cells(out)
    except Exception as error:  # Its failure is a result.
        print(f"<!-- {str(error)[:200]} -->")
        return ["fails", "", "", ""]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def compare_old_runtimes(name, source, exports, feeds):
    for version in OLD:
        before, *after = run_in(version, [(path, feeds) for path in [source, *exports]])
        if "error" in before:
            print_row(name, version, "does not run the source")
            continue
        assert not [result["error"] for result in after if "error" in result]
        print_row(name, version, *(f"{sqnr(before['output'], result['output']):.1f}" for result in after))


def main():
    models = MODELS | TORCH_EXPORTS
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="*", default=models)
    parser.add_argument("--only", action="append", choices=FLAGS)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--old-runtimes", action="store_true", help="print each export's dB in those, instead")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source.onnx")
        for name in arguments.models:
            shutil.copyfile(models[name].path(), source)  # The peers write beside their input.
            exports = {one: export(source, Path(scratch, f"{one}.onnx"), one) for one in arguments.only or SHOWN}
            if arguments.old_runtimes:
                compare_old_runtimes(name, source, exports.values(), models[name].feeds())
                continue
            judge = Judge(models[name], source)
            print_row(name, "source", *judge.cells(source))
            for conversion, path in exports.items():
                print_row("", conversion, *judge.cells(path))
            for peer in [] if arguments.no_peers else PEERS:
                print_row("", f"`{peer}`", *peer_cells(judge, source, Path(scratch, "peer.onnx"), peer))


if __name__ == "__main__":
    main()
