"""A method's backward pass, written out as the ATen operators that autograd runs."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from e2e.fuzz.draft import Draft, Unfit
from e2e.fuzz.features import operator_of
from e2e.sketch.records import Method
from e2e.sketch.worker.evaluation import Scope, new_state
from e2e.sketch.worker.recording import Recording
from e2e.sketch.worker.tensors import Unprintable
from e2e.torch_internals.operators import OperatorMode


def differentiated(draft: Draft, method: Method) -> Method:
    """It returns the gradients of its float arguments, and takes those of the results."""
    floats = [name for name in method.results if draft[name].is_floating_point()]
    incoming = {name: draft.argument(draft[name].shape, draft.dtype_of(name)) for name in floats}
    scope = Scope(new_state({}), {name: make({}) for name, make in draft.makers.items()})
    arguments: Mapping[str, torch.Tensor] = {name: scope[name] for name in draft.makers}
    wanted = [
        t for name, t in arguments.items() if name in method.reads() and t.is_floating_point()
    ]
    for tensor in wanted:
        tensor.requires_grad_()
    recording = Recording(arguments, {}, lambda: None)
    try:
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), OperatorMode(recording.handle):
            for step in method.steps:
                scope.run(step.code)
            reached = [name for name in floats if scope[name].requires_grad]
            outputs, given = [scope[n] for n in reached], [scope[incoming[n]] for n in reached]
            found = torch.autograd.grad(outputs, wanted, given, allow_unused=True)
        backward = recording.finish([each for each in found if each is not None], {})
    except Unprintable:
        raise Unfit from None
    if recording.constants or not backward.results:
        raise Unfit
    return _without_detaching(backward)


def _without_detaching(method: Method) -> Method:
    """Autograd detaches each tensor that it saves, which is nothing to a compiler."""
    steps, names = [], dict[str, str]()
    for step in method.steps:
        if (operator := operator_of(step.code)) == "detach":
            names[step.binds[0]] = names.get(step.reads[0], step.reads[0])
        else:
            steps.append(replace(step, operator=operator))
    return replace(method, steps=steps).renamed(names)
