"""The text around pytest's own: what ran on what, and how it came out."""

import fnmatch
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from e2e.backend.expectation_paths import file_name
from e2e.isolation.listing import CATALOGUE, GENERATED_PREFIXES
from e2e.isolation.memory import share_gb
from e2e.plugin.settings import Settings
from e2e.results.expectations import version_of
from e2e.results.patterns import family_of
from e2e.results.records import LAYER, Outcome, Record, Result, Skip, Verdict
from e2e.text import count, listed, printable, shortened

Toolchains = Mapping[str, Mapping[str, str]]

_HARNESS, _SKIPPED = "harness error", "skipped"
_WEAK = 0.01
_MOST_LINES, _MOST_PLACES, _WIDTH = 10, 3, 200


def merged(toolchains: Toolchains) -> dict[str, str]:
    return {tool: version for tools in toolchains.values() for tool, version in tools.items()}


def header(settings: Settings, toolchains: Toolchains) -> Iterator[str]:
    yield f"toolchain: {', '.join(f'{tool} {v}' for tool, v in merged(toolchains).items())}"
    for (backend, _), expectations in settings.expectations.items():
        loaded = toolchains[backend]
        differences = [
            f"{tool} {version} (loaded: {version_of(tool, loaded)})"
            for tool, version in expectations.toolchain.items()
            if version_of(tool, loaded) not in (None, version)
        ]
        if expectations.path is None:
            absent = f"{file_name(backend)}.toml"
            yield f"{backend}: no expectations file, so every case must pass (looked for {absent})"
        elif differences:
            yield f"{backend}: the expectations were recorded on {', '.join(differences)}"
        named = {package for known in expectations.causes for package in known.versions}
        for package in sorted(p for p in named if version_of(p, loaded) is None):
            yield (
                f"warning: {expectations.path}: a cause with `versions` of {package} does not "
                f"apply, as {backend} loads only {', '.join(loaded)}"
            )


