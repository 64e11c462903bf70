"""Reductions whose result is used again, along the same axis or another."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._sizes import inputs, sized

aten = torch.ops.aten
matrix = inputs(lambda m, n: [(m, n)])


@function_case(
    matrix, params={"basic": {"size": (2, 2)}, **sized((1, 7), (16, 16), (17, 33), (130, 7))}
)
def OuterSum(x: Tensor) -> Tensor:
    """One vector of sums is both the rows and the columns of the result."""
    sums = x.sum(1)
    return sums[:, None] + sums


@function_case(matrix, params=sized((7, 16), (33, 17)))
def PairwiseDistances(x: Tensor) -> Tensor:
    """The usual way to write them uses each squared norm along two axes."""
    squares = (x * x).sum(1)
    return squares[:, None] + squares[None] - x @ x.T


@function_case(matrix, params=sized((7, 7), (17, 17)))
def NormalisedAdjacency(a: Tensor) -> Tensor:
    """A graph convolution scales rows and columns by the same degrees."""
    scale = (a.abs().sum(1) + 1).rsqrt()
    return scale[:, None] * a * scale


@function_case(matrix, params=sized((7, 33)))
def OuterMaximum(x: Tensor) -> Tensor:
    """As `OuterSum`, with another reduction, and down the columns."""
    largest = x.amax(0)
    return largest[:, None] - largest


@function_case(matrix, params=sized((16, 17), (33, 130)))
def DoubleCentring(x: Tensor) -> Tensor:
    """Three reductions of one matrix, along different axes, meet in one result."""
    return x - x.mean(0) - x.mean(1, keepdim=True) + x.mean()


@function_case(matrix, params=sized((1, 130), (17, 7), (33, 17)))
def SoftmaxBothWays(x: Tensor) -> Tensor:
    """The lanes beyond a remainder count neither in the maximum nor in the sum."""
    return (x - 3).softmax(1) + x.softmax(0)


@function_case(inputs(lambda m, k, n: [(m, k), (n, k)]), params=sized((7, 33, 17), (1, 130, 16)))
def LayerNormThenMatmul(x: Tensor, w: Tensor) -> Tensor:
    """The normalised rows are written straight into the product's layout."""
    return F.linear(F.layer_norm(x, x.shape[-1:]), w)


@function_case(matrix, params=sized((7, 130), (17, 33)))
def ArgmaxWithValue(x: Tensor) -> tuple[Tensor, ...]:
    """A reduction with two results, over values that are all negative."""
    return tuple((x - 2).max(1))


@function_case(
    inputs(lambda h, t, d: [(1, h, t, t), (1, h, t, t), (h, t, d)]),
    params={"basic": {"size": (2, 3, 4)}, **sized((2, 16, 16), (7, 17, 33))},
)
def SoftmaxBackwardThenMatmul(grad: Tensor, y: Tensor, v: Tensor) -> Tensor:
    """A step of attention's gradient: a reduction, a reshape, and then a packed operand."""
    scores: Tensor = aten._softmax_backward_data(grad, y, -1, torch.float32)
    return scores.flatten(0, 1).bmm(v)


@function_case(inputs(lambda h, t, d: [(1, h, t, d)] * 3), params=sized((2, 7, 16), (1, 33, 17)))
def AttentionByHand(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A softmax between two products."""
    return (q @ k.mT / 4).softmax(-1) @ v
