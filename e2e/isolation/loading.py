"""Importing case files, inside the worker."""

import ast
import bisect
import functools
import hashlib
import importlib
import importlib.util
import re
import sys
import tokenize
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.authoring.neighbours import NEIGHBOURS
from e2e.errors import HarnessError, UserError
from e2e.isolation import exported, upstream
from e2e.isolation.diagnostics import users_traceback
from e2e.isolation.listing import CaseInfo, Wanted, is_model, is_onnx
from e2e.isolation.marks import marked_tags
from e2e.isolation.reach import may_reach
from e2e.isolation.skipping import Skipped, skip_reason
from e2e.reference.factory import seed

_SOURCE_LIMIT = 6000

_registered_by: dict[str, Path] = {}
_skipped: set[Path] = set()


def list_cases(files: Sequence[Path]) -> list[CaseInfo]:
    """The cases that loading `files` has registered."""
    known = set(files)
    resolve = functools.cache(Path.resolve)
    infos = []
    for case in registry.CASES.values():
        home = resolve(registry.location(case)[0])
        file = home if home in known else _registered_by[case.name]
        if file not in _skipped:
            infos.append(_described(case, file))
    return infos


def list_families(wanted: Wanted) -> list[str]:
    return [
        prefix
        for prefix, family in registry.FAMILIES.items()
        if wanted.may_be_in(prefix, f"{family.words} {family.file.name}")
        and (wanted.onnx or not family.onnx)
        and may_reach(family, wanted.operators)
    ]


def list_family(prefix: str) -> list[CaseInfo]:
    """Without the members that are registered as cases, to be in a lower tier."""
    family = registry.FAMILIES[prefix]
    return [
        replace(_described(case, family.file), family=prefix, family_size=len(family.members))
        for name, case in family.members.items()
        if name not in registry.CASES
    ]


def _described(case: Case, file: Path) -> CaseInfo:
    home, line = registry.location(case)
    source = case.description or _source(home, line)
    tags = (*case.tags, *marked_tags(case.name, case.definition))
    about = case.tier, tags, case.timeout_seconds, source, case.operator, case.direction
    how = case.recipe, case.program, case.pack, case.onnx
    return CaseInfo(case.name, file, 1 if is_model(file) else line, *about, *how)


def find_case(info: CaseInfo) -> Case:
    load(info.file)
    if not (upstream.is_upstream(info.file) or info.onnx or is_model(info.file)):
        NEIGHBOURS.enter(_root(info.file))  # A case may import as it runs.
    family = registry.FAMILIES.get(info.family)
    if family and family.make_one:
        return family.make_one(info.recipe)
    if not (case := (family.members if family else registry.CASES).get(info.name)):
        raise HarnessError(f"{info.file} no longer registers {info.name}")
    return case


@functools.cache
def load(file: Path) -> None:
    if is_model(file):
        _add_model(file)
        return
    seed()  # For any tensor that the file makes as it is imported.
    try:
        _import(file)
    except BaseException as error:
        if not (reason := skip_reason(error)):
            raise UserError(f"{file} does not import:\n{users_traceback(error)}") from None
        _skipped.add(file)
        _forget_unfinished(error)
        raise Skipped(str(file), reason) from None
    finally:
        for name in registry.CASES.keys() - _registered_by.keys():
            _registered_by[name] = file


def _add_model(file: Path) -> None:
    if not is_onnx(file):
        case = exported.case_in(file)
    elif all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        from e2e.onnx_models.files import case_in

        case = case_in(file)
    else:
        raise UserError(f"{file} needs the extra `onnx`: pip install 'torch-e2e[onnx]'")
    if (first := _registered_by.setdefault(case.name, file)) != file:
        raise UserError(f"duplicate case name {case.name}, of {first} and {file}")
    registry.CASES[case.name] = case


def _forget_unfinished(skip: BaseException) -> None:
    """The files that a skip cut short are run again by the next import, and register again."""
    unfinished = {Path(frame.filename) for frame in traceback.extract_tb(skip.__traceback__)}
    for name in registry.CASES.keys() - _registered_by.keys():
        if registry.location(registry.CASES[name])[0] in unfinished:
            del registry.CASES[name]


def _import(file: Path) -> None:
    """Import it under the name that its neighbours would use, so that it runs only once."""
    if upstream.is_upstream(file):
        upstream.import_file(file)
        return
    NEIGHBOURS.enter(root := _root(file))
    parts = [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]
    if all(part.isidentifier() for part in parts) and _is_under(parts[0], root):
        importlib.import_module(".".join(parts))
        return
    # Something else has that name already.
    name = f"e2e_case_file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


@functools.cache
def _root(file: Path) -> Path:
    """The folder that holds the file, or its package."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").is_file())


def _is_under(top: str, root: Path) -> bool:
    spec = importlib.util.find_spec(top)
    own = (root / f"{top}.py", root / top / "__init__.py")
    return bool(spec and spec.origin and Path(spec.origin).resolve() in own)


@functools.cache
def _source(file: Path, line: int) -> str:
    """The definition at `line`, after the classes and functions of the file that it names."""
    starts, texts, named = _definitions(file)
    own = bisect.bisect_right(starts, line) - 1
    if own < 0:
        return ""
    used = {named[name] for name in re.findall(r"\w+", texts[own]) if name in named} - {own}
    return "\n\n".join(texts[index] for index in (*sorted(used), own))[-_SOURCE_LIMIT:]


@functools.lru_cache(maxsize=4)
def _definitions(file: Path) -> tuple[list[int], list[str], dict[str, int]]:
    """Of the file's statements: the first line and the text of each, and which defines a name."""
    try:
        with tokenize.open(file) as stream:
            lines = stream.readlines()
    except OSError:  # The case was made by `exec`.
        return [], [], {}
    body = ast.parse("".join(lines)).body
    starts = [min(n.lineno for n in (s, *getattr(s, "decorator_list", ()))) for s in body]
    texts = ["".join(lines[at - 1 : s.end_lineno]) for at, s in zip(starts, body, strict=True)]
    named = {s.name: index for index, s in enumerate(body) if hasattr(s, "name")}
    return starts, texts, named
