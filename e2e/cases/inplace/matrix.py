"""Every view by every write, with targets and dtypes dealt out so that all pairs occur."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from .._inputs import values

SHAPE = (4, 5, 6)
ALL = slice(None)

# Each gives a tensor and a key into it, from x and the tensor that selects from x.
VIEWS: dict[str, Callable[[Tensor, Tensor], tuple[Tensor, Any]]] = {
    "index": lambda x, _: (x, 1),
    "negative": lambda x, _: (x, (ALL, -1)),
    "slice": lambda x, _: (x, (slice(1, 4), slice(1, 3))),
    "step": lambda x, _: (x, (ALL, slice(None, None, 2), slice(1, None, 2))),
    "ellipsis": lambda x, _: (x, (..., 2)),
    "empty": lambda x, _: (x, (ALL, slice(2, 2))),
    "chained": lambda x, _: (x[1:][:, 2], (..., slice(4))),
    "transposed": lambda x, _: (x.transpose(0, 2), slice(1, 4)),
    "reshaped": lambda x, _: (x.view(10, 12), slice(3, 7)),
    "diagonal": lambda x, _: (x.diagonal(1, 1, 2), ...),
    "mask": lambda x, mask: (x, (ALL, mask)),
    "repeats": lambda x, index: (x, (ALL, index)),
}
SELECTORS = {"mask": (True, False, True, True, False), "repeats": (3, 0, 3)}

# Each writes to `part` from the tensor `v`, at the places `at`.
METHODS: dict[str, Callable[[Tensor, Tensor, Tensor], object]] = {
    "add": lambda part, v, _: part.add_(v),
    "mul": lambda part, v, _: part.mul_(v),
    "copy": lambda part, v, _: part.copy_(v),
    "maskedfill": lambda part, _, at: part.masked_fill_(at, 11),
    "accumulate": lambda part, v, at: part.index_put_((at,), v, accumulate=True),
    "scatter": lambda part, v, at: part.scatter_(0, at, v),
    "indexadd": lambda part, v, at: part.index_add_(0, at, v),
}
WRITES = ("scalar", "broadcast", *METHODS)
TARGETS = ("argument", "buffer", "clone", "temporary")
DTYPES = {
    "f32": torch.float32,
    "i64": torch.int64,
    "f64": torch.float64,
    "i32": torch.int32,
    "f16": torch.float16,
}


def matrix() -> dict[str, dict[str, Any]]:
    rows = {}
    for (i, view), (j, write) in itertools.product(enumerate(VIEWS), enumerate(WRITES)):
        target, dtype = TARGETS[(i + j) % len(TARGETS)], list(DTYPES)[(2 * i + j) % len(DTYPES)]
        row = {"view": view, "write": write, "target": target, "dtype": DTYPES[dtype]}
        rows[f"{view}_{write}_{target}_{dtype}"] = row
    return rows


def sample(dtype: torch.dtype, *sizes: int) -> Tensor:
    """From 2 up, so that adding, multiplying and assigning all change a value."""
    return torch.empty(sizes).uniform_(2, 10).to(dtype)


class Writer(nn.Module):
    def __init__(self, view: str, write: str, target: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.view, self.write, self.target = view, write, target
        if target == "buffer":
            self.kept = nn.Buffer(sample(dtype, *SHAPE))

    def forward(self, x: Tensor, selector: Tensor, v: Tensor, at: Tensor) -> Tensor:
        if self.target == "buffer":
            whole: Tensor = self.kept
        elif self.target == "argument":
            whole = x
        else:
            whole = x.clone() if self.target == "clone" else x + x
        tensor, key = VIEWS[self.view](whole, selector)
        if self.write in METHODS:
            part = tensor[key]
            METHODS[self.write](part, v, at)
            if self.view in SELECTORS:  # These select a copy, which goes back as in `x[i] += v`.
                tensor[key] = part
        else:
            tensor[key] = 11 if self.write == "scalar" else v
        return whole + x if self.target in ("argument", "buffer") else whole


@register_test_case(Writer, params=matrix())
def Write(module: Any, tu: TestUtils, view: str, write: str, dtype: torch.dtype) -> None:
    """The write must reach just the elements of the view, in just the tensor that is its target."""
    selector = values(*SELECTORS.get(view, (0,)))
    tensor, key = VIEWS[view](torch.empty(SHAPE), selector)
    rows, *rest = tensor[key].shape

    def spread(make: Callable[..., Tensor], count: int) -> Tensor:
        # A column that is selected twice must get one value, or eager's result is undefined.
        sizes = [1, *rest[1:]] if view == "repeats" else rest
        return make(count, *sizes).expand(count, *rest).contiguous()

    for _ in range(2):
        at, count = values(2, 0, 2), 3
        if write == "scatter":
            first = spread(lambda *sizes: tu.randint(*sizes, high=rows), 1)
            at, count = torch.cat([first, (first + 1) % rows]), 2
        elif write == "maskedfill":
            at = spread(lambda *sizes: tu.rand(*sizes) < 0.5, rows)
        elif write in ("add", "mul", "copy"):
            count = rows
        v = spread(lambda *sizes: sample(dtype, *sizes), count)
        module(
            sample(dtype, *SHAPE),
            selector,
            sample(dtype, rest[-1]) if write == "broadcast" else v,
            at,
        )
