"""What the eager run leaves on record, for a backend to reproduce."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from e2e.reference.arguments import Arguments
from e2e.reference.contents import VALUES, Contents
from e2e.reference.mode import Mode
from e2e.reference.values import Observation, Place, replica


@dataclass(frozen=True)
class Carried:
    """A tensor of state that the harness hands to a call, since no backend can keep it.

    Such state comes and goes, as a growing list does, or lives outside the module.
    """

    names: Sequence[str]
    value: Tensor
    follows: str | None
    """Where the call before left it; None if it is the factory's or the scenario's."""
    stays: Sequence[str]
    """Where it is after the call."""


@dataclass(frozen=True)
class Call:
    method: str
    mode: Mode
    arguments: Arguments
    masks: Sequence[Tensor]
    result: Contents | None
    """Kept only for a case that has a `check`."""
    before: Mapping[str, Any]
    """The state before the call."""
    after: Observation
    functions: frozenset[str]
    """The names of PyTorch's functions that the scenario's calls have used so far."""
    generator: Tensor
    """The state of PyTorch's random numbers before the call."""
    random: Mapping[Place, Tensor] = field(default_factory=dict)
    """The elements that follow from random numbers which compiled code will not be given."""
    stored: Sequence[Place] = ()
    """Where it put new values, in its arguments or as carried state. Entries return these too."""
    written: frozenset[Place] = frozenset()
    """The arguments and the state that it changed."""
    carried: Sequence[Carried] = ()
    scene: int = 0
    """Equal for calls that find the same hooks, settings and layout of state."""
    plain_result: bool = False
    """Whether PyTorch's own flattening finds the same leaves in the result."""
    steady: Sequence[str] = ()
    """The results that nothing wrote to for the rest of the scenario."""
    decodes: bool = False
    """Whether transformers' `generate` made it."""

    @property
    def returns(self) -> bool:
        """Whether its result holds anything that is computed."""
        return any(isinstance(leaf, VALUES) for leaf in self.after.output.values())

    def carried_in(self, left: Mapping[str, Any]) -> list[Tensor]:
        """New copies of what is carried in, given the state that the call before has `left`."""
        tensors = []
        for carried in self.carried:
            own, eager = left.get(carried.follows or ""), carried.value
            fits = isinstance(own, Tensor) and (own.shape, own.dtype) == (eager.shape, eager.dtype)
            tensors.append(
                replica(eager).copy_(own) if own is not None and fits else replica(eager)
            )
        return tensors

    def carried_out(self, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
        """The state that what was carried in stands for, after the call."""
        pairs = zip(self.carried, tensors, strict=True)
        return {name: tensor for carried, tensor in pairs for name in carried.stays}

    def source_name(self, name: str) -> str:
        """A tensor that was passed must stay right, also once another has taken its place."""
        return f"{name} as passed" if ("input", name) in self.stored else name


@dataclass(frozen=True)
class Trace:
    calls: Sequence[Call]
    kept: Sequence[str]
    """The module's state that a backend keeps from call to call."""
    written: frozenset[str]
    """That part of it, and of the optimizer's, which some call wrote or rebound."""
    weights: frozenset[str]
    """The tensors that no call writes, if there is so much of them that copies matter."""
    digest: str
    """Of the weights, the arguments and all operations, for the cache."""
    operators: frozenset[str]
    allocates: bool
    """Whether a call asked for uninitialised memory."""
    halves: frozenset[torch.dtype]
    """Which of f16 and bf16 the calls compute in."""
    needs_dry_run: bool
    """Whether the module makes parameters as it runs."""
    needs_rehearsal: bool
    """Whether repeating the calls on a new instance takes objects that the scenario makes."""
    draws_on_host: bool
    """Whether a call drew Python's or NumPy's random numbers, which tracing makes constants."""
    runs_backward: bool = False
    """Whether a call does so outside a `training_case`."""
    used: Mapping[str, str] = field(default_factory=dict)
    """The case's own packages and checkpoints."""
    graphs: dict[Any, Any] = field(default_factory=dict)
    """Its training steps as they have been traced, which then serve every backend."""
