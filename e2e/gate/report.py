"""What a comparison tells its reader, in the order in which they need it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from e2e.results.changes import Kind, always_passes, causes, compile_seconds, is_flaky, places
from e2e.results.conditions import Conditions
from e2e.results.diff import Change, Diff
from e2e.results.evidence import Decision
from e2e.results.records import Cause, Mismatch, Outcome, Result, Run
from e2e.results.severity import why_answer_is_worse
from e2e.text import count


class Quoted(str):
    """Text that comes from a user or a compiler, and must never be taken for markup."""

    __slots__ = ()


Line = Sequence[str]


@dataclass(frozen=True)
class Item:
    """One point of a nested list."""

    line: Line
    children: Sequence["Item"] = ()
    command: Callable[[bool], str] | None = None
    """A rerun command; its argument says whether it must work on another machine."""


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item]


@dataclass(frozen=True)
class ComparisonReport:
    decision: Decision
    headline: str
    sections: Sequence[Section]


Rerun = Callable[[Result, bool], str]


def make_report(
    diff: Diff,
    *,
    toolchain: Sequence[Item],
    rerun: Rerun,
    setups: Mapping[str, Mapping[str, str]] | None = None,
    not_tested: Sequence[Item] = (),
    files: Sequence[Item] = (),
) -> ComparisonReport:
    sections = [
        Section("Why there is no verdict", [Item([Quoted(text)]) for text in diff.obstacles]),
        Section("Toolchain", toolchain),
        *regressions(diff, rerun, "Blocking: "),
        Section("Caution", list(_cautions(diff, setups or {}))),
        *_changes([change for change in diff.changes if change.accepted], "Accepted: ", rerun),
        *_changes([c for c in diff.changes if not c.kind.is_regression], "Not blocking: ", None),
        Section("Not tested", not_tested),
        Section("Files", files),
    ]
    return ComparisonReport(diff.decision, _headline(diff), [s for s in sections if s.items])


def regressions(diff: Diff, rerun: Rerun, prefix: str = "Regression: ") -> Iterator[Section]:
    """The changes that block, wrong answers first, grouped by cause."""
    return _changes([change for change in diff.changes if change.blocks], prefix, rerun)


def version_change(package: str, base: str, candidate: str) -> Item:
    return Item([Quoted(package), ": ", Quoted(base), " -> ", Quoted(candidate)])


def setup_changes(base: Run, candidate: Run) -> Iterator[Item]:
    """In flags, target, driver or device, in what the cases used, and whose pipeline ran."""
    changes = list(Conditions.of(candidate).changes_since(Conditions.of(base)))
    yield from (version_change(*change) for change in changes)
    for backend, setup in candidate.header.setups.items():
        name = f"pipeline of {backend}"
        if "pipeline" in setup and all(name != changed for changed, _, _ in changes):
            yield Item([Quoted(name), ": ", Quoted(setup["pipeline"])])


def _cautions(diff: Diff, setups: Mapping[str, Mapping[str, str]]) -> Iterator[Item]:
    failed = [change.candidate for change in diff.changes if change.blocks and change.candidate]
    cautions = Counter((r.backend, r.caution(setups.get(r.backend, {}))) for r in failed)
    for (backend, caution), tests in cautions.items():
        if caution:
            where = f", {count(tests, 'regression')} after lowering: "
            yield Item([Quoted(backend), where, Quoted(caution)])


def gaps(base: Run, candidate: Run) -> Iterator[Item]:
    """What two runs say nothing about, as far as their files show."""
    header = candidate.header
    if header.tier != "full":
        yield Item(["cases beyond the ", Quoted(header.tier), " tier"])
    if header.partial:
        yield Item(["cases that the selection left out"])
    if header.shard:
        yield Item(["all but shard {} of {}".format(*header.shard)])
    failing = {result.key for result in base.results if result.outcome is not Outcome.PASS}
    both = sum(r.key in failing and r.outcome is not Outcome.PASS for r in candidate.results)
    if both:
        yield Item(
            [f"whatever lies behind the failure in {count(both, 'test')} failing on both sides"]
        )
    working = {r.backend for run in (base, candidate) for r in run.results if always_passes(r)}
    for backend in sorted({result.backend for result in candidate.results} - working):
        yield Item(["whether ", Quoted(backend), " works at all: no test passes on either side"])
    if unjudged := sum(bool(result.unjudged) for result in candidate.results):
        yield Item([f"values that eager could not judge, in {count(unjudged, 'test')}"])
    if candidate.skips:
        yield Item([f"{count(len(candidate.skips), 'test')} that the candidate skipped"])
    untimed = {
        r.key for run in (base, candidate) for r in run.results if compile_seconds(r) is None
    }
    if untimed:
        tests = count(len(untimed), "test")
        yield Item(
            [f"compile time in {tests} that the cache served; ", Quoted("--no-cache"), " times all"]
        )
    if not any("onnx-importer" in setup for setup in header.setups.values()):
        yield Item(["the ONNX importer: none of these backends goes through it"])
    yield Item(["the TorchScript importer"])


def _headline(diff: Diff) -> str:
    compared = count(diff.common, "test")
    if diff.decision is Decision.NO_VERDICT:
        return "NO VERDICT: the candidate has not been shown to be safe"
    if diff.decision is Decision.BLOCKED:
        blocking = count(sum(change.blocks for change in diff.changes), "regression")
        return f"BLOCKED: {blocking}; {compared} compared"
    if accepted := sum(change.accepted for change in diff.changes):
        return f"SAFE: {count(accepted, 'regression')} accepted as expected; {compared} compared"
    return f"SAFE: no regression; {compared} compared"


def _changes(changes: Sequence[Change], prefix: str, rerun: Rerun | None) -> Iterator[Section]:
    for kind, run_of_changes in itertools.groupby(changes, key=lambda change: change.kind):
        groups: dict[tuple[str, Cause | None], list[Change]] = defaultdict(list)
        for change in run_of_changes:
            groups[change.result.backend, _shared_cause(change)].append(change)
        items = [
            Item(
                [Quoted(backend), *([": ", Quoted(cause)] if cause else [])],
                [_item(change, rerun) for change in group],
            )
            for (backend, cause), group in sorted(groups.items(), key=lambda g: -len(g[1]))
        ]
        yield Section(f"{prefix}{kind.value} ({sum(map(len, groups.values())):,})", items)


def _shared_cause(change: Change) -> Cause | None:
    """The failure under which a change is listed: the one that came, or for a fix that went."""
    if change.kind in (Kind.VANISHED, Kind.SKIPPED, Kind.LESS_ACCURATE, Kind.SLOWER):
        return None
    result = change.base if change.kind is Kind.FIXED else change.candidate
    assert result is not None
    seen = [result.cause, *result.attempts]
    wrong = [cause for cause in seen if cause.outcome is Outcome.MISMATCH]
    return next(iter(wrong or [cause for cause in seen if cause.outcome is not Outcome.PASS]), None)


def _item(change: Change, rerun: Rerun | None) -> Item:
    base, result, kind = change.base, change.result, change.kind
    line: list[str] = [Quoted(result.case)]
    if base and kind is Kind.LESS_ACCURATE:
        line.append(f": {base.error:.1e} -> {result.error:.1e}")
    elif base and kind is Kind.SLOWER:
        line.append(f": {compile_seconds(base):.1f} s -> {compile_seconds(result):.1f} s")
    elif base and kind is Kind.WORSE_ANSWER:
        line.append(f": {why_answer_is_worse(base, result)}")
    elif base and kind is not Kind.FIXED:
        line += [", was ", Quoted(_history(base))]
        if change.candidate and is_flaky(result):
            line += [", now ", Quoted(_history(result))]
    if rerun is None:
        return Item(line)

    known = places(base) if base and kind is not Kind.WORSE_ANSWER else set()
    news = [m for m in result.mismatches if (m.what, m.name) not in known]
    details = [Item([Quoted(_place(mismatch))]) for mismatch in news[:3]]
    if change.accepted and result.reason:
        details.append(Item(["reason: ", Quoted(result.reason)]))
    return Item(line, details, lambda portable: rerun(result, portable))


def _place(mismatch: Mismatch) -> str:
    return f"{mismatch.what} after call {mismatch.call}: {mismatch.detail or mismatch.name}"


def _history(result: Result) -> str:
    if not is_flaky(result):
        return str(result.cause)
    seen = sorted(map(str, causes(result)))
    return f"flaky ({'; '.join(seen)})"
