"""Operators that move values or make them up, with options that are all different."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._values import FRACTION, HUGE, TINY, WIDE, calls

aten = torch.ops.aten


@function_case(*calls((3, 4, 5)))
def DenseLayout_basic(x: Tensor) -> dict[str, Any]:
    """Views, copies and joins. Negative dimensions are not the last."""
    y = x * 2
    return {
        "alias": aten.alias(y),
        "cat": torch.cat([x, y[:, :2], y], -2),
        "clone": x.clone(),
        "copy": aten.copy(y, x[0]),
        "diagonal": x.diagonal(-1, -3, -2),
        "upper diagonal": x.diagonal(1, -1, 1),
        "expand": x[:, :1].expand(2, -1, 4, -1),
        "flip": x.flip(0, -2),
        "pad": F.pad(x, (1, 2, 0, 3)),
        "permute": x.permute(-2, 2, -3),
        "repeat": x.repeat(2, 1, 3),
        "roll": x.roll((1, -2), (-2, 2)),
        "select": x.select(-2, -3) + x.select(-2, 0),
        "slice": aten.slice(x, -2, -4, -1, 2),
        "slice_scatter": y.slice_scatter(x[:, :2], -2, -4, -1, 2),
        "later slice_scatter": (x + 1).slice_scatter(x[:, :, :2], 2, 1, 3),
        "split": x.split_with_sizes([1, 3], -2),
        "squeeze": y[:1, :, :1].squeeze((0, -1)),
        "tril": x.tril(-1) + x.triu(2),
        "unfold": x.unfold(-2, 2, 2),
        "long unfold": x.unfold(2, 3, 1),
        "unsqueeze": x.unsqueeze(-2),
        "view": y.view(2, -1, 3),
        "as_strided": y.as_strided((2, 3), (7, 2), 1),
        "strided from the start": y.as_strided((2, 3), (7, 2)),
        "complex": torch.view_as_real(torch.view_as_complex(y.view(-1, 2))),
    }


@function_case(*calls((3, 4, 5), (3, 4, 5)))
def DenseIndex_basic(x: Tensor, y: Tensor) -> dict[str, Any]:
    """Indices repeat wherever that has one answer. No operand of a scatter is an argument."""
    repeated, distinct = torch.tensor([0, 2, 0]), torch.tensor([2, 0])
    many, few = (each[None, :, None].expand(3, -1, 5) for each in (repeated, distinct))
    results = {
        "embedding": F.embedding(many[0], x[0], padding_idx=2),
        "gather": x.gather(-2, many),
        "index": x[repeated, :, repeated.flip(0) * 2],
        "index_put": (y + 1).index_put((distinct, distinct + 1), x[0, :2]),
        "repeated index_put": (y + 2).index_put((repeated,), x, accumulate=True),
        "index_select": x.index_select(-2, repeated),
        "masked_scatter": (y + 3).masked_scatter(y > -1.9, x),
        "scatter": (y + 4).scatter(1, few, x),
        "scatter value": (x + 5).scatter(1, few, 7.5),
        "scatter_add": (y + 6).scatter_add(1, many, x),
    }
    for shift, how in enumerate(("sum", "prod", "amax", "amin", "mean")):
        own = shift % 2 == 0
        results[how] = (y - shift / 8).scatter_reduce(1, many, x, how, include_self=own)
    return results


@function_case(lambda tu: tu.rand(2))
def DenseFactory_basic(x: Tensor) -> dict[str, Any]:
    """Tensors that come from numbers alone."""
    double = torch.float64
    return {
        "arange": torch.arange(-7, 9, 3),
        "falling arange": torch.arange(-FRACTION, -4.9382, FRACTION, dtype=double),
        "fractional arange": torch.arange(FRACTION, 0.0001, -FRACTION / 2, dtype=double),
        "tiny arange": torch.arange(TINY, 3.5 * TINY, TINY, dtype=double),
        "huge arange": torch.arange(HUGE, 3.5 * HUGE, HUGE, dtype=double),
        "wide arange": torch.arange(WIDE, 3 * WIDE + 1, WIDE),
        "linspace": torch.linspace(-1.5, 2, 5),
        "eye": torch.eye(3, dtype=torch.int32),
        "wide eye": torch.eye(2, 4, dtype=double),
        "tril_indices": torch.tril_indices(5, 3, -1),
        "upper tril_indices": torch.tril_indices(3, 5, 1),
        "triu_indices": torch.triu_indices(4, 3, -1),
        "upper triu_indices": torch.triu_indices(3, 5, 1),
        "full_like": torch.full_like(x, 3, dtype=torch.int32),
        "empty": torch.empty(2, 3, dtype=double).copy_(x[:, None]),
        "empty_like": torch.empty_like(x, dtype=double).copy_(x),
        "empty_strided": torch.empty_strided((3, 2), (2, 1), dtype=double).copy_(x),
        "scalar_tensor": torch.scalar_tensor(2, dtype=torch.int32),
    }


@function_case(*calls((3, 4)))
def DenseCount_basic(x: Tensor) -> dict[str, Any]:
    """The size or the value of a number depends on the data."""
    bins = (x > 0).long().sum(0)
    return {
        "nonzero": x.nonzero(),
        "bincount": bins.bincount(),
        "long bincount": bins.bincount(minlength=7),
        "item": torch.ones(1) * x[0, 0].item(),
    }
