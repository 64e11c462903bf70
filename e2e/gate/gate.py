"""The gate: prepare two toolchains, run both, rerun the differences, and report."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from e2e.cache.fingerprint import fingerprint
from e2e.errors import UserError
from e2e.gate.confirm import confirm
from e2e.gate.expectations import RunExpectations
from e2e.gate.plan import ROLES, Plan, blaming, make_plan
from e2e.gate.report import (
    ComparisonReport,
    Item,
    Quoted,
    gaps,
    make_report,
    setup_changes,
    version_change,
)
from e2e.gate.runner import Runner, clear_folder
from e2e.gate.selection import Selection
from e2e.locks import locked
from e2e.progress import step
from e2e.results.conditions import Conditions
from e2e.results.diff import Diff, diff_runs
from e2e.results.evidence import Coverage
from e2e.results.file import RESULTS, write_run
from e2e.results.records import Result, Run
from e2e.toolchains.environment import Environment, prepare
from e2e.toolchains.inventory import Inventory, take_inventory
from e2e.toolchains.origins import MODEL_LIBRARIES
from e2e.toolchains.spec import parse_spec


@dataclass(frozen=True)
class Gate:
    base: str
    candidate: str
    selection: Selection
    results: Path | None = None
    """Where the candidate's results go, if not in the gate's folder."""
    accept_expected: bool = False
    checkouts: tuple[Path | None, Path | None] = (None, None)
    sweep: bool = True
    """Whether a change of torch-mlir calls for the sweep."""

    @property
    def folder(self) -> Path:
        return self.selection.artifacts / "gate"

    @property
    def files(self) -> tuple[Path, Path]:
        if self.results:
            return self.results.with_name(f"base-{self.results.name}"), self.results
        return self.folder / "base.jsonl", self.folder / "candidate.jsonl"

    def decide(self) -> ComparisonReport:
        """Whatever goes wrong on the way becomes a report with no verdict."""
        plan = None
        try:
            with contextlib.ExitStack() as claims:
                claims.enter_context(locked(self.folder, folder=True))
                inventories = self._inventory()
                plan = make_plan(inventories[0], inventories[1], self.selection.backends)
                for file in self.files:
                    claims.enter_context(RESULTS.claimed(file))
                self._clear()  # Only now, so that a mistyped SPEC costs no earlier results.
                return self._compare(inventories, plan)
        except (UserError, OSError) as error:
            return self.no_verdict(str(error), plan)

    def no_verdict(self, cause: str, plan: Plan | None = None) -> ComparisonReport:
        diff = Diff((), obstacles=[cause])
        return make_report(diff, toolchain=self._toolchain(plan), rerun=lambda *_: "")

    def _clear(self) -> None:
        """An earlier gate's results must not be taken for this one's."""
        for role, file in zip(ROLES, self.files, strict=True):
            clear_folder(self.folder / role)
            RESULTS.empty(file)

    def _inventory(self) -> list[Inventory]:
        specs, environments = [], []
        texts = self.base, self.candidate
        for role, text, checkout in zip(ROLES, texts, self.checkouts, strict=True):
            with blaming(role):
                if checkout and not checkout.is_dir():
                    raise UserError(f"the checkout {checkout} is not a directory")
                specs.append(replace(parse_spec(text), checkout=checkout and checkout.absolute()))
        for role, spec in zip(ROLES, specs, strict=True):
            with blaming(role), step(f"Preparing the {role}: {spec.text}"):
                environments.append(prepare(spec))
        with step("Checking which files each side loads"):
            return take_inventory(environments, self.selection.backends)

    def _compare(self, inventories: Sequence[Inventory], plan: Plan) -> ComparisonReport:
        builds = [_build(side) for side in inventories]
        swept = self.sweep and "torch-mlir" in plan.changes
        selection = self.selection.with_sweep(plan.backends) if swept else self.selection
        libraries = [name for name in MODEL_LIBRARIES if name in plan.changes]
        selection = selection.with_architectures(plan.backends) if libraries else selection
        runners = [
            Runner(f"the {role}", side, plan.backends, selection, self.folder / role)
            for role, side in zip(ROLES, inventories, strict=True)
        ]
        base = runners[0].run(self.files[0])
        if obstacles := list(Coverage.of(base).obstacles("the base run")):
            return self.no_verdict("; ".join(obstacles[:5]), plan)
        candidate = runners[1].run(self.files[1])
        unused = [name for name in libraries if name not in Conditions.of(candidate).used]
        in_other_shards = selection.shard and selection.has_architectures(candidate.header)
        if unused and len(unused) == len(plan.changes) and not in_other_shards:
            raise UserError(f"no chosen case uses {' or '.join(unused)}, and nothing else changed")
        base, candidate = confirm(base, candidate, runners[0].rerun, runners[1].rerun)
        for role, side, build in zip(ROLES, inventories, builds, strict=True):
            if _build(side) != build:
                raise UserError(f"the {role}'s files changed while the gate ran")
        for file, run in zip(self.files, (base, candidate), strict=True):
            write_run(file, run)

        environment = inventories[1].environment
        expectations = RunExpectations(candidate)
        diff = diff_runs(
            base,
            candidate,
            accept_expected=self.accept_expected,
            records_severity=expectations.records_severity,
        )
        return make_report(
            diff,
            toolchain=[*self._toolchain(plan), *setup_changes(base, candidate)],
            rerun=lambda result, portable: self._rerun(result, candidate, environment, portable),
            setups=candidate.header.setups,
            not_tested=[*_left_out(plan, unused), *gaps(base, candidate)],
            files=[
                Item(["results: ", Quoted(self.files[0]), " and ", Quoted(self.files[1])]),
                Item(["IR and logs: ", Quoted(self.folder)]),
                expectations.how_to_record(self.files[1]),
            ],
        )

    def _specs(self) -> list[str]:
        try:
            return [parse_spec(text).text for text in (self.base, self.candidate)]
        except UserError:
            return [self.base, self.candidate]

    def _toolchain(self, plan: Plan | None) -> list[Item]:
        named = zip(ROLES, self._specs(), strict=True)
        items = [Item([f"{role}: ", Quoted(spec)]) for role, spec in named]
        if plan:
            changes = [version_change(name, *sides) for name, sides in plan.changes.items()]
            items += changes or [Item(["no change: both sides load the same files"])]
            items.append(Item(["backends: ", Quoted(", ".join(plan.backends))]))
        return items

    def _rerun(self, result: Result, run: Run, environment: Environment, portable: bool) -> str:
        command = result.rerun(run.header.options)
        if portable and environment.overlay and environment.spec.requirements:
            # The overlay is on this machine only; the gate makes it anywhere.
            specs = self._specs()
            gate = ["e2e", "gate", "--base", specs[0], "--candidate", specs[1]]
            named = zip(ROLES, self.checkouts, strict=True)
            gate += [f"--{role}-checkout={checkout}" for role, checkout in named if checkout]
            return shlex.join(gate) + command.removeprefix("e2e run")
        return environment.shell(command)


def _build(side: Inventory) -> str:
    """Stands for the files of a local build, which a rebuild may replace at any time."""
    if not side.environment.spec.directory:
        return ""
    packages = (p for loaded in side.backends.values() for p in loaded.packages.values())
    return fingerprint({Path(path) for p in packages if p.overlaid for path in p.paths})


def _left_out(plan: Plan, unused: Sequence[str]) -> Iterator[Item]:
    for reason in dict.fromkeys(plan.left_out.values()):
        backends = [backend for backend, why in plan.left_out.items() if why == reason]
        yield Item([f"backends {reason}: ", Quoted(", ".join(backends))])
    for package in plan.unloaded:
        yield Item([Quoted(package), ": a SPEC brings it, but no chosen backend loads it"])
    for package in unused:
        yield Item([Quoted(package), ": it changed, but no case that ran uses it"])
