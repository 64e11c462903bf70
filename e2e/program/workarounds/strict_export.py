"""A workaround for `int(x)` and `float(x)` of a tensor, which only strict export keeps symbolic."""

import torch
from torch import nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.program.entry import for_export
from e2e.program.tensor_call import TensorCall
from e2e.reference.instance import Instance

_CONVERSIONS = frozenset({"__int__", "__float__", "ScalarImplicit"})


def strictly_exported(
    instance: Instance, step: TensorCall, workarounds: Workarounds
) -> nn.Module | None:
    """A module to call in place of the instance's, if the call needs one and Dynamo can make it."""
    call, arguments = step.call, step.call.arguments
    stateful = call.before or call.stored or call.scene or call.mode.context
    simple = not (stateful or call.method or call.masks or arguments.aliased)
    if not (simple and call.functions & _CONVERSIONS and workarounds.use(Workaround.STRICT_EXPORT)):
        return None
    tensors, shapes = step.tensors(), torch.export.ShapesCollection()
    for tensor, dims in zip(tensors, step.dynamic(), strict=True):
        shapes[tensor] = for_export(dims)
    call.mode.set_training(instance.modules)
    try:
        with arguments.bound(tensors) as (args, kwargs):
            exported = torch.export.export(
                instance.module, tuple(args), kwargs, dynamic_shapes=shapes, strict=True
            )
    except Exception:
        return None  # The backend's own export will refuse it, and report that.
    return exported.module(check_guards=False)
