"""Reading an expectations file, and saying on which line it is wrong."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from e2e.config import parse_toml, read_text
from e2e.errors import UserError
from e2e.results import severity_limits, stored
from e2e.results.expectations import Expectations, Known
from e2e.results.faults import FOLDER, load_faults
from e2e.results.records import Fault, Outcome, Stage

FORMAT = 1
_KEYS = (
    "outcome",
    "stage",
    "signature",
    "fault",
    "reason",
    "link",
    "versions",
    "options",
    "cases",
    "severity",
)
_OPTIONS = ("--static-shapes",)
_SEVERITY = '{ call = 1, kinds = ["values", "non-finite", "type"], error = 0.5, elements = 9 }'

Choice = TypeVar("Choice", bound=StrEnum)


def load_expectations(path: Path) -> Expectations:
    return parse_expectations(read_text(path), path)


def parse_expectations(text: str, path: Path) -> Expectations:
    document = parse_toml(text, path)
    top = _Table(document, text, path, None)
    version = top.get("format", int, FORMAT)
    if version > FORMAT:
        top.fail("format", f"format {version} is newer than this release reads: upgrade torch-e2e")
    top.only(("format", "overlay", "toolchain", "cause"))
    overlay = top.get("overlay", bool, False)
    toolchain = top.get("toolchain", dict, {})
    if not all(isinstance(value, str) for value in toolchain.values()):
        top.fail("toolchain", "each version in [toolchain] must be in quotes")
    tables = document.get("cause", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        top.fail("cause", "each cause starts with [[cause]], in double brackets")
    faults = load_faults(path.parent) if any("fault" in table for table in tables) else {}
    causes = [_known(_Table(t, text, path, i), overlay, faults) for i, t in enumerate(tables)]
    return Expectations(causes, toolchain, path, overlay)


def _known(table: "_Table", overlay: bool, faults: Mapping[str, Fault]) -> Known:
    table.only(_KEYS)
    outcomes = table.choices("outcome", Outcome)
    options = frozenset(table.strings("options"))
    if unknown := sorted(options.difference(_OPTIONS)):
        table.fail("options", f"unknown option {unknown[0]!r}; there are: {', '.join(_OPTIONS)}")
    if not outcomes or (set(outcomes) == {Outcome.PASS} and not (overlay or options)):
        table.fail("outcome", "a cause needs an `outcome` other than pass")
    loose = len(set(outcomes)) > 1 or Outcome.PASS in outcomes
    for key in ("cases",) if loose else ("stage", "signature", "cases"):
        if key not in table.values or (key != "cases" and table.values[key] == []):
            table.fail(key, f"this cause has no `{key}`")
    versions = {}
    for package, wanted in table.get("versions", dict, {}).items():
        try:
            versions[package] = SpecifierSet(str(wanted))
        except InvalidSpecifier:
            table.fail("versions", f'{wanted!r} is no version range, such as ">=3.6,<3.9"')
    severities = {}
    for case, values in table.get("severity", dict, {}).items():
        if case in _KEYS and not isinstance(values, dict):
            table.fail(case, f"`{case}` must stand above [cause.severity]")
        if (severity := severity_limits.from_toml(values)) is None:
            table.fail(case, f"the severity of {case} must have the form {_SEVERITY}")
        severities[case] = severity
    fault = None
    if name := table.get("fault", str, ""):
        # A file that was copied out of its folder still says what fails.
        if faults and name not in faults:
            table.fail("fault", f"no file in {table.path.parent / FOLDER} has a record [{name}]")
        fault = faults.get(name, Fault(name, name))
    return Known(
        outcomes,
        table.choices("stage", Stage),
        [stored.signature(each) for each in table.strings("signature")],
        table.strings("cases"),
        table.get("reason", str, fault.summary if fault else ""),
        table.get("link", str, fault.link if fault else ""),
        versions,
        severities,
        fault=fault,
        options=options,
    )


@dataclass(frozen=True)
class _Table:
    """A parsed table that can say on which line it is wrong."""

    values: Mapping[str, Any]
    text: str
    path: Path
    index: int | None
    """Which `[[cause]]` it is; None for the top of the file."""

    def get(self, key: str, kind: type, default: Any) -> Any:
        value = self.values.get(key, default)
        if not isinstance(value, kind):
            self.fail(key, f"`{key}` cannot be {value!r}")
        return value

    def strings(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            self.fail(key, f"`{key}` takes text in quotes, not {value!r}")
        return items

    def choices(self, key: str, kind: type[Choice]) -> list[Choice]:
        for item in self.strings(key):
            if item not in list(kind):
                self.fail(key, f"unknown {key} {item!r}; there are: {', '.join(kind)}")
        return [kind(item) for item in self.strings(key)]

    def only(self, keys: Sequence[str]) -> None:
        for key in self.values:
            if key not in keys:
                self.fail(key, f"unknown key `{key}`; there are: {', '.join(keys)}")

    def fail(self, key: str, problem: str) -> NoReturn:
        headers = re.finditer(r"^[ \t]*\[\[\s*cause\s*\]\]", self.text, re.MULTILINE)
        starts = [header.start() for header in headers]
        start, end = 0, len(self.text)
        if self.index is not None and self.index < len(starts):
            start, end = [*starts, end][self.index : self.index + 2]
        pattern = re.compile(rf"^[ \t\[\"']*(cause\.)?{re.escape(key)}\b", re.MULTILINE)
        found = pattern.search(self.text, start, end)
        line = self.text.count("\n", 0, found.start() if found else start) + 1
        raise UserError(f"{self.path}:{line}: {problem}")
