"""Times one job: our whole process beside its floor and its peers, taking turns so that all meet the same machine."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from built import CLI
from inputs import ADAPTER, INPUTS


@dataclass
class Peer:
    name: str
    #: Takes the Trial, does what is not timed, and returns the work that is. Its output is synced after that.
    prepare: Callable
    at_least: float | None = None  # Its time over ours.
    program: str | None = None  # It is left out if this is not on the PATH.


@dataclass
class Job:
    source: str
    #: "OUT.zst" stands for an output with that extension, and ADAPTER for a LoRA of rank 16 on every layer.
    command: str
    peers: list[Peer] = field(default_factory=list)
    most_floors: float | None = None
    most_seconds: float | None = None
    most_mib: int = 256
    against: str = "bf16"  # What `diff` compares with.
    syncs: bool = True  # If not, nobody does: we, the floor or the peers.


class Trial:
    def __init__(self, job, folder):
        self.job = job
        self.folder = folder
        self.source = INPUTS[job.source](folder)
        self.scratch = folder / "out"
        self.written = 0
        self.memory_mib = 0

        verb, *words = job.command.split()
        inputs = [self.source, *([INPUTS[job.against](folder)] if verb == "diff" else [])]
        self.reads = [file for path in inputs for file in (sorted(path.glob("*.safetensors")) or [path])]
        named = [word for word in words if word.startswith("OUT")]
        own_name = "OUT.onnx" if self.source.suffix == ".onnx" else "OUT.safetensors"
        self.out = self.scratch / (named[0] if named else own_name)
        writes = named or (verb in ("convert", "unpack") and "--dry-run" not in words)
        flags = [ADAPTER(folder) if word == "ADAPTER" else word for word in words if word not in named and word != "-o"]
        self.arguments = [verb, *inputs, *flags, *(["-o", self.out] if writes else [])]

    def run(self, *command):
        """Returns its peak memory in MiB. A child's peak starts at its parent's, so a small process stands between."""
        environment = os.environ | ({} if self.job.syncs else {"LD_PRELOAD": "libeatmydata.so"})
        done = subprocess.run(
            ["/usr/bin/time", "--format=%M", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            check=False,
        )
        if done.returncode > (1 if command[0] == CLI else 0):
            raise RuntimeError(f"{command}: {done.stderr.decode(errors='replace')}")
        return int(done.stderr.split()[-1]) / 1024

    def ours(self):
        self.memory_mib = max(self.memory_mib, self.run(CLI, *self.arguments))
        self.written = sum(path.stat().st_size for path in self.scratch.rglob("*") if path.is_file())

    def floor(self):
        self.run(CLI.with_name("io-floor"), self.out, str(self.written), *self.reads)

    def peer(self, peer):
        work = peer.prepare(self)

        def run():
            work()
            for path in filter(os.path.isfile, self.scratch.rglob("*")) if self.job.syncs else []:
                with path.open("rb") as file:
                    os.fsync(file.fileno())

        return run

    def seconds(self, work, cold=False):
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        os.sync()
        for path in self.reads if cold else []:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        # A virtual machine gives idle memory back to its host, and whoever touches it next would pay for that.
        np.ones(self.written + (256 << 20), np.uint8)
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def best(self, works, runs, cold=False):
        return [
            min(times)
            for times in zip(*([self.seconds(work, cold) for work in works] for _ in range(runs)), strict=True)
        ]
