"""However an export ends, the source and the earlier output are whole, and nothing partial can be loaded."""

import contextlib
import itertools
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import onnx
import pytest
from built import CLI
from handmade import entry, files_of, normal, write, write_folder, write_raw
from onnx import helper, numpy_helper

FAULTS = CLI.with_name("libingot-faults.so")
WEIGHTS = {f"w{i}": normal(600, 600, seed=i) for i in range(2)}


def run_or_skip(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"may not mount here: {command[0]}: {done.stderr.strip()}")
    return done.stdout.strip()


@pytest.fixture(params=["exfat", "ntfs", "tmpfs"])
def drive(request, tmp_path):
    """The mount point of an empty file system."""
    if os.geteuid() != 0:
        pytest.skip("only root may mount")
    image, point = tmp_path / "drive.img", tmp_path / "drive"
    point.mkdir()
    with image.open("wb") as file:
        file.truncate(64 << 20)
    with contextlib.ExitStack() as undo:
        if request.param == "exfat":
            subprocess.run(["mkfs.exfat", image], check=True, capture_output=True)
            device = run_or_skip("losetup", "--find", "--show", image)
            undo.callback(subprocess.run, ["losetup", "--detach", device], check=True)
            run_or_skip("mount.exfat-fuse", device, point)
        elif request.param == "ntfs":
            subprocess.run(["mkntfs", "--force", "--fast", image], check=True, capture_output=True)
            run_or_skip("ntfs-3g", image, point)
        else:
            run_or_skip("mount", "-t", "tmpfs", "tmpfs", point)
        undo.callback(subprocess.run, ["umount", "--lazy", point], check=True)
        yield point


def visible(folder):
    return {name: content for name, content in files_of(folder).items() if not name.startswith(".")}


def save_onnx(path, weights):
    value = helper.make_tensor_value_info
    nodes = [helper.make_node("MatMul", ["x", "w0"], ["h"]), helper.make_node("MatMul", ["h", "w1"], ["y"])]
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "g", [value("x", 1, [1, 600])], [value("y", 1, [1, 600])], tensors)
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph), path, save_as_external_data=True, location="m.data")
    return path


def start(*command, at=0, fault=0, host=None, **options):
    """Runs ingot-cli with a signal, or else an error, at one of its changes to the disk."""
    environment = {"LD_PRELOAD": FAULTS, "INGOT_FAULT_AT": str(at), "INGOT_FAULT_SIGNAL": str(int(fault))}
    environment |= {"INGOT_FAULT_HOST": host} if host else {}
    command = [CLI, *command, "--threads", "1"]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


@contextlib.contextmanager
def paused(*command, at=2, **options):
    """A command that stands still while it writes, and has ended after the block."""
    process = start(*command, at=at, fault=signal.SIGSTOP, **options)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGCONT)
        process.message = process.communicate()[1]


class Export:
    """A source, an earlier export of it with a file of the user's beside, and a new export over that."""

    def __init__(self, kind, root, place=None):
        self.kind, self.home, self.place = kind, root / "home", place or root / "place"
        self.home.mkdir()
        if kind == "file":
            self.source = self.weights = write(self.home / "m.safetensors", WEIGHTS)
        elif kind == "folder":
            self.source = write_folder(self.home / "m", WEIGHTS, model_type="x", dtype="float32")
            (self.source / "tokenizer.json").write_text("{}")
            self.weights = self.source / "model.safetensors"
        else:
            self.source, self.weights = save_onnx(self.home / "m.onnx", WEIGHTS), self.home / "m.data"
        self.out = self.place / self.source.name
        self.first = ["convert", self.source, "-o", self.out, "--force"]
        self.second = [*self.first, "--cast", "f16", *(["--shard-size", "1MB"] if kind == "folder" else [])]
        if kind == "unpack":
            # Both models call their data the same, and it is of one size.
            other = save_onnx(self.home / "other/m.onnx", {name: -array for name, array in WEIGHTS.items()})
            packed = [self.home / f"{name}/m.onnx.ingot" for name in "ab"]
            for model, path in zip((self.source, other), packed, strict=True):
                subprocess.run([CLI, "pack", model, "-o", path], check=True, capture_output=True)
            self.first, self.second = (["unpack", path, "-o", self.out, "--force"] for path in packed)
        self.original = files_of(self.home)
        self.reset()
        self.earlier = self.loaded()

    def reset(self):
        shutil.rmtree(self.place, ignore_errors=True)
        subprocess.run([CLI, *self.first], check=True, capture_output=True)
        self.mine = (self.out if self.out.is_dir() else self.place) / "notes.txt"
        self.mine.write_text("mine")

    def start(self, at=0, fault=0, **options):
        return start(*self.second, at=at, fault=fault, **options)

    def loaded(self):
        """What a loader gets: nothing, without the file that it starts from."""
        if not (self.out / "config.json" if self.kind == "folder" else self.out).exists():
            return None
        if self.out.suffix == ".onnx":
            return [tensor.raw_data for tensor in onnx.load(self.out).graph.initializer]
        return visible(self.out) if self.out.is_dir() else self.out.read_bytes()

    def size_on_disk(self):
        return len(list(self.place.rglob("*")))

    def assert_unchanged(self):
        assert self.loaded() == self.earlier
        assert not list(self.place.rglob(".*"))


