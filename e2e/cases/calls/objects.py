"""Tensors inside the objects that a call takes and gives."""

from dataclasses import dataclass

import torch
from torch import Tensor

from e2e import function_case


@dataclass
class Batch:
    values: Tensor
    weights: Tensor


class History:
    def __init__(self, first: Tensor) -> None:
        self.keys = [first]


@function_case(*[lambda tu: Batch(tu.rand(3), tu.rand(3))] * 2)
def Dataclass_inAndOut(batch: Batch) -> Batch:
    """The fields are inputs: the second call must not see the first one's."""
    return Batch(batch.values * batch.weights, batch.weights + 1)


@function_case(lambda tu: Batch(tu.rand(2, 4), tu.rand(2, 4)))
def Dataclass_writtenField(batch: Batch) -> Tensor:
    """A field is written like any other argument."""
    batch.values.add_(batch.weights)
    return batch.weights * 2


@function_case(lambda tu: Batch(tu.rand(3, 4), tu.rand(3)))
def Dataclass_cloneThenAssign(batch: Batch) -> Tensor:
    """A field that is only cloned must stay as it was."""
    y = batch.values.clone()
    y[1:2] = 7
    return y


@function_case(lambda tu: (tu.rand(1, 4), History(tu.rand(2, 4))))
def CacheObject_grown(x: Tensor, history: History) -> Tensor:
    """The call puts a longer tensor in the place of the one that it was given."""
    history.keys[0] = torch.cat([history.keys[0], x])
    return history.keys[0].sum(0)
