"""Runs models in the newest onnxruntime, or in one of the old ones that ./dev installs."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement

TESTS = Path(__file__).parents[1]
PINS = [Requirement(line.split()[0]) for line in (TESTS / "old-onnxruntimes.txt").read_text().splitlines()]
#: Those that were built for this Python.
OLD = [str(pin.specifier).removeprefix("==") for pin in PINS if not pin.marker or pin.marker.evaluate()]
INSTALLED = Path(sys.prefix).parent / "onnxruntimes"


def run_in(version, jobs, seconds=0):
    """For each (model file, feeds), a dict of its first output, memory and time, or of its error. The newest runtime's
    version is None. The memory counts only for the first job."""
    with tempfile.TemporaryDirectory() as scratch:
        listed = []
        for number, (model, feeds) in enumerate(jobs):
            np.savez(f"{scratch}/{number}.npz", **feeds)
            listed.append([str(model), f"{scratch}/{number}.npz", seconds])
        done = subprocess.run(
            [sys.executable, TESTS / "support/onnx_runner.py"],
            input=json.dumps(listed),
            env=os.environ | ({"PYTHONPATH": str(INSTALLED / version)} if version else {}),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        report = json.loads(done.stdout)
        assert version in (None, report["version"]), f"onnxruntime {version} is not installed; ./dev test does that"
        return [row | ({} if "error" in row else {"output": np.load(row["output"])}) for row in report["results"]]
