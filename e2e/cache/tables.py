"""What tells one decomposition table from another."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from e2e.cache.store import key_of


def table_digest(table: Mapping[Any, Callable[..., Any]]) -> tuple[str, bool]:
    """Of a decomposition table, and whether all its rules are PyTorch's own.

    The table belongs to the compiler, but while it only picks among PyTorch's rules, no other
    change to the compiler can change an exported program.
    """
    files: set[str] = set()
    rules = sorted(f"{operator}: {_describe(rule, files)}" for operator, rule in table.items())
    home = Path(torch.__file__).parent
    return key_of(rules), all(Path(file).is_relative_to(home) for file in files)


def _describe(rule: Any, files: set[str]) -> str:
    """Adds the files that define the rule to `files`."""
    if isinstance(rule, functools.partial):
        parts = [rule.func, *rule.args, *rule.keywords, *rule.keywords.values()]
        return str([_describe(part, files) for part in parts])
    if code := getattr(rule, "__code__", None):
        files.add(code.co_filename)
        inner = _describe(getattr(rule, "__wrapped__", None), files)
        return f"{rule.__module__}.{code.co_name}:{code.co_firstlineno}({inner})"
    if callable(rule):
        files.add(getattr(inspect.getmodule(type(rule)), "__file__", ""))
    return str(rule)