@pytest.fixture(params=["file", "folder", "onnx"])
def export(request, tmp_path):
    return Export(request.param, tmp_path)


def stop_at_every_point(export, fault):
    assert export.start().wait() == 0
    complete, entries = export.loaded(), export.size_on_disk()
    outcomes = set()
    for at in itertools.count(1):
        export.reset()
        status = export.start(at, fault, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)).wait()
        found = export.loaded()
        assert export.mine.read_text() == "mine"
        if found is None:
            # Only a kill leaves nothing, and only where several files are replaced. Then Ingot opens nothing either.
            assert fault == signal.SIGKILL
            assert export.kind in ("folder", "unpack")
            assert subprocess.run([CLI, "info", export.out], capture_output=True).returncode == 2
            # Data that no graph names may be anyone's, so it is for the user to delete.
            (export.place / "m.data").unlink(missing_ok=True)
        else:
            assert found in (export.earlier, complete)
            outcomes.add(found == complete)
        if fault == signal.SIGINT:
            assert not list(export.place.rglob(".*"))
        assert not list(export.place.glob("**/.*/**/*.safetensors"))
        assert export.start().wait() == 0
        assert (export.loaded(), export.size_on_disk()) == (complete, entries)
        if status == 0:
            break
    assert outcomes == {False, True}
    assert files_of(export.home) == export.original


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT])
def test_stopping_at_any_point(export, fault):
    stop_at_every_point(export, fault)


def test_a_kill_never_leaves_an_old_graph_with_new_data(tmp_path):
    stop_at_every_point(Export("unpack", tmp_path), signal.SIGKILL)


@pytest.mark.parametrize("drive", ["exfat", "ntfs"], indirect=True)
def test_a_kill_at_any_point_on_other_drives(drive, tmp_path):
    stop_at_every_point(Export("folder", tmp_path, drive / "place"), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["folder", "unpack"])
def test_a_move_that_fails_is_undone(tmp_path, kind):
    export = Export(kind, tmp_path)
    causes = []
    for at in range(1, 40):
        export.reset()
        process = export.start(at)
        causes.append(process.communicate()[1])
        if process.returncode != 0:
            export.assert_unchanged()
    assert any("cannot be replaced" in cause for cause in causes)
    assert any("cannot be put in place" in cause for cause in causes)


@pytest.mark.parametrize("where", [".", "empty", "new"])
def test_a_folder_on_other_drives(ingot, drive, tmp_path, where):
    source = write_folder(tmp_path / "m", WEIGHTS, model_type="x")
    if where == "empty":
        (drive / where).mkdir()
    ingot.run("convert", source, "-o", drive / where, "--shard-size", "1MB")
    ingot.run("diff", source, drive / where)
    assert "--force" in ingot.refusal("convert", source, "-o", drive / where)
    ingot.run("convert", source, "-o", drive / where, "--force")
    assert files_of(drive / where).keys() == {"config.json", "model.safetensors"}
    ingot.run("diff", source, drive / where)
    assert not list(drive.rglob(".*"))


@pytest.mark.parametrize("drive", ["exfat"], indirect=True)
def test_another_spelling_of_the_source_is_the_source(ingot, drive):
    flux, other = write(drive / "Flux.safetensors", WEIGHTS), write(drive / "Éa.safetensors", WEIGHTS)
    model = write_folder(drive / "Models/Ünet", WEIGHTS, model_type="x")
    (model / "tokenizer.json").write_text("{}")
    before = files_of(drive)
    for source, out in [
        (flux, "flux.safetensors"),
        (other, "éA.safetensors"),
        (model, "models/üNET"),
        (model, "MODELS"),
    ]:
        assert "never replaced" in ingot.refusal("convert", source, "--cast", "f16", "-o", drive / out, "--force")
    assert "never replaced" in ingot.refusal("info", model, "--csv", drive / "models/ünet/Tokenizer.JSON", "--force")
    assert files_of(drive) == before
    # Of one size and one age, and still another file.
    os.utime(other, ns=(flux.stat().st_mtime_ns,) * 2)
    ingot.run("convert", flux, "-o", other, "--force")


