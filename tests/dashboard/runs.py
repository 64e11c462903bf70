"""Short ways to write down a history."""

from dataclasses import replace
from xml.etree import ElementTree

from e2e.results.file import write_run
from e2e.results.records import Cause, Header, Mismatch, Outcome, Result, Run, Stage, Verdict


def passes(case, backend="cpu", **fields):
    return Result(case, backend, Outcome.PASS, **fields)


def refused(case, signature="cannot lower", backend="cpu", stage=Stage.LOWER, **fields):
    return Result(case, backend, Outcome.ERROR, stage, signature, **fields)


def wrong(case, backend="cpu", place="result", **fields):
    mismatch = Mismatch(1, "output", place, "3 of 4 values differ")
    cause = Outcome.MISMATCH, Stage.COMPARE, f"output {place}"
    return Result(case, backend, *cause, mismatches=(mismatch,), **fields)


def crashes(case, backend="cpu", **fields):
    return Result(case, backend, Outcome.CRASH, Stage.COMPILE, "SIGSEGV", **fields)


def flaky(case, backend="cpu", **fields):
    attempts = (crashes(case).cause, Cause(Outcome.PASS, None, ""))
    return crashes(case, backend, verdict=Verdict.FLAKY, attempts=attempts, **fields)


def night(day, results, *, version="1.0", complete=True, harness_errors=(), **header):
    """The run of that day of January 2025."""
    started = f"2025-01-{day:02}T02:00:00+00:00"
    return Run(
        Header(started, {"cc": version}, **header), results, harness_errors, complete=complete
    )


def run_id(day):
    return f"202501{day:02}-020000"


def write_history(folder, *runs):
    for run in runs:
        write_run(folder / f"{run.header.started[:10]}.jsonl", run)
    return folder


def off_by(case, error, call=3, kind="values", backend="cpu"):
    """A wrong answer of a given severity."""
    mismatch = Mismatch(call, "output", "result", "3 of 4 values differ", kind)
    return replace(wrong(case, backend), mismatches=(mismatch,), error=error)


def badge(path):
    """The text and the colour of a badge."""
    root = ElementTree.parse(path).getroot()
    return root.find("{*}title").text, root.find("{*}rect").get("fill")
