"""Case files among a project's ordinary tests."""

import ast
import contextlib
import fnmatch
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

_DECORATORS = {"function_case", "register_test_case", "training_case"}
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def is_test_file(file: Path, config: pytest.Config) -> bool:
    return any(fnmatch.fnmatch(file.name, each) for each in config.getini("python_files"))


def case_files_in(path: Path, config: pytest.Config) -> Iterator[Path]:
    """The files there that use one of our decorators outside any function, without running them."""
    for file in _python_files(path, config.getini("norecursedirs")):
        if any(_names_a_decorator(each) for each in _statements(file, _DECORATORS)):
            yield file


def ordinary_tests(files: Sequence[Path], config: pytest.Config) -> list[Path]:
    """Those of the files that have a test which is no case."""
    return [
        file
        for file in files
        if is_test_file(file, config)
        and any(
            isinstance(each, _Definition)
            and each.name.lower().startswith("test")
            and not _names_a_decorator(each)
            for each in _statements(file, {"def "})
        )
    ]


def _python_files(path: Path, skipped: Sequence[str]) -> Iterator[Path]:
    """As pytest finds them."""
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [
            name
            for name in sorted(folders)
            if not any(fnmatch.fnmatch(name, pattern) for pattern in skipped)
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        own = (name for name in sorted(names) if name.endswith(".py") and name[0] not in "_.")
        yield from (Path(folder, name) for name in own if name not in ("conftest.py", "setup.py"))


def _statements(file: Path, words: set[str]) -> list[ast.stmt]:
    """None unless the text has one of the words. pytest itself reports a file that is no Python."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        source = file.read_bytes()
        return ast.parse(source).body if any(word.encode() in source for word in words) else []
    return []


def _names_a_decorator(node: ast.AST) -> bool:
    if isinstance(node, _Definition):
        return any(map(_names_a_decorator, node.decorator_list))
    name = getattr(node, "id", None) or getattr(node, "attr", None)
    return name in _DECORATORS or any(map(_names_a_decorator, ast.iter_child_nodes(node)))