@pytest.fixture
def rivals(tmp_path):
    """Two models whose folders have different files."""
    first = write_folder(tmp_path / "first", WEIGHTS, model_type="first")
    second = write_folder(tmp_path / "second", {"other": normal(600, 600)}, model_type="second")
    for path in (first / "tokenizer.json", second / "vocab.txt", second / "generation_config.json"):
        path.write_text("{}")
    return first, second


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("exists", [False, True])
def test_two_exports_to_one_folder(ingot, rivals, tmp_path, force, exists):
    out, alone = tmp_path / "out", tmp_path / "alone"
    if exists:
        out.mkdir()
    with paused("convert", rivals[0], "--shard-size", "1MB", "-o", out, *force) as later:
        ingot.run("convert", rivals[1], "-o", out)
    if force:
        assert later.returncode == 0
        ingot.run("convert", rivals[0], "--shard-size", "1MB", "-o", alone)
    else:
        assert "exists already" in later.message
        ingot.run("convert", rivals[1], "-o", alone)
    assert files_of(out) == files_of(alone)
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_crowd_of_exports_leaves_one_whole(ingot, rivals, tmp_path, force):
    commands = [["convert", source, "--shard-size", size] for source in rivals for size in ("1MB", "1GB")]
    for number, command in enumerate(commands):
        ingot.run(*command, "-o", tmp_path / f"alone{number}")
    for out in (tmp_path / f"out{attempt}" for attempt in range(6)):
        out.mkdir()
        crowd = [start(*command, "-o", out, *force) for command in commands]
        winners = [number for number, process in enumerate(crowd) if process.wait() == 0]
        assert len(winners) == (len(crowd) if force else 1)
        assert files_of(out) in [files_of(tmp_path / f"alone{number}") for number in winners]


def test_a_file_that_appears_at_any_point_stays(tmp_path):
    source, out = write(tmp_path / "m.safetensors", WEIGHTS), tmp_path / "out.safetensors"
    for at in itertools.count(1):
        with paused("convert", source, "-o", out, at=at) as process:
            if out.exists():
                break
            out.write_text("mine")
        assert (process.returncode, out.read_text()) == (2, "mine")
        out.unlink()
    assert at > 2


def test_two_machines_share_a_drive(ingot, rivals, tmp_path):
    shared = tmp_path / "shared"
    ingot.run("convert", rivals[1], "-o", shared / "b")
    with paused("convert", rivals[0], "-o", shared / "a", host="one") as slow:
        assert start("convert", rivals[1], "-o", shared / "b", "--force", host="two").wait() == 0
    assert slow.returncode == 0
    ingot.run("diff", rivals[0], shared / "a")

    # What a machine left when it crashed goes once it has lain for an hour.
    start("convert", rivals[0], "-o", shared / "c", at=2, fault=signal.SIGKILL, host="one").wait()
    (left,) = shared.glob(".*")
    for path in (left, *left.iterdir()):
        os.utime(path, (time.time() - 3700,) * 2)
    assert start("convert", rivals[1], "-o", shared / "d", host="two").wait() == 0
    assert not left.exists()


def test_running_out_of_space(export):
    process = export.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    assert "cannot write" in process.communicate()[1]
    assert process.returncode == 2
    export.assert_unchanged()


@pytest.mark.parametrize("change", ["truncate", "overwrite", "replace"])
def test_a_source_that_changes_halfway(export, change):
    with paused(*export.second) as process:
        size = export.weights.stat().st_size
        if change == "replace":
            export.weights.unlink()
        export.weights.write_bytes(bytes(100 if change == "truncate" else size))
    assert "changed on disk" in process.message
    assert process.returncode == 2
    export.assert_unchanged()


@pytest.mark.parametrize("kind", ["file", "folder", "onnx"])
def test_a_read_only_folder(kind):
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        export = Export(kind, Path(root))
        export.weights.chmod(0o644)
        export.mine.parent.chmod(0o555)
        # Root may write anywhere, and another user may not reach the build tree.
        program = shutil.copy(CLI, root)
        as_nobody = {"user": 65534} if os.geteuid() == 0 else {}
        done = subprocess.run([program, *export.second], capture_output=True, text=True, **as_nobody)
        export.mine.parent.chmod(0o755)
        assert done.returncode == 2
        assert f"{export.out}: cannot write there: Permission denied" in done.stderr
        export.assert_unchanged()


def test_free_space_is_checked_first(ingot, tmp_path):
    size = 2 * shutil.disk_usage(tmp_path).free // 8
    source = write_raw(tmp_path / "sparse.safetensors", {"w": entry("F8_E5M2", [size], 0, size)})
    os.truncate(source, source.stat().st_size + size)
    assert "free" in ingot.refusal("convert", source, "--cast", "f64", "-o", tmp_path / "out.safetensors")
    source.unlink()
