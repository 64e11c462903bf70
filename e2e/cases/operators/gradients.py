"""Losses and backward operators on their own, outside a training step."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import values

aten = torch.ops.aten


@function_case(lambda tu: (tu.rand(2, 4, 3, 3), tu.rand(2, 4, 8, 8), tu.rand(4, 2, 3, 3)))
def ConvolutionBackwardGrouped_basic(grad: Tensor, x: Tensor, weight: Tensor) -> Any:
    """Two groups and a stride of two, which leaves a row and a column of x unused."""
    return aten.convolution_backward(
        grad, x, weight, [4], [2, 2], [0, 0], [1, 1], False, [0, 0], 2, [True, True, True]
    )


@function_case(lambda tu: (tu.rand(4, 3), values(1, 4, 1, 0)))
def EmbeddingDenseBackward_basic(grad: Tensor, indices: Tensor) -> Any:
    """The gradients of a repeated index add up."""
    return aten.embedding_dense_backward(grad, indices, 5, -1, False)


@function_case(lambda tu: (tu.rand(4, 3).log_softmax(1), values(2, 0, 1, 2)))
def NllLossForward_basic(x: Tensor, target: Tensor) -> Tensor:
    """Export keeps the loss as one operator, which a training step's trace does not."""
    return F.nll_loss(x, target)
