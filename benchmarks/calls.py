"""How the harness's own time grows with the number of calls in a scenario (docs/speed.md)."""

import sys
import tempfile
import time
from pathlib import Path

import torch

from e2e.authoring.case import Case
from e2e.isolation.replay import Uncompiled
from e2e.isolation.runner import run_case

FEW, MANY, MOST_RATIO = 100, 2000, 25


class Eager:
    compile = Uncompiled


def seconds(calls):
    def scenario(module, tu):
        for _ in range(calls):
            module(tu.rand(4, 8))

    case = Case("Calls", lambda: torch.nn.Linear(8, 8), scenario, scenario)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        if (result := run_case(case, Eager(), Path(folder))).outcome != "pass":
            sys.exit(result.message)
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    seconds(FEW)  # PyTorch's lazy imports
    few, many = (min(seconds(calls) for _ in range(3)) for calls in (FEW, MANY))
    print(f"{FEW} calls: {few:.2f} s; {MANY:,} calls: {many:.2f} s; {many / few:.1f} times as long")
    sys.exit(many > MOST_RATIO * few)
