"""Runs the sweep's calls of each fix's kind on the old lowering, and on today's torch-mlir."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from e2e.cases.onnx import attributes
from e2e.cases.sweep._cases import case_of
from e2e.isolation.listing import CATALOGUE, SWEEP_AREA
from e2e.operators.calls import Call
from e2e.operators.variations import calls_of
from e2e.results.file import read_run
from e2e.results.records import Outcome, Result
from e2e.toolchains.environment import prepare
from e2e.toolchains.spec import parse_spec

from .fixes import FIXES, HELD_OUT, ONLY_ONNX, Fix

_GROUPS = (
    ("tuned to", FIXES, 12),
    ("only ONNX, tuned to", ONLY_ONNX, 2),
    ("held out", HELD_OUT, 0),
)
"""Each with the least that must be caught."""
_TODAY = {"UNDECOMPOSED": "refbackend-undecomposed", "ONNX": "onnx-refbackend"}


def run(names: Sequence[str], backend: str, iree: str = "") -> Mapping[str, Result]:
    if not names:
        return {}
    spec = f"iree-base-compiler=={iree} iree-base-runtime=={iree}" if iree else "current"
    with tempfile.TemporaryDirectory() as folder:
        options = ["--tier=full", "--no-cache", f"--backend={backend}", f"--artifacts={folder}"]
        options += [f"--results={folder}/run.jsonl", *(f"--case={name}" for name in names)]
        ended = subprocess.run(
            [sys.executable, "-m", "e2e", "run", SWEEP_AREA, CATALOGUE / "onnx", *options],
            env=prepare(parse_spec(spec)).variables(),
            capture_output=True,
            text=True,
        )
        if ended.returncode not in (0, 1):
            sys.exit(ended.stdout + ended.stderr)
        return {result.case: result for result in read_run(Path(folder, "run.jsonl")).results}


def _named_calls(operator: str) -> list[tuple[str, Call]]:
    space, _, name = operator.partition(".")
    if space == "onnx":
        return [(case.name, Call.parse(case.recipe)) for case in attributes.cases_of(name)]
    return [(case_of(rule, call).name, call) for rule, call in calls_of(operator)]


def caught(fix: Fix) -> bool:
    """Whether a call that passes on today's torch-mlir shows the bug on the old lowering."""
    calls = [each for operator in fix.operators for each in _named_calls(operator)]
    names = [name for name, call in calls if fix.trigger(call)]
    today = run(names, _TODAY.get(fix.backend, "refbackend"))
    right = [name for name in names if today[name].outcome is Outcome.PASS]
    old = run(right, f"{__package__}.lowerings:{fix.backend}", fix.iree)
    wrong = [name for name in right if old[name].outcome is Outcome.MISMATCH]
    stopped = [n for n in right if old[n].outcome not in (Outcome.PASS, Outcome.MISMATCH)]
    shown = [name for name in stopped if fix.stops and fix.stops in str(old[name].cause)]
    print(f"{fix.commit} {'caught' if wrong or shown else 'MISSED'}: {fix.what}")
    print(
        f"  {len(names)} calls of its kind, {len(right)} pass today; "
        f"of those, {len(wrong)} were wrong and {len(stopped)} stopped"
    )
    for name in (wrong or shown or stopped)[:1]:
        detail = old[name].mismatches[0].detail if wrong else old[name].cause
        print(f"  {name}: {detail}", flush=True)
    return bool(wrong or shown)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="*", help="by default, all")
    commits = parser.parse_args().commits
    enough = True
    for title, fixes, least in _GROUPS:
        chosen = [fix for fix in fixes if fix.commit in commits or not commits]
        score = sum(map(caught, chosen))
        enough &= len(chosen) - score <= len(fixes) - least
        print(f"{title}: caught {score} of {len(chosen)}\n")
    return int(not enough)


if __name__ == "__main__":
    sys.exit(main())
