"""A variant's `decompose`: PyTorch's own rules for some more operators."""

import functools
from collections.abc import Callable
from typing import Any

import torch

_LINES = """\
rules = {{**torch._decomp.decomposition_table, **torch.export.default_decompositions()}}
more = [{operators}]
table.update({{op: rules[op] for op in rules if getattr(op, "overloadpacket", None) in more}})
"""


@functools.cache
def rules_for(names: str) -> dict[Any, Callable[..., Any]]:
    """`names` are as in `aten.diff aten.var`, and stand for all overloads."""
    if not names:
        return {}
    every = {**torch._decomp.decomposition_table, **torch.export.default_decompositions()}  # noqa: SLF001
    found: dict[Any, Any] = {}
    for name in names.split():
        own = {op: r for op, r in every.items() if str(getattr(op, "overloadpacket", "")) == name}
        if not own:
            raise ValueError(f"PyTorch has no decomposition of {name}; name one such as aten.diff")
        found |= own
    return found


def lines_for(names: str) -> str:
    """Python that adds the same rules to a `table`."""
    operators = ", ".join(f"torch.ops.{name}" for name in names.split())
    return _LINES.format(operators=operators) if names else ""
