"""Takes the fixed cost out of `ExportedProgram.run_decompositions`, leaving its result alone.

On every call PyTorch scans all operators for composite ones, sorts the table by them, and then
registers ten or so temporary kernels for each. All three give the same answer each time, so they
are done once and replayed. It also traces twelve empty tensors, for a CUDA random state.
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
_SPLIT = "_split_decomp_table_to_cia_and_python_decomp"
_OVERRIDE = "_override_composite_implicit_decomp"
_UNSET: dict[str, Any] = {}


def available() -> bool:
    """False on a torch whose internals differ, where export is merely slower."""
    return _internals() is not None


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    if (internals := _internals()) is None:
        yield
        return
    home, scan, split, override, fake_rules, random_state = internals
    with (
        mock.patch.object(home, _SCAN, lambda: _scan(scan, _operator_count())),
        mock.patch.object(home, _SPLIT, functools.partial(_split, split)),
        mock.patch.object(random_state, "reset", _reset),
        mock.patch.object(home, _OVERRIDE, functools.partial(_override, override, fake_rules)),
    ):
        yield


@functools.cache
def _internals() -> tuple[Any, ...] | None:
    try:
        home = importlib.import_module("torch.export.exported_program")
        fake_rules = importlib.import_module("torch._subclasses.fake_impls").op_implementations_dict
        random_state = importlib.import_module("torch._decomp.decompositions_for_rng").PhiloxState
        _UNSET.update(vars(random_state()))
        steps = [getattr(home, name) for name in (_SCAN, _SPLIT, _OVERRIDE)]
        return home, *steps, fake_rules, random_state
    except (ImportError, AttributeError):
        return None


def _operator_count() -> int:
    """Changes when a case first uses an operator of its own."""
    return sum(len(vars(getattr(torch.ops, name))) for name in torch.ops if name != "aten")


@functools.lru_cache(maxsize=1)
def _scan(scan: Callable[[], set[Any]], _operators: int) -> set[Any]:
    return scan()


def _split(split: Any, table: Table) -> tuple[Table, Table]:
    composite, others = _split_once(split, tuple(table.items()), _operator_count())
    return dict(composite), dict(others)


@functools.lru_cache(maxsize=8)
def _split_once(split: Any, rules: tuple[Any, ...], _operators: int) -> Any:
    return split(dict(rules))


def _reset(random_state: Any) -> None:
    vars(random_state).update(_UNSET)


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
