"""Programs that meet one planted fault each, between operators that are right."""

import torch
from torch.nn import functional as F

from e2e import function_case


def elu(x):
    return F.elu(-x)


OPERATORS = {"log": torch.log, "exp": torch.exp, "cos": torch.cos, "elu": elu, "erf": torch.erf}


@function_case(lambda tu: tu.rand(3, 4), params={k: {"f": f} for k, f in OPERATORS.items()})
def Through(x, f):
    return (f((x * 2).abs() + 0.5) * x).sum(0)


@function_case(lambda tu: (tu.rand(3, 4), tu.rand(4, 5), tu.rand(5, 6), tu.rand(6, 7)))
def ThreeProducts(x, a, b, c):
    return (((x @ a + 1) @ b + 2) @ c) + 3


@function_case(lambda tu: torch.tensor([2**31 - 1, 1, 2, 3], dtype=torch.int32))
def Overflow(x):
    return x + 1 > x


@function_case(lambda tu: (tu.rand(64), torch.arange(4)))
def Gather(x, index):
    return x.index_select(0, index + 37)
