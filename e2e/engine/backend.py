"""What a backend is given, and what it gives back (docs/backends.md)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from e2e.engine.cache.stages import Stages
from e2e.engine.progress import Progress
from e2e.engine.state import Slot
from e2e.results.records import Stage


@dataclass(frozen=True, eq=False)
class Entry:
    """One function to compile: a method, for one kind of call, from tensors to tensors."""

    name: str
    function: Callable[..., tuple[Tensor, ...]]
    """Calls the program's module, and so reads and writes its state."""
    examples: tuple[Tensor, ...]
    _dynamic: Sequence[Sequence[int]]
    _state: Mapping[str, Any]
    """The state before the entry's first call, for its shapes."""

    @property
    def dynamic_shapes(self) -> tuple[dict[int, Any] | None, ...]:
        """For each example, what `torch.export` takes as its dynamic shape."""
        return tuple(
            dict.fromkeys(dims, torch.export.Dim.AUTO) if dims else None for dims in self._dynamic
        )


@dataclass(frozen=True, eq=False)
class Program:
    """A new instance of the case's module, with the entries that its scenario needs."""

    module: nn.Module
    entries: Sequence[Entry]
    _slots: Mapping[str, Slot]
    _written: frozenset[str]
    _progress: Progress
    _cache: Stages

    def state(self) -> dict[str, Tensor]:
        """The module's state by name, as it is now; this can be traced."""
        return {name: slot.get() for name, slot in self._slots.items()}

    def enter(self, stage: str) -> None:
        """Say that `export`, `import`, `lower` or `compile` starts, before it can crash."""
        self._progress.enter(Stage(stage))

    def artifact(self, name: str) -> Path:
        """Where to write a file, such as a stage's IR, that is kept if the case fails."""
        return self._progress.folder / name


class Executable(Protocol):
    """A compiled program. It keeps its state from call to call."""

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        """Run an entry; return its results, and all of its arguments as it left them."""

    def state(self) -> Mapping[str, Tensor]:
        """What the compiled code now holds under each name of `Program.state()`."""


class Backend(Protocol):
    """Made by an entry point of the group `e2e.backends`, from a list of extra compiler flags."""

    def toolchain(self) -> Mapping[str, str]:
        """The version of each tool that it uses."""

    def compile(self, program: Program) -> Executable:
        """Compile every entry. An exception is the compiler's refusal."""
