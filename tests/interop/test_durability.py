"""However an export ends, the source and the earlier output are whole, and nothing partial can be loaded."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import onnx
import pytest
from built import CLI
from handmade import entry, files_of, normal, write, write_folder, write_raw
from onnx import helper, numpy_helper

FAULTS = CLI.with_name("libingot-faults.so")
WEIGHTS = {f"w{i}": normal(600, 600, seed=i) for i in range(2)}


class Export:
    """A source, an earlier export of it with a file of the user's beside, and a new export over that."""

    def __init__(self, kind, root):
        self.home, self.place = root / "home", root / "place"
        self.home.mkdir()
        self.flags = []
        if kind == "file":
            self.source = self.weights = write(self.home / "m.safetensors", WEIGHTS)
        elif kind == "folder":
            self.source = write_folder(self.home / "m", WEIGHTS, model_type="x")
            self.weights, self.flags = self.source / "model.safetensors", ["--shard-size", "1MB"]
        else:
            self.source, self.weights = self.home / "m.onnx", self.home / "m.data"
            value = helper.make_tensor_value_info
            nodes = [helper.make_node("MatMul", ["x", "w0"], ["h"]), helper.make_node("MatMul", ["h", "w1"], ["y"])]
            weights = [numpy_helper.from_array(array, name) for name, array in WEIGHTS.items()]
            graph = helper.make_graph(nodes, "g", [value("x", 1, [1, 600])], [value("y", 1, [1, 600])], weights)
            onnx.save(helper.make_model(graph), self.source, save_as_external_data=True, location="m.data")
        self.out = self.place / self.source.name
        self.original = files_of(self.home)
        self.reset()
        self.earlier = self.loaded()

    def command(self, *flags):
        return [CLI, "convert", self.source, "-o", self.out, "--force", "--threads", "1", *flags]

    def reset(self):
        shutil.rmtree(self.place, ignore_errors=True)
        subprocess.run(self.command(), check=True, capture_output=True)
        self.mine = (self.out if self.out.is_dir() else self.place) / "notes.txt"
        self.mine.write_text("mine")

    def start(self, at=0, fault=0, **options):
        environment = {"LD_PRELOAD": FAULTS, "INGOT_FAULT_AT": str(at), "INGOT_FAULT_SIGNAL": str(int(fault))}
        command = self.command("--cast", "f16", *self.flags)
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
        )

    def loaded(self):
        """What a loader gets."""
        if self.out.suffix == ".onnx":
            return [tensor.raw_data for tensor in onnx.load(self.out).graph.initializer]
        return files_of(self.out) if self.out.is_dir() else self.out.read_bytes()

    def size_on_disk(self):
        return len(list(self.place.rglob("*")))

    def assert_unchanged(self):
        assert self.loaded() == self.earlier
        assert not list(self.place.glob(".*"))


@pytest.fixture(params=["file", "folder", "onnx"])
def export(request, tmp_path):
    return Export(request.param, tmp_path)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT])
def test_stopping_at_any_point(export, fault):
    assert export.start().wait() == 0
    complete, entries = export.loaded(), export.size_on_disk()
    outcomes = set()
    for at in itertools.count(1):
        export.reset()
        status = export.start(at, fault, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)).wait()
        found = export.loaded()
        assert found in (export.earlier, complete)
        assert export.mine.read_text() == "mine"
        outcomes.add(found == complete)
        if fault == signal.SIGINT:
            assert not list(export.place.glob(".*"))
        # Whatever has a name that a loader knows is whole.
        for path in export.place.glob(".*/**/*.safetensors"):
            subprocess.run([CLI, "check", path], check=True, capture_output=True)
        assert export.start().wait() == 0
        assert (export.loaded(), export.size_on_disk()) == (complete, entries)
        if status == 0:
            break
    assert outcomes == {False, True}
    assert files_of(export.home) == export.original


def test_running_out_of_space(export):
    process = export.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    assert "cannot write" in process.communicate()[1]
    assert process.returncode == 2
    export.assert_unchanged()


@pytest.mark.parametrize("change", ["truncate", "overwrite", "replace"])
def test_a_source_that_changes_halfway(export, change):
    process = export.start(2, signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    size = export.weights.stat().st_size
    if change == "replace":
        export.weights.unlink()
    export.weights.write_bytes(bytes(100 if change == "truncate" else size))
    process.send_signal(signal.SIGCONT)
    assert "changed on disk" in process.communicate()[1]
    assert process.returncode == 2
    export.assert_unchanged()


@pytest.mark.parametrize("kind", ["file", "folder", "onnx"])
def test_a_read_only_folder(kind):
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        export = Export(kind, Path(root))
        export.weights.chmod(0o644)
        export.place.chmod(0o555)
        # Root may write anywhere, and another user may not reach the build tree.
        program = shutil.copy(CLI, root)
        as_nobody = {"user": 65534} if os.geteuid() == 0 else {}
        done = subprocess.run(
            [program, *export.command("--cast", "f16")[1:]], capture_output=True, text=True, **as_nobody
        )
        export.place.chmod(0o755)
        assert done.returncode == 2
        assert f"{export.out}: cannot write there: Permission denied" in done.stderr
        export.assert_unchanged()


def test_free_space_is_checked_first(ingot, tmp_path):
    size = 2 * shutil.disk_usage(tmp_path).free // 8
    source = write_raw(tmp_path / "sparse.safetensors", {"w": entry("F8_E5M2", [size], 0, size)})
    os.truncate(source, source.stat().st_size + size)
    assert "free" in ingot.refusal("convert", source, "--cast", "f64", "-o", tmp_path / "out.safetensors")
    source.unlink()