def devices(setups: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    for backend, setup in setups.items():
        if {"target", "driver", "device"} <= setup.keys():
            yield "{}: {target} code, run by {driver} on {device}".format(backend, **setup)
        if "pipeline" in setup:
            yield f"{backend}: the pipeline is {setup['pipeline']}"


def memory(limit: float, workers: int, available: float) -> str:
    text = f"{count(workers, 'worker')} with up to {limit:g} GB for a case"
    if limit > round(share_gb(available, workers), 1):
        return f"warning: {text} may exhaust the {available:.1f} GB of memory available"
    return f"memory: {text}, of {available:.1f} GB available"


def columns(record: Record) -> list[str]:
    """The columns of the table in which a record counts."""
    if isinstance(record, Result):
        return [record.outcome, record.verdict]
    return [_SKIPPED if isinstance(record, Skip) else _HARNESS]


def table(counts: Mapping[str, Counter[str]]) -> Iterator[str]:
    names = [*Outcome, Verdict.UNEXPECTED, Verdict.FLAKY]
    rare = [name for name in (_SKIPPED, _HARNESS) if any(row[name] for row in counts.values())]
    shown = [*map(str, names), *rare]
    width = max(map(len, ["backend", *counts]))
    yield "  ".join(["backend".ljust(width), *shown])
    for backend, row in counts.items():
        yield "  ".join([backend.ljust(width), *(str(row[n]).rjust(len(n)) for n in shown)])


def unjudged(passes: Sequence[Result]) -> Iterator[str]:
    """The passes in which some values were not judged: how many, where and why."""
    lines = []
    for result in sorted((r for r in passes if r.unjudged), key=lambda result: result.key):
        places: Counter[str] = Counter()
        for each in (each for each in result.unjudged if each.what != LAYER):
            noun = "argument" if each.what == "input" else each.what
            places[f"{noun} {each.name} ({each.cause})"] += each.count
        shown = listed([place for place, _ in places.most_common()], _MOST_PLACES)
        parts = [f"{count(places.total(), 'value')} in {shown}"] if places else []
        parts += [f"its layers ({each.detail})" for each in result.unjudged if each.what == LAYER]
        lines.append(f"{result.case}[{result.backend}]: {', and '.join(parts)}")
    if lines:
        yield f"{count(len(lines), 'test')} passed with values that were not judged:"
        yield from _bounded(lines)


def is_weak(result: Result) -> bool:
    return (result.sensitivity or 0) > _WEAK


def weak(passes: Sequence[Result]) -> Iterator[str]:
    """The passes that would have missed an error of some size, the weakest first."""
    ordered = sorted(filter(is_weak, passes), key=lambda r: (-(r.sensitivity or 0), r.key))
    if lines := [f"{r.case}[{r.backend}]: {r.sensitivity:.1%}" for r in ordered]:
        yield f"{count(len(lines), 'test')} passed, but would have missed an error smaller than:"
        yield from _bounded(lines)


def failed_packed(result: Result) -> bool:
    return result.packed not in ("", Outcome.PASS)


def only_packed(passes: Sequence[Result]) -> Iterator[str]:
    """It may be a neighbour that wrote out of bounds, so the call itself is not blamed."""
    if lines := sorted(f"{r.case}[{r.backend}]: {r.packed}" for r in filter(failed_packed, passes)):
        yield f"{count(len(lines), 'test')} passed alone, but failed when packed with others:"
        yield from _bounded(lines)


def remarks(passes: Sequence[Result]) -> Iterator[str]:
    if lines := sorted(f"{r.case}[{r.backend}]: {each}" for r in passes for each in r.remarks):
        yield "notes:"
        yield from _bounded(lines)


def skipped(skips: Sequence[Skip]) -> Iterator[str]:
    """A case that is skipped for one reason on all backends has one line."""
    if lines := sorted({f"{skip.case or skip.path}: {skip.reason}" for skip in skips}):
        yield "skipped, and so not tested:"
        yield from _bounded(lines)


def _bounded(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {shortened(printable(line), _WIDTH)}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES:,} more, which --results FILE records"


def stale(settings: Settings, cases: Mapping[str, str]) -> Iterator[str]:
    """Expectations that name no case. Part of the catalogue cannot tell."""
    if settings.narrowed and any(file.is_relative_to(CATALOGUE) for file in settings.files):
        return
    for expectations in {each.path: each for each in settings.expectations.values()}.values():
        named = {
            case for known in expectations.causes if not known.inherited for case in known.cases
        }
        if "" not in settings.wanted.names:
            named = {name for name in named if not name.startswith(GENERATED_PREFIXES)}
        families = defaultdict(list)
        for case in cases:
            families[family_of(case)].append(case)
        unmatched = (
            n
            for n in named - cases.keys()
            if not fnmatch.filter(families.get(family_of(n)) or cases, n)
        )
        if unknown := sorted(unmatched):
            yield (
                f"warning: {expectations.path} names cases that are not in this run's files: "
                f"{listed(unknown, 20)}"
            )


def nothing_selected(option: Namespace, cases: Mapping[str, str]) -> str:
    if not cases and option.operator:
        return f"no case of the {option.tier} tier reaches {' or '.join(option.operator)}"
    if not cases:
        return "the given files register no case"
    chosen = " ".join(
        f"{f} {v!r}" for f, v in (("-k", option.keyword), ("-m", option.markexpr)) if v
    )
    text = f"no case of the {option.tier} tier matches {chosen or 'the selection'}"
    higher = [(n, tier) for n, tier in cases.items() if option.keyword.lower() in n.lower()]
    if higher and higher[0][1] not in (option.tier, "smoke"):
        return "{}; {} needs --tier {}".format(text, *higher[0])
    if option.tier != "full" and option.keyword.startswith(GENERATED_PREFIXES):
        return f"{text}; generated cases need --tier full"
    return f"{text}; `e2e list` prints the names"
