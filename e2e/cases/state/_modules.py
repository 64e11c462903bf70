"""What the cases of this area share."""

from typing import Any

from torch import Tensor, nn

from e2e import TestUtils

KINDS = {kind: {"kind": kind} for kind in ("buffer", "attribute", "parameter")}


def kept_as(kind: str, value: Tensor) -> Tensor:
    """What to assign to a module's attribute to make it that kind of state."""
    if kind == "parameter":
        return nn.Parameter(value, requires_grad=False)
    return value if kind == "attribute" else nn.Buffer(value, persistent=kind == "buffer")


def three_calls(module: Any, tu: TestUtils, *sizes: int) -> None:
    """The second call shows that state lasts, and the third that it goes on doing so."""
    for _ in range(3):
        module(tu.rand(*sizes, low=-1))
