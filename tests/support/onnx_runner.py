"""Runs ONNX models in whichever onnxruntime is first on the path, in a process of its own. It needs only numpy besides.

It reads a JSON list of jobs, each a model, an .npz of feeds and the least seconds to time it for. It saves the first
output beside the feeds, and prints for each job that file, the memory and the time, or else the error.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime


def resident_bytes():
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmRSS")]
    return int(line.split()[1]) * 1024


def run(number, model, feeds_file, seconds):
    feeds = dict(np.load(feeds_file))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    before = resident_bytes()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    output = f"{feeds_file}.{number}.npy"
    np.save(output, session.run(None, feeds)[0])
    times = []
    while sum(times) < seconds or len(times) == 1:
        start = time.process_time()
        session.run(None, feeds)
        times.append(time.process_time() - start)
    return {"output": output, "memory": resident_bytes() - before, "seconds": min(times, default=None)}


def main():
    onnxruntime.set_default_logger_severity(4)
    results = []
    for number, job in enumerate(json.load(sys.stdin)):
        try:
            results.append(run(number, *job))
        except Exception as error:  # Its errors have no common base.
            results.append({"error": str(error)})
    json.dump({"version": onnxruntime.__version__, "results": results}, sys.stdout)


if __name__ == "__main__":
    main()
