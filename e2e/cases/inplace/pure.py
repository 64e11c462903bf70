"""Operators that look like writes, and must leave their arguments alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from e2e import function_case

from .._inputs import values

PURE: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "index_put": lambda x, i, v: x.index_put((i,), v),
    "index_add": lambda x, i, v: x.index_add(0, i, v),
    "index_copy": lambda x, i, v: x.index_copy(0, i, v),
    "scatter": lambda x, i, v: x.scatter(0, i[:, None].expand(2, 3), v),
    "scatter_add": lambda x, i, v: x.scatter_add(0, i[:, None].expand(2, 3), v),
    "slice_scatter": lambda x, i, v: x.slice_scatter(v, 0, 1, 3),
    "select_scatter": lambda x, i, v: x.select_scatter(v[0], 0, 2),
    "masked_fill": lambda x, i, v: x.masked_fill(x > 0.5, 7),
    "sort": lambda x, i, v: x.sort(0).values,
    "cumsum": lambda x, i, v: x.cumsum(0),
    "addmm": lambda x, i, v: torch.addmm(x, x, v.t() @ v),
}


@function_case(
    lambda tu: (tu.rand(4, 3), values(3, 1), tu.rand(2, 3)),
    params={name: {"operator": operator} for name, operator in PURE.items()},
)
def Pure(x: Tensor, i: Tensor, v: Tensor, operator: Callable[..., Tensor]) -> Tensor:
    """A lowering that reuses x's memory for the result gives the right result and ruins x."""
    return operator(x, i, v)
