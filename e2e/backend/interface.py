"""What a backend is given, and what it gives back (docs/backends.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from torch import Tensor, nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.state import Slot
from e2e.results.records import Stage


@dataclass(frozen=True, eq=False)
class Program:
    """A new instance of the case's module, with the entries that its scenario needs."""

    module: nn.Module
    entries: Sequence[Entry]
    _slots: Mapping[str, Slot]
    _written: frozenset[str]
    _workarounds: Workarounds
    _log: StageLog
    _folder: Path
    _cache: Stages

    @classmethod
    def _of(cls, plan: Plan, folder: Path, log: StageLog, cache: Stages) -> "Program":
        cache.program = plan.digest
        parts = plan.module, plan.entries, plan.slots, plan.written, plan.workarounds
        return cls(*parts, log, folder, cache)

    def state(self) -> dict[str, Tensor]:
        """The module's state by name, as it is now; this can be traced."""
        return {name: slot.get() for name, slot in self._slots.items()}

    def enter(self, stage: str) -> None:
        """Say that `export`, `import`, `lower` or `compile` starts, before it can crash."""
        self._log.enter(Stage(stage))

    def artifact(self, name: str) -> Path:
        """Where to write a file, such as a stage's IR, that is kept if the case fails."""
        return self._folder / name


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


def declined_workarounds(backend: Backend) -> list[str]:
    """A backend that does not name the `workarounds` that it wants gets them all."""
    wanted = getattr(backend, "workarounds", Workaround)
    return [str(kind) for kind in Workaround if kind not in set(wanted)]
