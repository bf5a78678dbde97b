"""Takes each input through the real window, and prints a table. Exits 1 if the GUI thread stalls too long."""

import argparse
import csv
import os
import subprocess
import sys

from built import CLI
from inputs import DATA, INPUTS
from timing import Job, Trial

LONGEST_STALL_MS = 30
STEPS = {
    "open": "open",
    "scan": "scan",
    "largest tensor": "tensor",
    "preview int4, all": "int4 preview",
    "schemes": "schemes",
    "fit to size": "fit to size",
    "compare with itself": "compare",
    "export int8": "int8 export",
}


def steps_of(path):
    environment = {"QT_QPA_PLATFORM": "offscreen"} | os.environ
    command = [CLI.with_name("window-bench"), "--sweep", path]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return {row["step"]: row for row in csv.DictReader(done.stdout.splitlines(), delimiter="\t")}


def floor_of_export(name, folder):
    trial = Trial(Job(name, "convert --quantize int8"), folder)
    return trial.best([trial.ours, trial.floor], 3)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the inputs whose names contain one of these")
    parser.add_argument("--data", **DATA)
    options = parser.parse_args()

    print(f"| input | {' | '.join(STEPS.values())} | its floors | longest stall, ms |")
    print("|---|" + "--:|" * (len(STEPS) + 2))
    all_met = True
    for name, source in INPUTS.items():
        if options.names and not any(wanted in name for wanted in options.names):
            continue
        path = source(options.data)
        for file in path.glob("*.safetensors") if path.is_dir() else [path]:
            file.read_bytes()  # Into the page cache.
        steps = steps_of(path)
        seconds = {step: float(row["seconds"]) for step, row in steps.items()}
        export = seconds.get("export int8")
        stall = max(float(row["stall_ms"]) for row in steps.values())
        all_met &= stall <= LONGEST_STALL_MS
        cells = [
            *(f"{seconds[step]:.2f}" if step in seconds else "" for step in STEPS),
            f"{export / floor_of_export(name, options.data):.1f}" if export else "",
            f"{stall:.0f}" if stall <= LONGEST_STALL_MS else f"**{stall:.0f}**",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
