"""A report as lines for a terminal, as JSON and as a page."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from e2e.inspection.report import FAULTS, FailingCall, Inspection, Layer, Place
from e2e.ownership import FileKind, starts_with
from e2e.rendering import render
from e2e.results.records import Outcome
from e2e.text import count, listed, printable

_MODULES_SHOWN, _MESSAGE_LINES = 3, 4
_DECADES = range(-8, 3, 2)
_LEFT, _WIDTH, _TOP, _HEIGHT = 56, 880, 12, 200
_OTHERWISE = "was not written by `e2e inspect`"
JSON = FileKind(_OTHERWISE, starts_with(r'\{\n  "format": 1,\n  "status": \d,\n  "case": '))
PAGE = FileKind(_OTHERWISE, starts_with(r'(?s)<!doctype html>.*<p id="verdict" class="status-'))


def as_json(report: Inspection) -> str:
    data = asdict(report)
    for finding, own in zip(report.findings, data["findings"], strict=True):
        own["counts"] = report.counts(finding)
    return json.dumps({"format": 1, "status": report.status, **data}, indent=2)


def as_page(report: Inspection) -> str:
    step = _WIDTH / max(len(report.layers), 1)
    points = [
        (round(_LEFT + (number + 0.5) * step, 1), _height(layer.error), layer)
        for number, layer in enumerate(report.layers)
    ]
    ticks = [(_height(10.0**decade), f"1e{decade}") for decade in _DECADES]
    return render(
        "e2e.inspection",
        "page.html",
        report=report,
        findings=_sorted(report),
        points=points,
        ticks=ticks,
        error_of=_error_of,
        remedy="\n".join(_remedy(report)).strip(),
    )


def as_lines(report: Inspection) -> list[str]:
    return list(map(printable, _lines(report)))


def _lines(report: Inspection) -> Iterator[str]:
    yield f"{report.case}[{report.backend}]: {report.verdict}"
    if report.model.outcome != Outcome.PASS:
        shown = _MESSAGE_LINES + 3 * (report.model.outcome == Outcome.MISMATCH)
        yield from (f"  {line}" for line in report.model.message.splitlines()[:shown])
    findings = _sorted(report)
    if faults := [each for each in findings if report.counts(each)]:
        yield from ("", *_table(faults))
    if others := [each for each in findings if not report.counts(each)]:
        yield from ("", "These say nothing against the model:", *_table(others))
    if report.first_wrong:
        yield ""
        yield f"In call {report.call} the first wrong value is that of {report.first_wrong}:"
        yield from _source(report.first_wrong, 2)
    if report.hidden_by:
        yield ""
        yield f"Observing {report.hidden_by} makes the fault go away, so it may be one of fusion:"
        yield from _source(report.hidden_by, 2)
    if report.layers:
        worst = max(report.layers, key=lambda each: (each.wrong, _size(each.error)))
        layers = count(len(report.layers), "layer")
        yield from ("", f"Of {layers} observed, the worst is {worst.place}: {_error_of(worst)}.")
    yield from report.notes
    yield from _remedy(report)


def _remedy(report: Inspection) -> Iterator[str]:
    if remedy := report.remedy:
        yield from ("", f"The whole model passes with: {'; '.join(remedy.changes)}.")
        parts = {"In pyproject.toml": remedy.variant, "In your own export": remedy.export}
        for title, text in (parts | {"To compile that": remedy.compile}).items():
            lines = [f"    {line}" for line in text.splitlines()]
            yield from ["", f"{title}:", *lines] * bool(lines)
    elif report.attempts:
        yield from ("", "Nothing that was tried makes the whole model pass:")
        for attempt in report.attempts:
            ending = attempt.ending
            yield f"  with {'; '.join(attempt.changes)}"
            yield f"    {ending.word}{f' at {ending.stage}' * bool(ending.stage)}: {ending.error}"


def _table(findings: Sequence[FailingCall]) -> Iterator[str]:
    rows = [("alone", "count", "operator", "module")]
    for finding in findings:
        modules = list(dict.fromkeys(place.module or "(the model)" for place in finding.places))
        named = listed(modules, _MODULES_SHOWN)
        rows.append((finding.ending.word, str(finding.count), finding.operator, named))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    for (word, number, operator, named), own in zip(rows, [None, *findings], strict=True):
        yield f"{word:{widths[0]}}  {number:>{widths[1]}}  {operator:{widths[2]}}  {named}"
        if own:
            yield from _source(own.places[0], 4)
            if own.case_file:
                yield f"    call:  {own.code}  with {', '.join(own.arguments) or 'no tensor'}"
            yield f"    error: {own.ending.error}"
            if own.case_file:
                yield f"    rerun: {own.rerun}"


def _source(place: Place, indent: int) -> Iterator[str]:
    yield f"{' ' * indent}at:    {place.source}"
    if place.called_from:
        yield f"{' ' * indent}from:  {place.called_from}"


def _sorted(report: Inspection) -> list[FailingCall]:
    """The worst first, and otherwise in the program's order."""
    ranks: dict[str, int] = {outcome: rank for rank, outcome in enumerate(FAULTS)}
    return sorted(report.findings, key=lambda each: ranks.get(each.ending.outcome, len(ranks)))


def _error_of(layer: Layer) -> str:
    size = "not finite, or of another shape" if layer.error is None else f"off by {layer.error:.1e}"
    return f"{size}, which is wrong" if layer.wrong else size if layer.error else "exact"


def _size(error: float | None) -> float:
    return math.inf if error is None else error


def _height(error: float | None) -> float:
    low, high = _DECADES[0], _DECADES[-1]
    decade = min(math.log10(max(_size(error), 10.0**low)), high)
    return round(_TOP + _HEIGHT * (high - decade) / (high - low), 1)
