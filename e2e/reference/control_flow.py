"""Running `torch.cond`, `torch.while_loop` and `torch.compile` as the Python that they stand for.

Left to themselves they call Dynamo, behind which no operation can be seen.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from e2e.torch_internals.operators import control_flow_kind


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    stance = getattr(torch.compiler, "set_stance", contextlib.nullcontext)
    with stance("force_eager"):
        yield


class ControlFlow(TorchFunctionMode):
    """Enter it last, so that the other modes see the operations of each branch."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kind = control_flow_kind(func)
        if kind is None:
            return func(*args, **kwargs or {})
        with self:
            if kind == "cond":
                predicate, if_true, if_false, operands = args
                return (if_true if _holds(predicate) else if_false)(*operands)
            condition, body, carried, further = args
            while _holds(condition(*carried, *further)):
                carried = body(*carried, *further)
            return tuple(carried)


def _holds(predicate: Any) -> bool:
    """Not by `bool`, which would look like a branch in the program's own Python."""
    return torch.is_nonzero(predicate) if isinstance(predicate, torch.Tensor) else bool(predicate)
