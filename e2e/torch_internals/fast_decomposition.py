"""Takes the fixed cost out of `ExportedProgram.run_decompositions`, leaving its result alone.

On every call PyTorch scans all operators for composite ones, sorts the table by them, and then
registers ten or so temporary kernels for each. All three give the same answer each time, so they
are done once and replayed. It also traces twelve empty tensors, for a CUDA random state.

These shortcuts replace private functions, so they do nothing until `prove` has seen them work.
"""

import contextlib
import functools
import importlib
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from e2e.torch_internals.patches import as_ours

Table = dict[Any, Callable[..., Any]]

_SCAN = "_collect_all_valid_cia_ops"
_SPLIT = "_split_decomp_table_to_cia_and_python_decomp"
_OVERRIDE = "_override_composite_implicit_decomp"
_TABLES_KEPT = 8
_UNSET: dict[str, Any] = {}


_trust = types.SimpleNamespace(given=False)


@functools.cache
def prove() -> bool:
    """Whether a small program decomposes the same with the shortcuts. If not, export is slower."""
    if _shortcuts() is None:
        return False
    try:
        decompose = _small_program()
        plain = decompose()
        with enabled(), mock.patch.object(_trust, "given", True):
            same = decompose() == decompose() == plain  # One records, and one replays.
    except Exception:
        return False
    _trust.given = same
    return same


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, original, shortcut in _shortcuts() or ():
            stack.enter_context(mock.patch.object(owner, name, _either(name, original, shortcut)))
        yield


def _either(name: str, original: Any, shortcut: Any) -> Callable[..., Any]:
    ours = as_ours(name, shortcut)
    return lambda *args, **kwargs: (ours if _trust.given else original)(*args, **kwargs)


@functools.cache
def _shortcuts() -> list[tuple[Any, str, Any, Any]] | None:
    """For each, where it goes and what it replaces. None on a torch that lacks one of those."""
    try:
        home = importlib.import_module("torch.export.exported_program")
        fake_rules = importlib.import_module("torch._subclasses.fake_impls").op_implementations_dict
        random_state = importlib.import_module("torch._decomp.decompositions_for_rng").PhiloxState
        _UNSET.update(vars(random_state()))
        scan, split, override = (getattr(home, name) for name in (_SCAN, _SPLIT, _OVERRIDE))
        return [
            (home, _SCAN, scan, lambda: _scan(scan, _operator_count())),
            (home, _SPLIT, split, functools.partial(_split, split)),
            (home, _OVERRIDE, override, functools.partial(_override, override, fake_rules)),
            (random_state, "reset", random_state.reset, _reset),
        ]
    except (ImportError, AttributeError, TypeError):
        return None


class _Small(torch.nn.Module):
    """Has a composite operator to decompose, one to keep, a plain one, and a mutation."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        layers = torch.nn.functional
        return layers.silu(layers.layer_norm(layers.linear(x.add_(1), x), [2]))


def _small_program() -> Callable[[], str]:
    exported = torch.export.export(_Small(), (torch.zeros(2, 2),), strict=False)
    default, aten = torch.export.default_decompositions(), torch.ops.aten
    table = {operator: default[operator] for operator in (aten.linear.default, aten.silu.default)}
    return lambda: str(exported.run_decompositions(dict(table)).graph)


def _operator_count() -> int:
    """Changes when a case first uses an operator of its own."""
    return sum(len(vars(getattr(torch.ops, name))) for name in torch.ops if name != "aten")


@functools.lru_cache(maxsize=1)
def _scan(scan: Callable[[], set[Any]], _operators: int) -> set[Any]:
    return scan()


class _Rules:
    """A table as a key. PyTorch wraps the same rules anew for each default table that it makes."""

    def __init__(self, table: Table) -> None:
        self.table = dict(table)
        self._key = frozenset((operator, _unwrapped(rule)) for operator, rule in table.items())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Rules) and self._key == other._key


def _unwrapped(rule: Any) -> Any:
    wraps = isinstance(rule, functools.partial) and not rule.args and [*rule.keywords] == ["kernel"]
    if wraps and getattr(rule.func, "__closure__", True) is None:
        return rule.func.__code__, rule.keywords["kernel"]
    return rule


def _split(split: Any, table: Table) -> tuple[Table, Table]:
    composite, others = _split_once(split, _Rules(table), _operator_count())
    return dict(composite), dict(others)


@functools.lru_cache(maxsize=_TABLES_KEPT)
def _split_once(split: Any, rules: _Rules, _operators: int) -> Any:
    return split(dict(rules.table))


def _reset(random_state: Any) -> None:
    vars(random_state).update(_UNSET)


@functools.lru_cache(maxsize=_TABLES_KEPT)
def _recorded(rules: _Rules) -> dict[Any, tuple[Table, Any]]:
    """The kernels and the fake rule that each operator has under a table, once those are known."""
    return {}


@contextlib.contextmanager
def _override(override: Any, fake_rules: Table, table: Table) -> Iterator[None]:
    if not (recorded := _recorded(_Rules(table))):
        with override(table):
            recorded |= {op: (dict(op.py_kernels), fake_rules.get(op)) for op in table}
            yield
        return
    saved = {op: dict(op.py_kernels) for op in table}
    for op, (kernels, fake_rule) in recorded.items():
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
