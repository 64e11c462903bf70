"""The first job of every bundle. A machine that cannot run it can judge no compiler."""

from torch import Tensor

from e2e import function_case


@function_case(lambda tu: tu.rand(4))
def BundleProbe(x: Tensor) -> Tensor:
    return x + x
