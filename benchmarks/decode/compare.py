"""A whole `e2e run` of a distilgpt2 decode against a bare script (docs/models.md)."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
WEIGHTS_GB = 81_912_576 * 4 / 1e9
MOST_RATIO, MOST_GB = 1.5, 1.5 + 4 * WEIGHTS_GB


def measure(calls, *command):
    """Seconds, and the resident GB of the largest process, sampled as the memory limit is."""
    threads = {"OMP_NUM_THREADS": "1", "IREE_COMPILER_TASK_COUNT": "1"}  # As in a worker.
    variables = os.environ | threads | {"DECODE_CALLS": str(calls)}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        words = [sys.executable, *map(str, command)]
        process = psutil.Popen(words, cwd=folder, env=variables, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(each.memory_info().rss for each in family))
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{words} failed:\n{log.read()[-3000:]}")
    return time.perf_counter() - start, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", type=int, default=[3, 16, 64])
    print(f"budget: {MOST_RATIO} times the bare script's time, and {MOST_GB:.2f} GB")
    within = True
    for calls in parser.parse_args().calls:
        bare, bare_gb = measure(calls, HERE / "bare.py", calls)
        run = ["-m", "e2e", "run", HERE / "case.py", "--backend=iree-llvm-cpu", "--no-cache"]
        ours, gb = measure(calls, *run)
        print(
            f"{calls} calls: bare {bare:.1f} s, {bare_gb:.2f} GB; "
            f"e2e run {ours:.1f} s, {gb:.2f} GB; {ours / bare:.2f} times as long",
            flush=True,
        )
        within &= ours <= MOST_RATIO * bare and gb <= MOST_GB
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
