"""Runs the built ingot-cli for tests that judge it by the reference libraries."""

import json
import subprocess

import numpy as np
import pytest
from built import CLI


class Ingot:
    def __init__(self, scratch):
        self.scratch = scratch

    def run(self, *args, status=0):
        done = subprocess.run([CLI, *map(str, args)], capture_output=True, text=True, check=False)
        assert done.returncode in ((0, 1) if status is None else (status,)), f"exit {done.returncode}: {done.stderr}"
        return done

    def json(self, *args, status=0):
        return json.loads(self.run(*args, "--json", status=status).stdout)

    def refusal(self, *args):
        """The cause that a command gives for exiting with status 2."""
        return self.run(*args, status=2).stderr

    def tensors(self, *args):
        """A report's tensors, by name."""
        return {row["name"]: row for row in self.json(*args)["tensors"]}

    def values(self, path, tensor):
        out = self.scratch / "extracted.npy"
        self.run("extract", path, tensor, "-o", out, "--force")
        return np.load(out)


@pytest.fixture
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("ingot"))
