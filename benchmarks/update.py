"""Times `e2e update`, start-up included, on generated runs of 50,000 tests that all fail."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from e2e.results.file import now, write_run
from e2e.results.records import Header, Mismatch, Outcome, Result, Run, Stage

TESTS = 50_000
LIMIT_SECONDS = 10


def generate(signatures: int, wrong: float, seed: int) -> Run:
    """A share `wrong` are wrong answers, and the others refusals. No signatures: all pass."""
    chance = random.Random(seed)
    results = []
    for number in range(TESTS):
        case = f"OpDb_operator_{number}_forward_f32"
        place = f"x{seed}_{chance.randrange(signatures or 1)}"
        if not signatures:
            result = Result(case, "mine", Outcome.PASS)
        elif chance.random() < wrong:
            cause = Outcome.MISMATCH, Stage.COMPARE, f"input {place}"
            mismatches = [Mismatch(1, "input", place, kind="values")]
            result = Result(case, "mine", *cause, mismatches=mismatches, error=chance.random())
        else:
            result = Result(case, "mine", Outcome.ERROR, Stage.LOWER, f"cannot lower {place}")
        results.append(result)
    return Run(Header(now(), {"mine": "1.0"}), results)


def main() -> None:
    steps = {
        "into an empty folder, with one cause": (1, 0, 0),
        "again, with nothing new": (1, 0, 0),
        "all move, to 5,000 causes; a tenth are wrong answers": (2500, 0.1, 1),
        "all move again, and all are wrong answers": (1000, 1, 2),
        "all move once more": (1000, 1, 3),
        "all pass": (0, 0, 4),
    }
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for title, shape in steps.items():
            write_run(Path(folder, "run.jsonl"), generate(*shape))
            command = [sys.executable, "-m", "e2e", "update", "run.jsonl"]
            start, used = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - start
            print(f"{seconds:5.1f} s ({sum(os.times()[2:4]) - used:.1f} s of CPU)  {title}")
            slowest = max(slowest, seconds)
    if slowest > LIMIT_SECONDS:
        sys.exit(f"over the limit of {LIMIT_SECONDS} s")


if __name__ == "__main__":
    main()
