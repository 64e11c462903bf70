"""Running the cases of a torch-mlir checkout as they are, with the wheel alone."""

import ast
import dataclasses
import importlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from e2e.errors import UserError

PACKAGE = "torch_mlir_e2e_test"
SUITE = Path("projects", "pt1", "python", PACKAGE, "test_suite")


def suite_files(checkout: Path) -> list[Path]:
    """The files that the suite's `register_all_tests` imports; others need a build."""
    index = checkout / SUITE / "__init__.py"
    if not index.is_file():
        raise UserError(f"{checkout} is not a torch-mlir checkout: there is no {index}")
    try:
        nodes = list(ast.walk(ast.parse(index.read_bytes(), index)))
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{index} is not Python: {error}") from None
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level == 1]
    names = [node.module or alias.name for node in imports for alias in node.names]
    files = [index.with_name(f"{name}.py") for name in dict.fromkeys(names)]
    if not files:
        raise UserError(f"{index} imports no case file, as in `from . import basic`")
    return files


def is_upstream(file: Path) -> bool:
    return file.parent.parts[-2:] == SUITE.parts[-2:]


def import_file(file: Path) -> None:
    """Import a file of the suite, with our authoring API in place of its framework."""
    home = str(file.parents[1])
    if PACKAGE not in sys.modules:
        _supply(home)
    elif list(sys.modules[PACKAGE].__path__) != [home]:
        raise ImportError(f"another {PACKAGE} is loaded already; a run takes one checkout")
    importlib.import_module(f"{PACKAGE}.{file.parent.name}.{file.stem}")


def _register(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    """Its cases of random operators return means and deviations, sized for its own tolerance."""
    from e2e import Tolerance, register_test_case
    from e2e.authoring import registry

    theirs = Tolerance(rtol=1e-3, atol=1e-7, reason="statistics of the compiler's random numbers")

    def decorate(function: Any) -> Any:
        register_test_case(*args, **kwargs)(function)
        name = function.__name__
        registry.CASES[name] = dataclasses.replace(registry.CASES[name], statistical=theirs)
        return function

    return decorate


def _supply(home: str) -> None:
    import torch
    from packaging import version

    import e2e

    _module(PACKAGE, __path__=[home])
    _module(f"{PACKAGE}.registry", register_test_case=_register)
    _module(f"{PACKAGE}.framework", TestUtils=e2e.TestUtils)
    _module(f"{PACKAGE}.annotations", annotate_args=e2e.annotate_args, export=e2e.export)
    # Without importing torch_mlir itself, which a backend such as IREE's never loads.
    release = version.parse(torch.__version__.partition("+")[0])
    _module("torch_mlir._version", version=version, torch_version_for_comparison=lambda: release)


def _module(name: str, **contents: Any) -> None:
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(contents)
