"""For training: forward, backward and the real `optimizer.step()` traced into one graph.

`torch.export` cannot follow `backward()`. The graph is run by a module whose buffers hold the
parameters and the optimizer's state, and backends compile that module like any other.
"""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim import Optimizer

from e2e.authoring.training import TrainingStep
from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.errors import InvalidCase
from e2e.program.tensor_call import TensorCall
from e2e.program.workarounds.optimizer_state import initial_state
from e2e.program.workarounds.scheduled import AsNumbers, Scheduled
from e2e.reference.calls import Trace
from e2e.reference.mode import Mode
from e2e.reference.state import Slot, gradient_name, optimizer_name, swapped
from e2e.torch_internals import tracing

Function = Callable[..., tuple[Tensor, ...]]


class TracedStep:
    def __init__(
        self, step: TrainingStep, slots: Mapping[str, Slot], trace: Trace, workarounds: Workarounds
    ) -> None:
        self._step = step
        self._model_slots = slots
        self._written, self._graphs = trace.written, trace.graphs
        self._workarounds = workarounds
        self._parameters = dict(step.model.named_parameters())

        values = {name: slot.get() for name, slot in slots.items()}
        self._trained = {name for name, value in values.items() if value.requires_grad}
        initial = list(map(initial_state, step.loop.optimizers))
        start = {parameter: own for state, _ in initial for parameter, own in state.items()}
        self.first_differs = any(differs for _, differs in initial)
        self._keys: dict[str, list[str]] = defaultdict(list)
        self._numbers = {k for own in start.values() for k, v in own.items() if type(v) is int}
        self._lists = {
            key
            for own in start.values()
            for key, value in own.items()
            if isinstance(value, list | tuple | dict)
        }
        final = trace.calls[-1].after.state
        for name, parameter in self._parameters.items():
            if gradient_name(name) in final:
                values[gradient_name(name)] = torch.zeros_like(parameter)
            for key, value in start.get(parameter, {}).items():
                if optimizer_name(name, key) in final and isinstance(value, Tensor):
                    values[optimizer_name(name, key)] = value
                    self._keys[name].append(key)

        self.module = nn.Module()
        self.slots: dict[str, Slot] = {}
        buffers: dict[int, Slot] = {}
        for name, value in values.items():
            if id(value) not in buffers:
                buffer = f"{name.replace('.', '_')}_{len(buffers)}"
                buffer = "".join(c if c.isalnum() else "_" for c in buffer)
                self.module.register_buffer(buffer, value.detach().clone())
                buffers[id(value)] = Slot(self.module, buffer)
            self.slots[name] = buffers[id(value)]

    def function(self, call: TensorCall, eager: Function, scheduled: Scheduled) -> Function:
        """What an entry runs, given the same call as a function of the eager step."""
        buffers = list(dict.fromkeys(self.slots.values()))
        outputs = {slot: name for name, slot in self.slots.items() if name in self._written}

        def pure(*tensors: Tensor) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
            copies = {slot: tensor.clone() for slot, tensor in zip(buffers, tensors, strict=False)}
            values = {name: copies[slot] for name, slot in self.slots.items()}
            given = dict(zip(call.names(), tensors[len(buffers) :], strict=True))
            settings = [given[name] for name in call.settings]
            with (
                self._loaded(values, scheduled.put_in(call.call.mode, settings)) as read,
                AsNumbers(scheduled, settings) if settings else contextlib.nullcontext(),
            ):
                results = eager(*tensors[len(buffers) :])
                state = read()
            return results, [state[name].detach() for name in outputs.values()]

        examples = [*(slot.get() for slot in buffers), *call.tensors()]
        key = call.number, call.static_shapes, *scheduled.values, *self._workarounds.declined
        with contextlib.suppress(*[KeyError] if self._numbers else []):
            if key not in self._graphs:
                dynamic = [*(() for _ in buffers), *call.dynamic()]
                self._graphs[key] = self._trace(pure, examples, dynamic)
            graph, on_math_kernel = self._graphs[key]
            if on_math_kernel:
                self._workarounds.use(Workaround.MATH_ATTENTION)
        if self._numbers:
            raise InvalidCase(
                f"the optimizer keeps `{min(self._numbers)}` as a Python number, "
                "and a traced step keeps only tensors"
            )
        if self._lists:
            raise InvalidCase(
                f"the optimizer keeps tensors inside `{min(self._lists)}`, "
                "and a traced step keeps only those that are values of its state"
            )

        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            results, state = graph(*(slot.get() for slot in buffers), *tensors)
            for slot, value in zip(outputs, state, strict=True):
                slot.get().copy_(value)
            return tuple(results)

        return run

    def _trace(
        self, pure: Callable[..., Any], examples: list[Tensor], dynamic: list[Collection[int]]
    ) -> tuple[torch.fx.GraphModule, bool]:
        """And whether its attention had to be traced on the math kernel."""
        with tracing.step_counts_as_tensors():
            graph = tracing.trace_with_autograd(pure, examples, dynamic)
            fused = any("scaled_dot_product" in str(node.target) for node in graph.graph.nodes)
            if fused and self._workarounds.use(Workaround.MATH_ATTENTION):
                with sdpa_kernel(SDPBackend.MATH):
                    return tracing.trace_with_autograd(pure, examples, dynamic), True
        return graph, False

    @contextlib.contextmanager
    def _loaded(
        self, values: Mapping[str, Tensor], mode: Mode
    ) -> Iterator[Callable[[], dict[str, Tensor]]]:
        """Make the eager step work on `values`; gives a function that reads them back."""
        for name in self._trained:
            values[name].requires_grad_()
        stand_ins = {p: values[f"model.{name}"] for name, p in self._parameters.items()}
        for stand_in, trained in zip(stand_ins.values(), mode.trained, strict=True):
            stand_in.requires_grad_(trained)
        loop, settings = copy.copy(self._step.loop), iter(mode.groups)
        loop.optimizers = [_standing_in(each, settings, stand_ins) for each in loop.optimizers]
        loop.scheduler, state_of = None, defaultdict[Tensor, dict[str, Any]](dict)
        for optimizer in loop.optimizers:
            optimizer.state = state_of
        for name, parameter in self._parameters.items():
            stand_ins[parameter].grad = values.get(gradient_name(name))
            if not (mode.first and self.first_differs):
                state_of[stand_ins[parameter]] = {
                    key: values[optimizer_name(name, key)] for key in self._keys[name]
                }
        loop.batches = loop.accumulate - 1 if mode.steps else 0

        def read() -> dict[str, Tensor]:
            state = {**values, **{name: slot.get() for name, slot in self._model_slots.items()}}
            for name, parameter in self._parameters.items():
                stand_in = stand_ins[parameter]
                if stand_in.grad is not None:
                    state[gradient_name(name)] = stand_in.grad
                state |= {optimizer_name(name, k): v for k, v in state_of[stand_in].items()}
            return state

        slots = [*self._model_slots.values(), Slot(self._step, "loop")]
        with swapped(slots, [*(values[name] for name in self._model_slots), loop]):
            yield read


def _standing_in(
    original: Optimizer, settings: Iterator[Mapping[str, Any]], stand_ins: Mapping[Any, Tensor]
) -> Optimizer:
    """The same optimizer on other parameters. It takes the settings of its groups."""
    optimizer = object.__new__(type(original))
    vars(optimizer).update(vars(original))
    vars(optimizer).pop("step", None)  # A scheduler's wrapper, bound to the original.
    optimizer.param_groups = [
        {**next(settings), "params": [stand_ins[p] for p in group["params"]]}
        for group in original.param_groups
    ]
    if isinstance(optimizer, torch.optim.LBFGS):
        vars(optimizer)["_params"] = optimizer.param_groups[0]["params"]
    return optimizer
