"""Results other than one tensor."""

from typing import Any

from torch import Tensor

from e2e import function_case


@function_case(lambda tu: tu.rand(2, 3), tier="smoke")
def NestedResults_basic(x: Tensor) -> Any:
    """Results of one type and shape must keep their order."""
    return {"scaled": (x * 2, x * 3), "rest": [x.argmax(1), {"large": x > 0.5}]}


@function_case(lambda tu: tu.rand(3), params={"basic": {}})
@function_case(
    lambda tu: tu.rand(3), params={"unhelped": {}}, without=["none-dropped"], tags=["twin"]
)
def NoneResult(x: Tensor) -> Any:
    """None has no type in compiled code."""
    return x + 1, None


@function_case(lambda tu: tu.rand(3), params={"basic": {}})
@function_case(
    lambda tu: tu.rand(3), params={"unhelped": {}}, without=["number-as-tensor"], tags=["twin"]
)
def ConstantResult(x: Tensor) -> Any:
    """The size is a Python int by the time that it is exported."""
    return x + 1, x.shape[0]


@function_case(lambda tu: tu.rand(3, 2), lambda tu: tu.rand(5, 4), dynamic=[0, 1])
def SizeResult_basic(x: Tensor) -> int:
    """A dynamic size is computed by the compiled code."""
    return x.shape[0] * x.shape[1]
