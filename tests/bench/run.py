"""Times ingot-cli beside its floor and its peers, and prints a table, longest first. Exits 1 if an aim is missed."""

import argparse
import shutil
import sys

from inputs import DATA
from jobs import JOBS, ONE_THREAD
from timing import Trial

#: A job that takes longer than this many seconds is timed once, and not cold.
LONG = 1.5
COLUMNS = """| input | command | seconds | MiB | floors | aim | cold | peers' time over ours |
|---|---|--:|--:|--:|--:|--:|---|"""


class Row:
    """Times a job. A figure that misses its target is in bold."""

    def __init__(self, job, options):
        self.all_met = True
        trial = Trial(job, options.data)
        is_long = trial.seconds(trial.ours) > LONG
        cold = trial.best([trial.ours, trial.floor], 0 if is_long else options.cold_runs, cold=True)
        usable = [peer for peer in job.peers if not peer.program or shutil.which(peer.program)]
        works = [trial.ours, trial.floor, *map(trial.peer, usable)]
        ours, floor, *theirs = trial.best(works, 1 if is_long else options.runs)
        shutil.rmtree(trial.scratch)

        self.seconds = ours
        ratios = [
            f"{peer.name} {self.judged(seconds / ours, '.2f', least=peer.at_least)}"
            + (f" (aim {peer.at_least:.3g})" if peer.at_least else "")
            for peer, seconds in zip(usable, theirs, strict=True)
        ]
        self.cells = [
            job.source,
            f"`{job.command.removeprefix('convert ')}`" + ("" if job.syncs else ", unsynced"),
            self.judged(ours, ".3f", most=job.most_seconds),
            self.judged(trial.memory_mib, ".0f", most=job.most_mib),
            self.judged(ours / floor, ".2f", most=job.most_floors),
            f"{job.most_floors:g}" if job.most_floors else f"{job.most_seconds:g} s" if job.most_seconds else "",
            f"{cold[0] / cold[1]:.1f}" if cold else "",
            "; ".join(ratios + [f"{peer.name} is not installed" for peer in job.peers if peer not in usable]),
        ]

    def judged(self, figure, form, least=None, most=None):
        met = (least is None or figure >= least) and (most is None or figure <= most)
        self.all_met &= met
        return f"{figure:{form}}" if met else f"**{figure:{form}}**"

    def __str__(self):
        return f"| {' | '.join(self.cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='run only the jobs whose "input: command" contains one of these')
    parser.add_argument(
        "--with-peers", action="store_true", help="run only the jobs that have another program as a peer"
    )
    parser.add_argument("--data", **DATA)
    parser.add_argument("--runs", type=int, default=5, help="the best of this many counts")
    parser.add_argument("--cold-runs", type=int, default=2, help="the same, with the inputs dropped from the cache")
    options = parser.parse_args()
    rows = []
    for job in JOBS:
        is_named = not options.names or any(name in f"{job.source}: {job.command}" for name in options.names)
        if is_named and (not options.with_peers or any(peer is not ONE_THREAD for peer in job.peers)):
            rows.append(Row(job, options))
            print(rows[-1], file=sys.stderr)
    print(COLUMNS, *sorted(rows, key=lambda row: -row.seconds), sep="\n")
    return 0 if all(row.all_met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
