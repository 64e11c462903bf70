"""Takes the fixed cost out of `ExportedProgram.run_decompositions`, leaving its result alone.

On every call PyTorch scans all operators for composite ones, then registers ten or so temporary
kernels for each. Both give the same answer each time, so both are done once and replayed.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

Table = dict[Any, Callable[..., Any]]

_SCAN = "_collect_all_valid_cia_ops"
_OVERRIDE = "_override_composite_implicit_decomp"


def available() -> bool:
    """False on a torch whose internals differ, where export is merely slower."""
    return _internals() is not None


@contextlib.contextmanager
def fast_decomposition() -> Iterator[None]:
    if (internals := _internals()) is None:
        yield
        return
    home, scan, override, fake_rules = internals
    with (
        mock.patch.object(home, _SCAN, lambda: _scan(scan, _operator_count())),
        mock.patch.object(home, _OVERRIDE, functools.partial(_override, override, fake_rules)),
    ):
        yield


@functools.cache
def _internals() -> tuple[Any, Any, Any, Table] | None:
    try:
        home = importlib.import_module("torch.export.exported_program")
        fake_rules = importlib.import_module("torch._subclasses.fake_impls").op_implementations_dict
        return home, getattr(home, _SCAN), getattr(home, _OVERRIDE), fake_rules
    except (ImportError, AttributeError):
        return None


def _operator_count() -> int:
    """Changes when a case file defines an operator of its own."""
    return len(torch._C._dispatch_get_all_op_names())


@functools.lru_cache(maxsize=1)
def _scan(scan: Callable[[], set[Any]], _operators: int) -> set[Any]:
    return scan()


_recorded: dict[frozenset[Any], dict[Any, tuple[Table, Any]]] = {}


@contextlib.contextmanager
def _override(override: Any, fake_rules: Table, table: Table) -> Iterator[None]:
    key = frozenset(table.items())
    if key not in _recorded:
        with override(table):
            _recorded[key] = {op: (dict(op.py_kernels), fake_rules.get(op)) for op in table}
            yield
        return
    saved = {op: dict(op.py_kernels) for op in table}
    for op, (kernels, fake_rule) in _recorded[key].items():
        op.py_kernels.update(kernels)
        op._dispatch_cache.clear()
        if fake_rule is not None:
            fake_rules.setdefault(op, fake_rule)
    try:
        yield
    finally:
        for op, kernels in saved.items():
            op.py_kernels.clear()
            op.py_kernels.update(kernels)
            op._dispatch_cache.clear()
            fake_rules.pop(op, None)
