"""Reductions, scans and sorts along each kind of dimension, with each of their options."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._values import INFINITIES, calls, each, without_nan

aten = torch.ops.aten

ALONG = {"kept": {"dim": -2, "keepdim": True}, "dropped": {"dim": 0, "keepdim": False}}


@function_case(*calls((3, 4, 5)), params=ALONG)
def DenseReduce(x: Tensor, dim: int, keepdim: bool) -> dict[str, Any]:
    """Along one dimension, and along two."""
    along: dict[str, Any] = {"dim": dim, "keepdim": keepdim}
    both: dict[str, Any] = {**along, "dim": [dim, -1]}
    return {
        "places": each("argmax argmin max min", without_nan(x), **along),
        "values": [x.max(**along).values, x.min(**along).values, x.prod(**along)],
        "two": each("amax amin mean sum std var", x, **both),
        "bools": each("all any", x > -1, **along) | {"dims": (x > 1.9).any(**both)},
        "floats": each("all any", x, **along) | {"dims": x.any(**both)},
        "var": x.var(**both, correction=-2.3456),
        "var_mean": torch.var_mean(torch.where(x.isinf(), 1, x), **both, correction=-1.2345),
        "vector_norm": torch.linalg.vector_norm(x, 2.345, **both),
        "negative vector_norm": torch.linalg.vector_norm(x + 4, -1, **both),
        "wide norm": aten.norm.ScalarOpt_dim(x / 4, 0.2345, [dim], keepdim),
        "largest": torch.linalg.vector_norm(x, torch.inf, **both),
        "norm": aten.norm.ScalarOpt_dim(x, 2.345, [dim, -1], keepdim),
        "negative norm": aten.norm.ScalarOpt_dim(x + 4, -1, [dim], keepdim),
    }


@function_case(*calls((3, 4)))
def DenseReduce_whole(x: Tensor) -> dict[str, Any]:
    """To one number, and in another dtype."""
    return {
        "floats": each("all any max mean min prod sum", x),
        "places": each("argmax argmin", without_nan(x)),
        "bools": each("all any", x > 0),
        "lone": x[0, 0].any(),
        "doubles": each("mean prod", x, dtype=torch.float64),
        "double rows": each("mean prod sum", x, 1, dtype=torch.float64),
        "double norm": torch.linalg.vector_norm(x, dtype=torch.float64),
    }


@function_case(*calls((3, 4, 5)))
def DenseScan_basic(x: Tensor) -> dict[str, Any]:
    """Along a dimension that is neither the first nor the last."""
    return {
        **each("cumprod cumsum log_softmax softmax", x, -2),
        "doubles": x.cumsum(0, dtype=torch.float64),
        "rms_norm": F.rms_norm(x, [4, 5], x[1] + 3, 0.234),
        "plain rms_norm": F.rms_norm(x, [5], None, 1e-5),
    }


@function_case(*calls((3, 4, 5), spikes=INFINITIES))
def DenseSort_basic(x: Tensor) -> dict[str, Any]:
    """Up and down, along other dimensions than the last."""
    edges = torch.tensor([-1.0, 0.0, 0.5, 2.0])
    return {
        "sort": x.sort(-2),
        "descending": x.sort(0, descending=True),
        "topk": x.topk(2, -2),
        "smallest": x.topk(3, 0, largest=False),
        "bucketize": torch.bucketize(x, edges),
        "right bucketize": torch.bucketize(x, edges, right=True),
        "int bucketize": torch.bucketize(x, edges, out_int32=True),
    }
