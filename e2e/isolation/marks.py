"""pytest's marks on a case's function, or in its file's `pytestmark`: honoured or refused."""

import inspect
import os
import platform
import sys
from collections.abc import Iterator
from typing import Any

from e2e.errors import UserError

_SKIPS = ("skip", "skipif")
_INSTEAD = {
    "xfail": "record the failure with `e2e update`",
    "parametrize": "use the option `params`",
    "timeout": "use the option `timeout_seconds`",
}


def marked_tags(name: str, function: Any) -> list[str]:
    """The marks without arguments. Raises UserError for a mark that cannot be met."""
    reason_to_skip(name, function)
    marks = [mark for mark in _marks(function) if mark.name not in _SKIPS]
    for mark in marks:
        if mark.name in _INSTEAD or mark.args or mark.kwargs:
            instead = _INSTEAD.get(mark.name, "it takes skip, skipif, and marks without arguments")
            raise UserError(f"{name}: a case cannot have the mark `{mark.name}`; {instead}")
    return [mark.name for mark in marks]


def reason_to_skip(name: str, function: Any) -> str | None:
    for mark in _marks(function):
        if mark.name == "skip":
            return str(mark.kwargs.get("reason", mark.args[0] if mark.args else "no reason given"))
        if mark.name == "skipif":
            if unknown := mark.kwargs.keys() - {"condition", "reason"}:
                raise UserError(f"{name}: skipif has no argument `{min(unknown)}`")
            conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
            for condition in conditions or [True]:
                if _holds(condition, name, function):
                    usual = condition if isinstance(condition, str) else "no reason given"
                    return str(mark.kwargs.get("reason", usual))
    return None


def _marks(function: Any) -> Iterator[Any]:
    for holder in (getattr(function, "__dict__", {}), _globals(function)):
        marks = holder.get("pytestmark", [])
        yield from marks if isinstance(marks, list | tuple) else [marks]


def _globals(function: Any) -> dict[str, Any]:
    return getattr(inspect.unwrap(function), "__globals__", {})


def _holds(condition: object, name: str, function: Any) -> bool:
    """As in pytest, a string is an expression."""
    names = {"os": os, "sys": sys, "platform": platform, **_globals(function)}
    try:
        return bool(eval(condition, names) if isinstance(condition, str) else condition)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"{name}: cannot evaluate skipif({condition!r}): {cause}") from None
