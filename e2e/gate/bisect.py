"""Finding the first release that the gate would block."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from e2e.errors import UserError
from e2e.gate.confirm import confirm
from e2e.gate.plan import blaming, make_plan, verify
from e2e.gate.report import ComparisonReport, Item, Quoted, Section, regressions
from e2e.gate.runner import Runner, clear_folder
from e2e.gate.search import narrow
from e2e.gate.selection import Selection
from e2e.progress import note, step
from e2e.results.changes import Kind, ever_passes
from e2e.results.diff import Diff, diff_runs
from e2e.results.evidence import Coverage, Decision
from e2e.results.file import RESULTS
from e2e.results.records import Run
from e2e.text import count
from e2e.toolchains.environment import Environment, prepare
from e2e.toolchains.inventory import Inventory, take_inventory
from e2e.toolchains.releases import Release
from e2e.toolchains.spec import parse_spec


class Bisection:
    """A release is bad if a test that regressed between the two ends has regressed on it."""

    def __init__(
        self,
        package: str,
        releases: Sequence[Release],
        selection: Selection,
        prereleases_left_out: Sequence[Version] = (),
    ) -> None:
        self._package, self._releases, self._selection = package, releases, selection
        self._left_out = prereleases_left_out
        self._backends: Sequence[str] = ()
        self._runners: dict[int, Runner] = {}
        self._runs: dict[int, Run] = {}
        self._wanted: set[tuple[str, str]] = set()
        self._tried: dict[int, str] = {}

    def find(self) -> ComparisonReport:
        last = len(self._releases) - 1
        environments = []
        for index in (0, last):
            with blaming(self._name(index)):
                environments.append(self._prepare(index))
        with step("Checking which files each end loads"):
            ends = take_inventory(environments, self._selection.backends)
        roles = (self._name(0), self._name(last))
        self._backends = make_plan(ends[0], ends[1], self._selection.backends, roles).backends
        for index, side in zip((0, last), ends, strict=True):
            self._run(index, side)
        diff = diff_runs(self._runs[0], self._runs[last])
        if not diff.common:
            raise UserError(diff.obstacles[0])
        self._wanted = {change.result.key for change in diff.changes if change.blocks}
        if not self._wanted:
            cause = f"no selected case is worse on {roles[1]} than on {roles[0]}"
            raise UserError("; ".join([cause, *diff.obstacles[:1]]))
        self._record(0)
        self._record(last)

        good, bad = narrow(len(self._releases), self._is_bad)
        runners = self._runners[good], self._runners[bad]
        runs = confirm(self._runs[good], self._runs[bad], runners[0].rerun, runners[1].rerun)
        # Against the first release again: that is what made one good and the other bad.
        diff = self._against_first(runs[1])
        steady = any(not (c.candidate and ever_passes(c.candidate)) for c in diff.changes)
        if self._against_first(runs[0]).changes or not steady:
            raise UserError(
                f"{self._name(good)} and {self._name(bad)} did not differ in the same way when "
                "run again: the case is flaky, and bisecting it would blame a release by chance"
            )
        return self._report(good, bad, diff)

    def _is_bad(self, index: int) -> bool | None:
        try:
            environment = self._prepare(index)
            with step(f"Checking which files {self._name(index)} loads"):
                (side,) = take_inventory([environment], self._backends)
            verify(side, self._backends)
            self._run(index, side)
            return self._record(index)
        except UserError as error:
            self._tried[index] = f"stepped over: {error}"
            note(f"{self._name(index)}: {self._tried[index]}")
            return None

    def _prepare(self, index: int) -> Environment:
        release = self._releases[index]
        if release.problem:
            raise UserError(release.problem)
        with step(f"Preparing {self._name(index)}"):
            return prepare(parse_spec(release.spec))

    def _run(self, index: int, side: Inventory) -> None:
        folder = self._selection.artifacts / "bisect" / str(self._releases[index].version)
        runner = Runner(self._name(index), side, self._backends, self._selection, folder)
        with RESULTS.claimed(results := RESULTS.place(folder / "results.jsonl")):
            clear_folder(folder)
            RESULTS.empty(results)
            run = runner.run(results, self._wanted)
        if obstacle := next(Coverage.of(run).obstacles(f"the run of {self._name(index)}"), None):
            raise UserError(obstacle)
        self._runners[index], self._runs[index] = runner, run

    def _against_first(self, run: Run) -> Diff:
        diff = diff_runs(self._runs[0], run)
        wanted = [change for change in diff.changes if change.result.key in self._wanted]
        blocking = [change for change in wanted if change.blocks]
        skipped = [change.result for change in wanted if change.kind is Kind.SKIPPED]
        if skipped and not blocking:
            raise UserError("{}[{}] was skipped".format(*skipped[0].key))
        return Diff(blocking, diff.common)

    def _record(self, index: int) -> bool:
        changes = self._against_first(self._runs[index]).changes
        if changes:
            worst = changes[0]
            self._tried[index] = f"bad: {worst.result.cause if worst.candidate else 'vanished'}"
        else:
            self._tried[index] = "good"
        note(f"{self._name(index)}: {self._tried[index]}")
        return bool(changes)

    def _report(self, good: int, bad: int, diff: Diff) -> ComparisonReport:
        environment, options = (
            self._runners[bad].inventory.environment,
            self._runs[bad].header.options,
        )
        sections = [
            Section("Last good release", [Item([Quoted(self._name(good))])]),
            Section("Could not be tested, so may be the first bad one", list(self._gap(good, bad))),
            Section("Not tried", list(self._finer(good, bad))),
            *regressions(diff, lambda result, _: environment.shell(result.rerun(options))),
            Section(
                "Releases tried",
                [
                    Item([Quoted(f"{self._releases[index].version}: {outcome}")])
                    for index, outcome in sorted(self._tried.items())
                ],
            ),
        ]
        headline = f"First bad release{' that runs' if bad - good > 1 else ''}: {self._name(bad)}"
        return ComparisonReport(Decision.BLOCKED, headline, [s for s in sections if s.items])

    def _gap(self, good: int, bad: int) -> Iterator[Item]:
        return (Item([Quoted(self._name(index))]) for index in range(good + 1, bad))

    def _finer(self, good: int, bad: int) -> Iterator[Item]:
        first, last = (self._releases[index].version for index in (good, bad))
        if between := sum(first < version < last for version in self._left_out):
            again = Quoted(f"--good {first} --bad {last} --pre")
            yield Item([f"{count(between, 'pre-release')} between these two; give ", again])

    def _name(self, index: int) -> str:
        return f"{self._package} {self._releases[index].version}"
