"""NaN and the infinities, where a lowering compares or multiplies as if they were numbers."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import values

NAN, INF = math.nan, math.inf


@function_case(lambda tu: values(NAN, 3.0))
def ClampNan_basic(x: Tensor) -> Tensor:
    """A clamp must not hide that a model has diverged."""
    return x.clamp(-1, 1)


@function_case(lambda tu: (values(NAN, 3.0), values(1.0, 1.0)))
def MaximumNan_basic(x: Tensor, y: Tensor) -> Tensor:
    """NaN wins, whichever operand it is."""
    return torch.maximum(x, y)


@function_case(lambda tu: values(NAN, 3.0))
def ThresholdNan_basic(x: Tensor) -> Tensor:
    """NaN is not at or below the threshold, so it stays."""
    return F.threshold(x, 0.5, -7.0)


@function_case(lambda tu: (values(NAN, 1.0, INF), values(1.0, INF, INF)))
def IsCloseNonFinite_basic(x: Tensor, y: Tensor) -> Tensor:
    """NaN is close to nothing, and infinity only to itself."""
    return x.isclose(y)


@function_case(lambda tu: values(1.0, NAN, 2.0))
def ArgmaxNan_basic(x: Tensor) -> Tensor:
    """NaN is the largest value."""
    return x.argmax(0)


@function_case(lambda tu: values(NAN, 2.0, 1.0))
def SortNan_basic(x: Tensor) -> Tensor:
    """NaN comes last."""
    return x.sort().values


@function_case(lambda tu: values(NAN, 1.0, 2.0, 3.0).view(1, 1, 2, 2))
def MaxPoolNan_indices(x: Tensor) -> Any:
    """The backward pass writes at this index."""
    return F.max_pool2d(x, 2, return_indices=True)


@function_case(lambda tu: values(NAN, 1.0, 2.0, 3.0).view(1, 1, 1, 2, 2))
def MaxPoolNan_adaptive(x: Tensor) -> Tensor:
    """As in any other maximum, NaN wins."""
    return F.adaptive_max_pool3d(x, 1)


@function_case(lambda tu: (values(3.0), values(INF)))
def FmodByInfinity_basic(x: Tensor, y: Tensor) -> Tensor:
    """The remainder is x. By way of the quotient, it is x - 0 * infinity."""
    return x.fmod(y)


@function_case(lambda tu: (values(1.0, -1.0), values(0.1, INF)))
def FloorDivideFloats_basic(x: Tensor, y: Tensor) -> Tensor:
    """Both quotients are just under a whole number, though dividing rounds them up to it."""
    return x // y


@function_case(lambda tu: (values(-3.0, 3.0), values(-INF, -INF)))
def Atan2Infinite_basic(y: Tensor, x: Tensor) -> Tensor:
    """The angle has the sign of y."""
    return y.atan2(x)


@function_case(lambda tu: values(1.0, NAN, 2.0, 3.0).view(2, 2))
def AmaxNan_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """NaN wins wherever it stands."""
    return x.amax(0), x.amax(1)


@function_case(lambda tu: values(NAN, -2.0))
def SignOfNan_basic(x: Tensor) -> Tensor:
    """It is 0."""
    return x.sign()


@function_case(lambda tu: values(NAN, 2.0))
def CompareNan_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """NaN is not at or above a number, though it is not below it; and it differs from itself."""
    return x >= 1, x.isnan()


@function_case(lambda tu: values(1.0, NAN, 2.0))
def TopkNan_basic(x: Tensor) -> Tensor:
    """NaN is the largest value."""
    return x.topk(1).values
