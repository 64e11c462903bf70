"""The account of all memory that eager's operators touch: who made it, and what it depends on."""

import contextlib
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.torch_internals import eager
from e2e.torch_internals.operators import Operator, OperatorMode, tensors_in

ALLOCATIONS = frozenset(
    {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
)
HALVES = frozenset({torch.float16, torch.bfloat16})
_OVERWRITES = frozenset({"copy", "fill", "zero"})
_SIZE_ALONE = ALLOCATIONS | {
    f"{before}{name}{after}"
    for name in ("zeros", "ones", "full")
    for before, after in (("new_", ""), ("", "_like"))
}


@dataclass
class _Memory:
    call: int
    """The last call that made it, or was given it as an argument or as state."""
    depends: bool = False
    """On an argument, or on random numbers."""
    random: Tensor | None = None
    """Which of its elements follow from random numbers that compiled code will not be given."""
    version: int | None = None
    """For memory that a call found somewhere unknown, how often it had been written."""


class Provenance(OperatorMode):
    """Enter it around each call, after `begin`."""

    def __init__(self) -> None:
        super().__init__()
        self.operators: set[str] = set()
        self.allocates = False
        """Whether uninitialised memory was asked for. It is filled with zeros."""
        self.halves: set[torch.dtype] = set()
        """Which of f16 and bf16 an operator has given a result in."""
        self.drew = False
        """Whether this call drew random numbers."""
        self.count = 0
        """How many operators this call ran."""
        self._shares_draws = False
        self._call = 0
        self._memory: dict[Hashable, _Memory] = {}
        self._made: list[weakref.ref[Tensor]] = []
        self._strangers: dict[Hashable, str] = {}
        self._read_data = self._read_random = False

    def begin(self, arguments: Iterable[Tensor], variables: Iterable[Tensor]) -> None:
        """A call starts, with these tensors accounted for."""
        self._call, self.count = self._call + 1, 0
        self._made, self._strangers = [], {}
        self.drew = self._read_data = self._read_random = False
        kept = {key: self._memory.get(key) for key in map(eager.memory_of, variables)}
        self._memory |= {key: _Memory(self._call, True) for key in map(eager.memory_of, arguments)}
        for key, memory in kept.items():
            self._memory[key] = memory or self._memory.get(key) or _Memory(0)
            self._memory[key].call = self._call

    def depends(self, value: Any) -> bool:
        """Whether a tensor or a number of this call may be another with other arguments."""
        if not isinstance(value, Tensor):
            return self._read_data
        memory = self._memory.get(eager.memory_of(value))
        return bool(memory and memory.depends)

    def random_elements(self, value: Any) -> Tensor | None:
        """Which of its elements follow from random numbers; None if none does."""
        if not isinstance(value, Tensor):
            return torch.tensor(True) if self._read_random else None
        memory = self._memory.get(eager.memory_of(value))
        if memory is None or memory.random is None:
            return None
        mask = _region(memory.random, value)
        return mask.clone() if mask.any() else None

    def unaccounted(self, accounted: Iterable[Tensor]) -> dict[Hashable, str]:
        """Memory that this call may have used behind the harness's back, and what it did to it."""
        known = set(map(eager.memory_of, accounted))
        left = {
            eager.memory_of(tensor): "leaves a tensor in"
            for reference in self._made
            if (tensor := reference()) is not None
            and self.depends(tensor)
            and eager.held_by_python(tensor, ours=1)
        }
        return {k: v for k, v in left.items() if k not in known and k} | self._strangers

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        # How a cache is filled. With no index twice it has one answer, as a copy has.
        distinct = operator.name == "index_copy" and args[2].unique().numel() == args[2].numel()
        self.operators.add("copy" if distinct else operator.name)
        self.count += 1
        targets = operator.targets(args, kwargs)
        inputs = list(tensors_in([*args, *kwargs.values()]))
        if operator.name == "lift_fresh":  # From `torch.tensor` or NumPy, so not yet seen.
            self._memory[eager.memory_of(args[0])] = _Memory(self._call, self._read_data)
        for tensor in inputs:
            self._admit(tensor, any(tensor is target for target in targets))

        generator = kwargs.get("generator") or torch.default_generator
        before = generator.get_state() if operator.is_seeded else None
        result = operator.function(*args, **kwargs)
        drew = before is not None and not before.equal(generator.get_state())

        made = list(tensors_in(result))
        self._made += map(weakref.ref, made)
        if operator.is_view:
            return result
        self.halves |= {tensor.dtype for tensor in [*targets, *made]} & HALVES
        if operator.name in ALLOCATIONS and made[0].numel() and eager.memory_of(made[0]):
            self.allocates |= not self._shares_draws
            made[0].zero_()
        if operator.name in _SIZE_ALONE | _OVERWRITES:
            inputs = inputs[1:]
        self.drew |= drew and not self._shares_draws
        depends = drew or self._read_data or any(map(self.depends, inputs))
        random = (drew and not self._shares_draws) or self._read_random
        random = random or any(self.random_elements(tensor) is not None for tensor in inputs)
        if not made and not targets:  # A number leaves for Python, and may come back anywhere.
            self._read_data, self._read_random = depends, random
        for tensor in [*targets, *made]:
            self._note(tensor, depends, random, operator.name in _OVERWRITES)
        return result

    def saw_function(self, name: str, args: Sequence[Any]) -> None:
        """Some functions hand values to Python or NumPy without running an operator."""
        if name in ("tolist", "numpy", "__array__"):
            self._read_data |= self.depends(args[0])
            self._read_random |= self.random_elements(args[0]) is not None

    @contextlib.contextmanager
    def sharing_draws(self) -> Iterator[None]:
        """For random numbers that compiled code will be given too."""
        self._shares_draws = True
        try:
            yield
        finally:
            self._shares_draws = False

    def _admit(self, tensor: Tensor, written: bool) -> None:
        if (key := eager.memory_of(tensor)) is None:
            return
        version = eager.write_count(tensor)
        memory = self._memory.setdefault(key, _Memory(0, version=version))
        if memory.call == self._call:
            return
        if written:
            self._strangers[key] = "writes to"
        elif memory.depends:
            self._strangers.setdefault(key, "reads an earlier call's tensor from")
        elif memory.version not in (None, version):
            self._strangers.setdefault(key, "reads a tensor that the scenario changed, from")

    def _note(self, tensor: Tensor, depends: bool, random: bool, overwritten: bool) -> None:
        key = eager.memory_of(tensor)
        memory = self._memory.setdefault(key, _Memory(self._call))
        memory.depends |= depends
        if key is None:
            return
        if random and memory.random is None:
            memory.random = torch.zeros(memory_length(tensor), dtype=torch.bool)
        if memory.random is not None and (random or overwritten):
            _region(memory.random, tensor).fill_(random)


def memory_length(tensor: Tensor) -> int:
    """How many of its elements would fit in the memory that it views."""
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def _region(mask: Tensor, tensor: Tensor) -> Tensor:
    """The tensor's part of a mask over its memory."""
    if len(mask) != memory_length(tensor):  # It is read as another dtype, or has been resized.
        return mask.any().expand(tensor.shape).clone()
    return mask.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
