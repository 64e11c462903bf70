"""Times `e2e diff`, start-up included, on two generated files of 10,000 results each."""

import dataclasses
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from e2e.results.file import now, write_run
from e2e.results.records import Header, Mismatch, Outcome, Result, Run, Stage

RESULTS = 10_000
REPEATS = 9


def generate(seed: int) -> Run:
    """One result in ten fails, and the two seeds pick different ones."""
    chance = random.Random(seed)
    results = []
    for number in range(RESULTS):
        result = Result(
            case=f"Case{number // 2}_basic",
            backend=("refbackend", "iree-llvm-cpu")[number % 2],
            outcome=Outcome.PASS,
            seconds={stage.value: round(chance.uniform(0.01, 0.3), 3) for stage in Stage},
            error=chance.uniform(1e-7, 3e-7),
            calls=3,
            entries=1,
            area="mutation",
            source="e2e/cases/mutation/slices.py:10",
        )
        if chance.random() < 0.1:
            detail = "f32[2,4]: 4 of 8 values differ, first at [0,2]: eager 1.0, compiled 0.0"
            result = dataclasses.replace(
                result,
                outcome=Outcome.MISMATCH,
                stage=Stage.COMPARE,
                signature=f"state s.attr{number % 20}",
                message=detail * 3,
                mismatches=[Mismatch(call, "state", "s.attr", detail) for call in (1, 2, 3)],
            )
        results.append(result)
    return Run(Header(now(), {"torch": str(seed)}), results)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.jsonl") for seed in (0, 1)]
        for seed, path in enumerate(paths):
            write_run(path, generate(seed))
        seconds = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "e2e", "diff", *paths], capture_output=True
            )
            seconds.append(time.perf_counter() - start)
            if not done.stdout.startswith(b"BLOCKED"):
                sys.exit(done.stderr.decode())
    print(done.stdout.decode().splitlines()[0])
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    used = os.times()
    print(f"mean CPU time {(used.children_user + used.children_system) / REPEATS:.2f} s")


if __name__ == "__main__":
    main()
