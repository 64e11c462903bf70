"""What a backend is given, and what it gives back (docs/backends.md)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from torch import Tensor, nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.errors import HarnessError
from e2e.onnx_models.module import OnnxModule
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.state import Slot
from e2e.results.records import Stage

Value = TypeVar("Value")
_CACHED_STAGES = ("export", "import", "lower", "compile")


@dataclass(frozen=True, eq=False)
class Program:
    """A new instance of the case's module, with the entries that its scenario needs."""

    module: nn.Module
    entries: Sequence[Entry]
    written: frozenset[str]
    """The names of the state that some call changes."""
    weights: frozenset[str]
    """The names of the tensors that no call changes, if they are too large to be constants."""
    calls: int
    """How many calls will be made. The state is read once after each."""
    _slots: Mapping[str, Slot]
    _workarounds: Workarounds
    _log: StageLog
    _folder: Path
    _cache: Stages
    _maker: object
    """The backend, or the part of one, that this is handed to."""

    @classmethod
    def _of(cls, plan: Plan, folder: Path, log: StageLog, cache: Stages) -> "Program":
        cache.program = plan.digest
        parts = plan.module, plan.entries, plan.written, plan.weights, len(plan.steps), plan.slots
        return cls(*parts, plan.workarounds, log, folder, cache, cache.backend)

    def _for(self, part: object) -> "Program":
        return replace(self, _maker=part)

    @property
    def onnx(self) -> bytes | None:
        """If the case is an ONNX model, that model. It serves all entries."""
        return self.module.model().content if isinstance(self.module, OnnxModule) else None

    def state(self) -> dict[str, Tensor]:
        """The module's state by name, as it is now; this can be traced."""
        return {name: slot.get() for name, slot in self._slots.items()}

    def enter(self, stage: str) -> None:
        """Say that `export`, `import`, `lower` or `compile` starts, before it can crash."""
        self._log.enter(Stage(stage))

    def artifact(self, name: str) -> Path:
        """Where to write a file, such as a stage's IR, that is kept if the case fails."""
        return self._folder / name

    def use_workaround(self, name: str) -> bool:
        """Ask just before applying a workaround, and go without it if this is False."""
        if name not in set(Workaround):
            raise HarnessError(_unknown(name))
        return self._workarounds.use(name)

    def cached(
        self, stage: str, make: Callable[[], Value], key: object = (), *, maker: object = None
    ) -> Value:
        """What `make()` gives, or gave in an earlier run that passed.

        The program counts, and so do the class, attributes and packages of the backend or part
        that asks. `key` is plain data for anything else that goes into the value. A `maker`
        counts in place of the one that asks, so that several of those can share its work.
        """
        if stage not in _CACHED_STAGES:
            raise HarnessError(f"cannot cache {stage!r}, only {', '.join(_CACHED_STAGES)}")
        return self._cache.made_by(maker or self._maker, stage, key, make)


class Executable(Protocol):
    """A compiled program. It keeps its state from call to call."""

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor | None]]:
        """Run an entry; return its results, and all of its arguments as it left them.

        None stands for an argument that cannot be seen after the call. It is then not judged.
        """

    def state(self) -> Mapping[str, Tensor | None]:
        """What the compiled code now holds under each name of `Program.state()`, or None."""


class Backend(Protocol):
    """Made by an entry point of the group `e2e.backends`, from a list of extra compiler flags."""

    def toolchain(self) -> Mapping[str, str]:
        """The version of each tool that it uses."""

    def compile(self, program: Program) -> Executable:
        """Compile every entry. An exception is the compiler's refusal."""


def declined_workarounds(backend: Backend) -> list[str]:
    """A backend that does not name the `workarounds` that it wants gets them all."""
    wanted = getattr(backend, "workarounds", None)
    if wanted is None:
        return []
    if isinstance(wanted, str):
        raise ValueError(f"`workarounds` must be a list of names, as in [{wanted!r}]")
    if unknown := sorted(set(wanted) - set(Workaround)):
        raise ValueError(_unknown(unknown[0]))
    return [str(kind) for kind in Workaround if kind not in wanted]


def _unknown(name: str) -> str:
    return f"there is no workaround {name!r}, only: {', '.join(Workaround)}"
