"""Reading an expectations file, and saying on which line it is wrong."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from e2e.config import BadKey, checked, parse_toml, read_text
from e2e.errors import UserError
from e2e.results import severity_limits, stored
from e2e.results.expectations import Expectations, Known
from e2e.results.faults import FOLDER, load_faults
from e2e.results.patterns import is_pattern
from e2e.results.records import Fault, Outcome, Stage

FORMAT = 1
_SEVERITY = '{ call = 1, kinds = ["values", "non-finite", "type"], error = 0.5, elements = 9 }'
_HINTS = {
    "cause": "each cause starts with [[cause]], in double brackets",
    "outcome": f"there are: {', '.join(Outcome)}",
    "stage": f"there are: {', '.join(Stage)}",
    "options": "there is only --static-shapes",
}

_Option = Literal["--static-shapes"]
_Item = TypeVar("_Item")


class _FileTable(msgspec.Struct):
    format: int = FORMAT
    overlay: bool = False
    toolchain: dict[str, str] = {}
    cause: list[dict[str, Any]] = []


class _CauseTable(msgspec.Struct):
    cases: str | list[str]
    outcome: Outcome | list[Outcome] = []
    stage: Stage | list[Stage] = []
    signature: str | list[str] = []
    fault: str = ""
    reason: str | None = None
    link: str | None = None
    versions: dict[str, str] = {}
    options: _Option | list[_Option] = []
    varies: bool = False
    severity: dict[str, Any] = {}


def load_expectations(path: Path) -> Expectations:
    return parse_expectations(read_text(path), path)


def parse_expectations(text: str, path: Path) -> Expectations:
    document = parse_toml(text, path)
    top, causes = None, []
    try:
        if isinstance(version := document.get("format"), int) and version > FORMAT:
            raise BadKey(
                "format", f"format {version} is newer than this release reads: upgrade torch-e2e"
            )
        top = checked(document, _FileTable, _HINTS)
        faults = load_faults(path.parent) if any("fault" in table for table in top.cause) else {}
        # A pass can only be an exception: to a base, or to a pattern.
        may_pass = top.overlay or any(is_pattern(str(table.get("cases"))) for table in top.cause)
        for table in top.cause:
            causes.append(_known(checked(table, _CauseTable, _HINTS), may_pass, faults, path))
    except BadKey as error:
        line = _line_of(error.key, text, len(causes) if top else None)
        raise UserError(f"{path}:{line}: {error}") from None
    return Expectations(causes, top.toolchain, path, top.overlay)


def _known(table: _CauseTable, may_pass: bool, faults: Mapping[str, Fault], path: Path) -> Known:
    outcomes = list(dict.fromkeys(_listed(table.outcome)))
    options = frozenset(_listed(table.options))
    if not outcomes or (outcomes == [Outcome.PASS] and not (may_pass or options)):
        raise BadKey("outcome", "a cause needs an `outcome` other than pass")
    loose = len(outcomes) > 1 or Outcome.PASS in outcomes
    for key in () if loose else ("stage", "signature"):
        if getattr(table, key) == []:
            raise BadKey(key, f"this cause has no `{key}`")
    try:
        versions = {package: SpecifierSet(wanted) for package, wanted in table.versions.items()}
    except InvalidSpecifier as error:
        raise BadKey("versions", f'{error}; a version range is like ">=3.6,<3.9"') from None
    severities = {}
    for case, values in table.severity.items():
        if case in table.__struct_fields__ and not isinstance(values, dict):
            raise BadKey(case, f"`{case}` must stand above [cause.severity]")
        if (severity := severity_limits.from_toml(values)) is None:
            raise BadKey(case, f"the severity of {case} must have the form {_SEVERITY}")
        severities[case] = severity
    fault = None
    if name := table.fault:
        # A file that was copied out of its folder still says what fails.
        if faults and name not in faults:
            raise BadKey("fault", f"no file in {path.parent / FOLDER} has a record [{name}]")
        fault = faults.get(name, Fault(name, name))
    return Known(
        outcomes,
        _listed(table.stage),
        [stored.signature(each) for each in _listed(table.signature)],
        _listed(table.cases),
        (fault.summary if fault else "") if table.reason is None else table.reason,
        (fault.link if fault else "") if table.link is None else table.link,
        versions,
        severities,
        fault=fault,
        options=options,
        varies=table.varies,
    )


def _listed(value: _Item | list[_Item]) -> list[_Item]:
    return value if isinstance(value, list) else [value]


def _line_of(key: str, text: str, cause: int | None) -> int:
    """Within the `[[cause]]` of that index, if one is given."""
    headers = re.finditer(r"^[ \t]*\[\[\s*cause\s*\]\]", text, re.MULTILINE)
    starts = [header.start() for header in headers]
    start, end = 0, len(text)
    if cause is not None and cause < len(starts):
        start, end = [*starts, end][cause : cause + 2]
    pattern = re.compile(rf"^[ \t\[\"']*(cause\.)?{re.escape(key)}\b", re.MULTILINE)
    found = pattern.search(text, start, end) if key else None
    return text.count("\n", 0, found.start() if found else start) + 1
