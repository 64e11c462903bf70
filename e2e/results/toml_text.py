"""TOML as text: its statements, and the comments that belong to each.

tomlkit gives a comment above a table to the table before, and edits a long array in quadratic
time. Only text that `tomllib` has accepted comes here.
"""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Key = tuple[str, ...]

_STRING = (
    r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}' r"|'''[\s\S]*?'{3,5}"
    r'|"(?:[^"\\]++|\\.)*+"' r"|'[^']*'"
)  # fmt: skip
_TOKEN = re.compile(rf"""{_STRING}|#.*|[^"'#\[\]{{}}\n]+|[\s\S]""")
_KEY = re.compile(rf"""[\s\[]*((?:{_STRING}|[^"'=\]])+)""")
_BARE = re.compile(r"[A-Za-z0-9_-]+")
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}


@dataclass
class Notes:
    """The comments of one item."""

    above: list[str] = field(default_factory=list)
    beside: str = ""

    def __iter__(self) -> Iterator[str]:
        return filter(None, [*self.above, self.beside])

    def around(self, text: str, indent: str = "") -> str:
        lines = [*self.above, f"{text}  {self.beside}".rstrip()]
        return "".join(f"{indent}{line}\n" if line else "\n" for line in lines)


@dataclass
class Statement:
    """A table's header, or a key with its value."""

    key: Key
    """In full, from the top of the file."""
    text: str
    before: str = ""
    """The blank lines and comments above it."""
    after: str = ""
    """Comments right below it that a blank line parts from what follows."""

    def __str__(self) -> str:
        return self.before + self.text + self.after

    @property
    def is_header(self) -> bool:
        return self.text.lstrip().startswith("[")

    def notes(self) -> Notes:
        tokens = _TOKEN.findall(self.text) if "#" in self.text else []
        beside = tokens.pop(-2) if tokens and tokens[-2].startswith("#") else ""
        others = [*_TOKEN.findall(self.before), *tokens, *_TOKEN.findall(self.after)]
        return Notes([token for token in others if token.startswith("#")], beside)


def split(text: str) -> tuple[list[Statement], str]:
    """The statements, and the text that is left at the end. Lines end in a line feed."""
    statements: list[Statement] = []
    table: Key = ()
    loose = ""
    for line in _logical_lines(text if text.endswith("\n") else f"{text}\n"):
        if not line.strip() and loose.lstrip(" \t").startswith("#") and statements:
            statements[-1].after, loose = loose, line
        elif line.lstrip()[:1] in ("", "#"):
            loose += line
        else:
            statement, loose = Statement(_key(line), line, loose), ""
            if statement.is_header:
                table = statement.key
            else:
                statement.key = table + statement.key
            statements.append(statement)
    return statements, loose


def with_table(statements: list[Statement], key: Key, values: Mapping[str, Any]) -> list[Statement]:
    """With the table `key` written anew, in its place or at the end. Its comments are kept."""
    inside = [s for s in statements if s.key[: len(key)] == key]
    header = next((s for s in inside if s.is_header and s.key == key), None)
    own = {}
    general = Notes()
    for statement in inside:
        if len(statement.key) == len(key) + 1 and statement.key[-1] in values:
            own[statement.key[-1]] = statement.notes()
        elif statement is not header:
            general.above += statement.notes()
    lines = [f"{comment}\n" for comment in general]
    for name, value in values.items():
        lines.append(own.get(name, Notes()).around(f"{_name(name)} = {literal(value)}"))
    kept: list[Statement] = []
    table = [Statement(key, "".join(lines))] if lines else []
    if table or (header and any(header.notes())):
        table.insert(0, header or Statement(key, f"[{'.'.join(key)}]\n", "\n" * (len(key) == 1)))
    for statement in statements:
        if statement is header:
            kept, table = kept + table, []
        elif statement.key[: len(key)] != key:
            kept.append(statement)
    return kept + table


class StringArray:
    """A statement whose value is an array of strings, or one string."""

    def __init__(self, statement: Statement) -> None:
        self.items: dict[str, Notes] = {}
        found = _KEY.match(statement.text)
        assert found
        self._start = f"{found[0]}= ["
        self._opening = self._closing = ""
        self._dangling: list[str] = []
        indented = re.search(r"\n([ \t]+)[\"']", statement.text)
        self._indent = indented[1] if indented else "    "
        self._lines = statement.text.count("\n")
        self._read(_TOKEN.findall(statement.text, found.end()))
        if len(self.items) == self._lines == 1:
            (only,) = self.items.values()
            only.beside, self._closing = only.beside or self._closing, ""

    def add(self, items: Mapping[str, Notes]) -> None:
        """Each goes before the first item that sorts after it."""
        waiting = sorted(items, reverse=True)
        merged = {}
        for name, notes in self.items.items():
            while waiting and waiting[-1] < name:
                new = waiting.pop()
                merged[new] = items[new]
            merged[name] = notes
        self.items = merged | {name: items[name] for name in reversed(waiting)}
        self._lines += len(items)

    def __str__(self) -> str:
        noted = self._opening or self._dangling or any(map(any, self.items.values()))
        if not noted and (self._lines == 1 or not self.items):
            names = ", ".join(map(literal, self.items))
            return Notes(beside=self._closing).around(f"{self._start}{names}]")
        lines = [Notes(beside=self._opening).around(self._start)]
        lines += [n.around(f"{literal(name)},", self._indent) for name, n in self.items.items()]
        lines += [f"{self._indent}{comment}\n" for comment in self._dangling if comment]
        return "".join([*lines, Notes(beside=self._closing).around("]")])

    def _read(self, tokens: Iterable[str]) -> None:
        last: Notes | None = None
        line = ""  # What the line so far holds: nothing, a bracket, an item or a comment.
        for token in tokens:
            if token[0] in "\"'":
                last = self.items.setdefault(_string(token), Notes())
                last.above += self._dangling
                self._dangling, line = [], "item"
            elif token in "[]":
                line = token
            elif token == "\n":
                self._dangling += [""] * (not line)
                line = ""
            elif token[0] != "#":
                line = line or token.strip()
            elif line == "[":
                self._opening = token
            elif line == "]":
                self._closing = token
            elif line and last:
                last.beside = f"{last.beside} {token}".lstrip()
            else:
                self._dangling.append(token)
                line = "comment"


def literal(value: Any) -> str:
    """A value as TOML, on one line."""
    if type(value) in (int, float):
        return repr(value)
    if isinstance(value, dict):
        pairs = ", ".join(f"{_name(name)} = {literal(item)}" for name, item in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    # JSON's strings are TOML's, but that it leaves one control character bare.
    return _as_json(value).replace("\x7f", "\\u007f")


def _name(name: str) -> str:
    return name if _BARE.fullmatch(name) else literal(name)


def _string(token: str) -> str:
    plain = "\\" not in token and token[1] != token[0]
    return token[1:-1] if plain else str(tomllib.loads(f"value = {token}")["value"])


def _key(line: str) -> Key:
    found = _KEY.match(line)
    assert found
    if _BARE.fullmatch(written := found[1].strip()):
        return (written,)
    parts, value = [], tomllib.loads(f"{written} = 0")
    while isinstance(value, dict):
        ((part, value),) = value.items()
        parts.append(part)
    return tuple(parts)


def _logical_lines(text: str) -> Iterator[str]:
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += _DEPTH.get(token[0], 0)
        if token[0] == "\n" and not depth:
            yield text[start : token.end()]
            start = token.end()
