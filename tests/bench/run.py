"""Times ingot-cli beside its peers, in one run and with a warm cache. Exits 1 if a target is missed."""

import argparse
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import time_ours, time_peer

MOST_MEMORY_MIB = 256


def all_jobs():
    modules = sorted(path.stem for path in Path(__file__).parent.glob("*_jobs.py"))
    return [job for module in modules for job in importlib.import_module(module).JOBS]


def best_of(runs, timer, job, source, folder):
    results = []
    for _ in range(runs):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        os.sync()
        results.append(timer(job, source, folder / f"out{job.suffix}"))
    shutil.rmtree(folder)
    return min(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the jobs whose names contain one of these")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for inputs")
    parser.add_argument("--runs", type=int, default=5, help="the best of this many counts")
    parser.add_argument("--peer-runs", type=int, default=3)
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)

    print("| job | Ingot | memory | peer | its time | ratio | target |\n|---|---|---|---|---|---|---|")
    all_met = True
    for job in all_jobs():
        if options.names and not any(name in job.name for name in options.names):
            continue
        source = job.source(options.data)
        folder = options.data / f"out-{os.getpid()}"
        ours, memory = best_of(options.runs, time_ours, job, source, folder)
        theirs = best_of(options.peer_runs, time_peer, job, source, folder)
        met = theirs / ours >= job.at_least and memory <= MOST_MEMORY_MIB
        all_met &= met
        print(
            f"| {job.name} | {ours:.3f} s | {memory:.0f} MiB | {job.peer_name} | {theirs:.3f} s "
            f"| {theirs / ours:.2f}x | {job.at_least:g}x{'' if met else ', missed'} |",
            flush=True,
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
