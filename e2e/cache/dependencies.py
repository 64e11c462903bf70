"""Which of the loaded code can change what a case compiles to.

All of it can, except the other case files. One of those counts only if something that counts
imports it, so editing a case file leaves the cases of other files in the cache.
"""

import contextlib
import functools
import importlib.util
import re
import sys
import types
from collections.abc import Collection, Iterator, Mapping

from e2e.authoring import registry
from e2e.authoring.neighbours import NEIGHBOURS
from e2e.cache.code import Code, Manifest
from e2e.libraries import is_library

# Read as text, since parsing a file of thousands of lines takes as long as running a case.
_IMPORT = re.compile(r"\bfrom\s+([\w.]+)\s+import\s*(\([^)]*\)|.*)|import\w*(\([^)]*\)|.*)")


def manifest(code: Code, case: str, left_out: Collection[str]) -> Manifest | None:
    """None if some of that code has changed while this process ran."""
    digests = code.digests(code.loaded().difference(left_out))
    if digests is None or (home := registry.REGISTERED_IN.get(case)) is None:
        return digests
    holders, sources = _counted(
        home, (len(sys.modules), len(registry.REGISTERED_IN), NEIGHBOURS.entered)
    )
    parts = {package: code.part_of(package, sources) for package in holders & digests.keys()}
    whole = {package: digest for package, digest in digests.items() if package not in parts}
    return {**whole, **{package: part for package, part in parts.items() if part}}


@functools.lru_cache(maxsize=64)
def _counted(home: str, _imported: object) -> tuple[set[str], set[str]]:
    """The top-level packages that hold case files, and their files that count for one of them."""
    case_files = set(registry.REGISTERED_IN.values())
    holders = {name.partition(".")[0] for name in case_files}
    files = {
        name: file
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and (name.partition(".")[0] in holders or not is_library(file))
    }
    others = case_files - {home}
    waiting = [name for name in files if name not in others]
    while waiting and others:
        name = waiting.pop()
        if name in files:
            imported = others & _reached(name, files[name])
            others -= imported
            waiting += imported
    return holders, {file for name, file in files.items() if name not in others}


@functools.cache
def _reached(name: str, file: str) -> set[str]:
    """The modules that a module imports, holds a value from, or lies within."""
    names = vars(sys.modules[name])
    found = {name, *_holds(name, names)}
    if file.endswith(".py"):
        with open(file, encoding="utf-8", errors="replace") as stream:  # noqa: PTH123
            found.update(_imports(stream.read().replace("\\\n", " "), names.get("__package__")))
    return {each.rsplit(".", up)[0] for each in found for up in range(each.count(".") + 1)}


def _holds(name: str, names: Mapping[str, object]) -> Iterator[str]:
    for key, value in list(names.items()):
        if isinstance(value, types.ModuleType):
            if value.__name__ != f"{name}.{key}":  # Python puts each module in its package.
                yield value.__name__
        elif isinstance(value, type | types.FunctionType):
            yield str(value.__module__)


def _imports(text: str, package: str | None) -> Iterator[str]:
    """Every module that the text may import, also by `import_module` with a literal name."""
    for source, members, rest in _IMPORT.findall(text):
        for word in [source] if source else re.findall(r"[\w.]+", rest):
            with contextlib.suppress(ImportError):
                yield (module := importlib.util.resolve_name(word, package))
                yield from (f"{module}.{member}" for member in re.findall(r"\w+", members))
