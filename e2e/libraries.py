"""Whose a source file is: the harness's, a library's, or the program's own."""

import functools
import importlib.util
import os
import sysconfig
from pathlib import Path

_STANDARD = Path(sysconfig.get_path("stdlib"))


def is_installed(file: str | Path) -> bool:
    """Whether it lies where pip installs packages, in this environment or another."""
    return not {"site-packages", "dist-packages"}.isdisjoint(str(file).split(os.sep))  # noqa: PTH206


def is_library(file: str) -> bool:
    """Whether it is an installed package's or Python's own. Generated code, too, is nobody's."""
    return file.startswith("<") or is_installed(file) or Path(file).is_relative_to(_STANDARD)


@functools.cache
def is_torch(file: str) -> bool:
    return _in_package(file, "torch")


def is_ours(file: str | Path) -> bool:
    """Whether it is of the harness or of a built-in backend. Cases are neither."""
    harness = Path(__file__).parent
    ours = Path(file).is_relative_to(harness) or _in_package(file, "e2e_backends")
    return ours and not Path(file).is_relative_to(harness / "cases")


@functools.cache
def is_programs(file: str) -> bool:
    """Whether it is a case's own, or of a library such as transformers that the case calls."""
    pythons = is_library(file) and not is_installed(file)
    return not (pythons or is_torch(file) or is_ours(file))


def _in_package(file: str | Path, package: str) -> bool:
    return any(map(Path(file).is_relative_to, _folders_of(package)))


@functools.cache
def _folders_of(package: str) -> list[str]:
    spec = importlib.util.find_spec(package)
    return list((spec and spec.submodule_search_locations) or ())
