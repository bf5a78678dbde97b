"""What a benchmark job is, and how it is timed."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CLI = Path(os.environ.get("INGOT_CLI", Path(__file__).parents[2] / "build/bin/ingot-cli"))


@dataclass
class Job:
    """One row of the table: our whole process against the peer's work alone."""

    name: str
    source: Callable[[Path], Path]  # Makes the input in a folder, unless it is there, and returns its path.
    arguments: list[str]  # For ingot-cli; "{in}" and "{out}" stand for the paths.
    peer_name: str
    peer: Callable[[Path, Path], object]  # Takes the input and the output. Whatever it writes is synced after it.
    at_least: float  # The peer's time over ours.
    suffix: str = ".safetensors"


def sync_files(folder):
    for path in folder.rglob("*"):
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def time_ours(job, source, out):
    """Seconds, and peak memory in MiB."""
    arguments = [argument.format(**{"in": source, "out": out}) for argument in job.arguments]
    # A child's peak starts at its parent's, so a small process stands between. It is timed too.
    command = ["/usr/bin/time", "--format=%M", CLI, *arguments]
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return seconds, int(done.stderr.split()[-1]) / 1024


def time_peer(job, source, out):
    start = time.perf_counter()
    job.peer(source, out)
    sync_files(out.parent)
    return time.perf_counter() - start
