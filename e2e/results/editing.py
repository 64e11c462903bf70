"""Editing the text of an expectations file, so that all else stays as its authors wrote it."""

import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from e2e.results.toml_text import Notes, Statement, StringArray, literal, split, with_table

_CAUSE, _CASES, _SEVERITY = ("cause",), ("cause", "cases"), ("cause", "severity")


class CauseText:
    """The statements of one `[[cause]]`."""

    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements

    @property
    def has_comments(self) -> bool:
        return any(any(statement.notes()) for statement in self.statements)

    def remove(self, names: Collection[str]) -> dict[str, Notes]:
        """Take cases out, and give their comments."""
        statement, cases = self._cases()
        removed = {name: cases.items.pop(name) for name in list(cases.items) if name in names}
        statement.text = str(cases)
        kept = []
        for each in self.statements:
            if each.key[:2] == _SEVERITY and len(each.key) > 2 and each.key[2] in removed:
                removed[each.key[2]].above += each.notes()
            else:
                kept.append(each)
        self.statements = kept
        return removed

    def add(self, names: Mapping[str, Notes]) -> None:
        statement, cases = self._cases()
        cases.add(names)
        statement.text = str(cases)

    def set_severities(self, values: Mapping[str, Any]) -> None:
        self.statements = with_table(self.statements, _SEVERITY, values)

    def _cases(self) -> tuple[Statement, StringArray]:
        statement = next(each for each in self.statements if each.key == _CASES)
        return statement, StringArray(statement)


class Document:
    def __init__(self, text: str) -> None:
        self._windows = "\r\n" in text
        statements, self._end = split(text.replace("\r\n", "\n"))
        self._top: list[Statement] = []
        self.causes: list[CauseText] = []
        """In the order of the file."""
        for statement in statements:
            if statement.key == _CAUSE and statement.is_header:
                self.causes.append(CauseText([statement]))
            elif statement.key == _CAUSE:
                self._unfold(statement)
            else:
                owner = self.causes[-1].statements if statement.key[0] == "cause" else self._top
                owner.append(statement)

    def new_cause(self, fields: Mapping[str, Any]) -> CauseText:
        statements = [Statement(_CAUSE, "[[cause]]\n", "\n")]
        for name, value in {"cases": [], **fields}.items():
            statements.append(Statement((*_CAUSE, name), f"{name} = {literal(value)}\n"))
        statements.append(statements.pop(1))  # The cases come last.
        self.causes.append(CauseText(statements))
        return self.causes[-1]

    def set_toolchain(self, versions: Mapping[str, str]) -> None:
        self._top = with_table(self._top, ("toolchain",), versions)

    def __str__(self) -> str:
        statements = [*self._top, *(each for cause in self.causes for each in cause.statements)]
        text = "".join([*map(str, statements), self._end]).strip("\n") + "\n"
        return text.replace("\n", "\r\n") if self._windows else text

    def _unfold(self, statement: Statement) -> None:
        """`cause = [...]`, empty or not, leaves no way to add a `[[cause]]`."""
        self._top.append(Statement(("",), "".join(f"{note}\n" for note in statement.notes())))
        for fields in tomllib.loads(statement.text)["cause"]:
            self.new_cause(fields)
