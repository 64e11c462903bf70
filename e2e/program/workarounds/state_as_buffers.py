"""For state that export cannot see: plain attributes and Python numbers that calls change."""

import contextlib
import re
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.reference.calls import Trace
from e2e.reference.instance import Instance
from e2e.reference.state import Slot, swapped
from e2e.reference.values import number_dtype

STAND_IN = re.compile(r"\w*_held_\d+")
"""The name of a buffer of ours, as export spells it."""


class StateAsBuffers:
    """Moves such state into buffers of the module."""

    def __init__(self, instance: Instance, trace: Trace, workarounds: Workarounds) -> None:
        module = instance.module
        self.slots: dict[str, Slot] = {}
        """Where compiled code keeps each piece of state. What it cannot keep is left out."""
        self._stand_ins: dict[Slot, Slot] = {}
        for name, slot in instance.slots.items():
            value = slot.get()
            if slot.registered or name not in trace.written:
                if isinstance(value, Tensor):
                    self.slots[name] = slot
            elif not isinstance(value, Tensor):
                if workarounds.use(Workaround.NUMBER_AS_BUFFER):
                    # It may start as 0 and go on as a float or a tensor.
                    last = trace.calls[-1].after.state.get(name, value)
                    dtype = last.dtype if isinstance(last, Tensor) else number_dtype(last)
                    self.slots[name] = self._hold(module, slot, torch.tensor(value, dtype=dtype))
            elif workarounds.use(Workaround.ATTRIBUTE_AS_BUFFER):
                if slot.path:
                    self.slots[name] = self._hold(module, slot, value)
                else:
                    delattr(slot.owner, slot.attribute)
                    slot.owner.register_buffer(slot.attribute, value, persistent=False)
                    self.slots[name] = slot

    @contextlib.contextmanager
    def standing_in(self) -> Iterator[None]:
        """Around a call: lend each buffer to the place that it stands for, then take it back."""
        buffers = [buffer.get() for buffer in self._stand_ins.values()]
        # A number is a value: results that name it must not share the buffer's memory.
        lent = [
            buffer if isinstance(place.get(), Tensor) else buffer.clone()
            for place, buffer in zip(self._stand_ins, buffers, strict=True)
        ]
        with swapped(self._stand_ins, lent):
            yield
            values = [place.get() for place in self._stand_ins]
        changes = [
            (buffer, value.clone() if isinstance(value, Tensor) else value)
            for buffer, value in zip(buffers, values, strict=True)
            if value is not buffer
        ]
        for buffer, value in changes:
            if isinstance(value, Tensor):
                buffer.copy_(value)
            else:
                buffer.fill_(value)

    def _hold(self, module: nn.Module, place: Slot, value: Tensor) -> Slot:
        if place not in self._stand_ins:
            name = f"_held_{len(self._stand_ins)}"
            module.register_buffer(name, value, persistent=False)
            self._stand_ins[place] = Slot(module, name)
        return self._stand_ins[place]
