"""Running `torch.cond`, `torch.while_loop` and `torch.compile` as the Python that they stand for.

Left to themselves they call Dynamo, behind which no operation can be seen.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from e2e.torch_internals.functions import FunctionMode
from e2e.torch_internals.operators import control_flow_kind


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    stance = getattr(torch.compiler, "set_stance", contextlib.nullcontext)
    with stance("force_eager"):
        yield


class ControlFlow(FunctionMode):
    """Enter it last, so that the other modes see the operations of each branch."""

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        kind = control_flow_kind(func)
        if kind is None:
            return func(*args, **kwargs)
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
