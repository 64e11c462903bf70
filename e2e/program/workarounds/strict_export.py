"""A workaround for `int(x)` and `float(x)` of a tensor, which only strict export keeps symbolic."""

import torch
from torch import nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.program.tensor_call import TensorCall

_CONVERSIONS = frozenset({"__int__", "__float__", "ScalarImplicit"})


def strictly_exported(module: nn.Module, flat: TensorCall, workarounds: Workarounds) -> nn.Module:
    """A module to call in place of `module`, if the call needs one and Dynamo can make it."""
    call, arguments = flat.call, flat.call.arguments
    simple = not (call.method or call.before or call.masks or arguments.aliased)
    if not (simple and call.functions & _CONVERSIONS and workarounds.use(Workaround.STRICT_EXPORT)):
        return module
    tensors, shapes = flat.tensors(), torch.export.ShapesCollection()
    for tensor, dims in zip(tensors, flat.dynamic(), strict=True):
        shapes[tensor] = dict.fromkeys(dims, torch.export.Dim.AUTO)
    call.mode.set_training(module)
    try:
        args, kwargs = arguments.bind(tensors)
        exported = torch.export.export(module, args, kwargs, dynamic_shapes=shapes, strict=True)
    except Exception:
        return module  # The backend's own export will refuse it, and report that.
    return exported.module(check_guards=False)
