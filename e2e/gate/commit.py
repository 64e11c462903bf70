"""Whether one build is good or bad, in the exit statuses of `git bisect run`."""

from collections.abc import Sequence
from pathlib import Path

from e2e.errors import UserError
from e2e.gate.plan import verify
from e2e.gate.runner import Runner
from e2e.gate.selection import Selection
from e2e.progress import step
from e2e.results.evidence import Coverage
from e2e.results.file import read_run
from e2e.results.records import Outcome, Result
from e2e.results.same_failure import same_failure
from e2e.scratch import scratch_folder
from e2e.toolchains.environment import prepare
from e2e.toolchains.inventory import take_inventory
from e2e.toolchains.spec import parse_spec

GOOD, BAD, SKIP, ABORT = 0, 1, 125, 128


def judge_commit(spec: str, selection: Selection, like: Path | None) -> tuple[int, str]:
    """The status and why. With `like`, a failure is bad only if those results have it too."""
    if not selection.backends:
        raise UserError("--commit needs a --backend")
    wanted = {r.key: r.cause for r in read_run(like).results if r.stage} if like else None
    if wanted == {}:
        raise UserError(f"{like} has no failure to look for")
    with step(f"Preparing {spec}"):
        (side,) = take_inventory([prepare(parse_spec(spec))], selection.backends)
    if "unknown backend" in side.error:
        raise UserError(side.error)
    with scratch_folder("commit") as scratch:
        runner = Runner(spec, side, selection.backends, selection, scratch)
        try:
            verify(side, selection.backends)
        except UserError as error:
            return SKIP, str(error)
        run = runner.rerun(list(wanted or ()))
        if obstacle := next(Coverage.of(run).obstacles("the run"), None):
            return SKIP, obstacle
    if run.skips or not run.results:
        return SKIP, "a test was skipped"
    failed = [result for result in run.results if result.outcome is not Outcome.PASS]
    if not failed:
        return GOOD, "every test passes"
    telling = [r for r in failed if not r.attempts and r.outcome is not Outcome.INVALID]
    if wanted:
        telling = [r for r in telling if same_failure(wanted[r.key], r.cause)]
    return (BAD, _said(telling)) if telling else (SKIP, f"it fails otherwise: {_said(failed)}")


def _said(results: Sequence[Result]) -> str:
    return f"{results[0].case}[{results[0].backend}]: {results[0].cause}"
