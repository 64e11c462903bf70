"""Rewriting an expectations file from results, leaving alone whatever they do not speak of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from e2e.results.expectations import FORMAT, Known, is_expected, parse_expectations
from e2e.results.records import Cause, Outcome, Result, Verdict


@dataclass(frozen=True)
class Update:
    text: str
    recorded: Sequence[Result]
    """Failures that the file did not have, or had otherwise."""
    fixed: Sequence[Result]
    flaky: Sequence[Result]
    """Left as they were: one run cannot say what to expect of them."""


def updated(
    text: str, path: Path, results: Sequence[Result], toolchain: Mapping[str, str], whole: bool
) -> Update:
    """The file's new text. Only a `whole` run may say that the file is now of its toolchain."""
    old = parse_expectations(text, path)
    windows = "\r\n" in text
    document: Any = tomlkit.parse(text.replace("\r\n", "\n") or f"format = {FORMAT}\n")
    tables = list(document.get("cause", []))
    active = [(k, t) for k, t in zip(old.causes, tables, strict=True) if k.applies_to(toolchain)]

    flaky = [result for result in results if result.verdict is Verdict.FLAKY]
    changed = [
        result
        for result in sorted(results, key=lambda result: result.case)
        if result.verdict is not Verdict.FLAKY
        and not is_expected(result.cause, old.of(result.case, toolchain))
    ]
    names = {result.case for result in changed}
    touched = [table for known, table in active if names.intersection(known.cases)]
    for table in touched:
        _remove(table, names)

    if toolchain and (whole or not old.toolchain):
        versions = document.setdefault("toolchain", tomlkit.table())
        versions.update({k: v for k, v in toolchain.items() if old.toolchain.get(k) != v})
    recorded = [result for result in changed if result.outcome is not Outcome.PASS]
    new: dict[Cause, list[str]] = {}
    for result in recorded:
        home = next((table for known, table in active if _is_home(known, result.cause)), None)
        if home is None:
            new.setdefault(result.cause, []).append(result.case)
        else:
            _insert(home, result.case)

    for index in reversed(range(len(tables))):
        emptied = any(tables[index] is table for table in touched) and not tables[index]["cases"]
        # What someone wrote about a cause is theirs to delete.
        if emptied and not _annotated(old.causes[index], tables[index]):
            del document["cause"][index]
    text = tomlkit.dumps(document)
    text = "\n".join([text.rstrip("\n") + "\n", *(_table(*item) for item in new.items())])
    parse_expectations(text, path)
    fixed = [result for result in changed if result.outcome is Outcome.PASS]
    return Update(text.replace("\n", "\r\n") if windows else text, recorded, fixed, flaky)


def _is_home(known: Known, cause: Cause) -> bool:
    """Whether a new failure belongs to a cause.

    A diagnostic identifies its cause. The place of a wrong answer or the name of a signal does
    not, so those never take on the reason given for another case.
    """
    exact = (known.outcomes, known.stages, known.signatures) == tuple([part] for part in cause)
    return exact and (cause.outcome is Outcome.ERROR or not (known.reason or known.link))


def _annotated(known: Known, table: Any) -> bool:
    comments = any(
        line.partition("#")[0].count('"') % 2 == 0 and "#" in line
        for line in table.as_string().splitlines()
    )
    return bool(known.reason or known.link or comments or table.trivia.comment)


def _remove(table: Any, names: set[str]) -> None:
    cases = _cases(table)
    for index in reversed(range(len(cases))):
        if cases[index] in names:
            del cases[index]


def _insert(table: Any, name: str) -> None:
    cases = _cases(table)
    cases.insert(sum(case < name for case in cases), name)
    if "\n" not in cases.as_string():
        cases.multiline(True)


def _cases(table: Any) -> Any:
    if isinstance(table["cases"], str):
        table["cases"] = [str(table["cases"])]
    return table["cases"]


def _table(cause: Cause, cases: Sequence[str]) -> str:
    fields = {name: str(part) for name, part in cause._asdict().items()}
    array = tomlkit.array()
    array.extend(cases)
    return "[[cause]]\n" + tomlkit.dumps({**fields, "cases": array.multiline(True)})
