"""A backend as a front joined to a runtime (docs/backends.md).

Tables of backends import this module, and are read by processes that must not import torch.
"""

import abc
import copy
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from e2e.backend.components import Component
from e2e.backend.recording import Bundler, Diagnosis, Recording
from e2e.backend.versions import loaded_versions, program_version
from e2e.errors import HarnessError

if TYPE_CHECKING:
    from e2e.backend.interface import Executable, Program

Call = Callable[[str, list[Any]], tuple[Sequence[Any], Sequence[Any]]]
"""From a function's name and NumPy arrays to its results, and its arguments as it left them."""


@dataclass(frozen=True)
class IR:
    """What a front hands to a runtime."""

    content: bytes
    functions: Mapping[str, int]
    """The name of each function, and how many results it has."""
    keep_f64: bool = True
    """False if the program has no need of f64, or is to meet the compiler's default for it."""
    module: Any = field(default=None, compare=False)
    """The same IR as the front's own object, which saves parsing. None if it is from the cache."""
    weights: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """NumPy arrays that the IR only names. They are never cached."""
    operators: Collection[str] = ()
    """What the front has lowered, each with a dtype, as in `aten.add.Tensor f32`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return IR, (self.content, self.functions, self.keep_f64, None, {}, self.operators)


class _Part:
    packages: Mapping[str, str] = {}
    """For each distribution that it loads, one of its modules."""
    settings: Collection[str] = ()
    """Those of its attributes that a variant may set, under the keys of the same names."""
    programs: Mapping[str, Path] = {}
    """The executables that it runs, by name."""

    @property
    def components(self) -> Sequence[Component]:
        """In the order that a program meets them."""
        stage = "compile" if isinstance(self, Runtime) else ""
        return [Component(type(self).__name__, stage=stage)]

    def warm_up(self) -> None:
        """Called once before workers are forked, for lazy imports. It must start no threads."""

    def setup(self) -> Mapping[str, str]:
        """How it is set up and what it runs on, for the results file."""
        return {name: str(getattr(self, name)) for name in self.settings}

    def _with(self, settings: Mapping[str, str]) -> Self:
        if not (own := {name: settings[name] for name in self.settings if name in settings}):
            return self
        changed = copy.copy(self)
        vars(changed).update(own)
        return changed


class Front(_Part, abc.ABC):
    """From PyTorch to IR."""

    dialect: str
    """The kind of IR that it gives."""
    workarounds: Collection[str] | None = None
    """The names of those that it wants; None for all."""
    reads_onnx = False
    """If so, it also gets the cases that are ONNX models, as `Program.onnx`."""

    def configured(self, runtime: "Runtime") -> "Front":
        """The front for that runtime and a variant's settings. An exception refuses them."""
        return self

    @abc.abstractmethod
    def compile(self, program: "Program", build: Callable[[IR], Call]) -> "Executable":
        """Make IR of the program, and have `build` compile and load it."""

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: "Runtime"
    ) -> list[list[str]]:
        """Command lines for a report, which take its artifacts through the tools again."""
        return []

    def script(self, workarounds: Collection[str], runtime: "Runtime") -> Mapping[str, str]:
        """For each stage, its lines of `repro.py`. Empty if there are none."""
        return {}

    def export_lines(self, workarounds: Collection[str]) -> str:
        """Python with which a user exports a `model` on `args` as this does. Empty if unknown."""
        return ""

    def diagnose(self, recording: Recording, runtime: "Runtime") -> Diagnosis | None:
        """Which of its steps is at fault. None if it has nothing to say."""
        return None


class Runtime(_Part, abc.ABC):
    """From IR to calls."""

    dialects: Collection[str]
    """The kinds of IR that it reads."""
    generates_code_on_load = False
    """If so, a failure to load belongs to the stage `compile`, and not to `run`."""
    loads_weights = False
    """If so, a front may leave large weights out of the IR, and `load` gets them as `weights=`."""

    def configured(self, dialect: str, flags: Sequence[str]) -> "Runtime":
        """The runtime for that dialect and a variant's flags. An exception refuses them."""
        if flags:
            raise ValueError(f"{type(self).__name__} takes no flags")
        return self

    def opened(self) -> "Runtime":
        """The runtime with its device. An exception refuses a machine that cannot run its code."""
        return self

    @abc.abstractmethod
    def compile(self, ir: IR) -> Any:
        """An exception is the compiler's refusal. The result is cached if it can be pickled."""

    @abc.abstractmethod
    def load(self, compiled: Any) -> Call: ...

    def commands(self, file: str, keep_f64: bool) -> list[list[str]]:
        """Command lines for a report, which compile a file of IR as `compile` does."""
        return []

    def script(self, keep_f64: bool) -> Mapping[str, str]:
        """For `compile` and `run`, its lines of `repro.py`. Empty if there are none."""
        return {}

    def replay(self, recording: Recording) -> list[list[str]]:
        """Command lines that compile the files, make the calls and check what is expected."""
        return [
            command
            for file, ir in recording.modules.items()
            for command in self.commands(file, ir.keep_f64)
        ]

    def diagnose(self, recording: Recording) -> Diagnosis | None:
        """Which of its steps is at fault. None if it has nothing to say."""
        return None

    def limits(self, message: str) -> list[str]:
        """Flags that raise a limit which a refusal names."""
        return []

    def bundler(self) -> Bundler | None:
        """None if its code can run only here."""
        return None


@dataclass(frozen=True)
class Pipeline:
    """A backend, and also its factory: calling it with a variant's flags gives one ready to use."""

    front: Front
    runtime: Runtime

    def __post_init__(self) -> None:
        for part, kind in ((self.front, Front), (self.runtime, Runtime)):
            if not isinstance(part, kind):
                raise TypeError(f"Pipeline(front, runtime) needs a {kind.__name__}, not {part!r}")
        if self.front.dialect not in self.runtime.dialects:
            reads = f"{type(self.runtime).__name__} reads {', '.join(self.runtime.dialects)}"
            raise ValueError(f"{type(self.front).__name__} gives {self.front.dialect}; {reads}")

    def __call__(self, flags: Sequence[str] = (), **settings: str) -> "Pipeline":
        ready = self._configured(flags, settings)
        return replace(ready, runtime=ready.runtime.opened())

    def _configured(self, flags: Sequence[str], settings: Mapping[str, str]) -> "Pipeline":
        """Ready to compile, perhaps for a device that is not here."""
        for name in settings.keys() - {*self.front.settings, *self.runtime.settings}:
            parts = f"{type(self.front).__name__} nor {type(self.runtime).__name__}"
            raise ValueError(f"neither {parts} has the setting `{name}`")
        runtime = self.runtime._with(settings).configured(self.front.dialect, flags)
        front = self.front._with(settings).configured(runtime)
        return replace(self, front=front, runtime=runtime)

    @property
    def packages(self) -> Mapping[str, str]:
        return {**self.front.packages, **self.runtime.packages}

    @property
    def programs(self) -> Mapping[str, Path]:
        return {**self.front.programs, **self.runtime.programs}

    @property
    def components(self) -> Sequence[Component]:
        return [*self.front.components, *self.runtime.components]

    @property
    def workarounds(self) -> Collection[str] | None:
        return self.front.workarounds

    @property
    def reads_onnx(self) -> bool:
        return self.front.reads_onnx

    def warm_up(self) -> None:
        self.front.warm_up()
        self.runtime.warm_up()

    def toolchain(self) -> Mapping[str, str]:
        """A part with a tool that is no Python package names it in a `toolchain` of its own."""
        versions = loaded_versions(self.packages)
        for part in (self.front, self.runtime):
            versions |= getattr(part, "toolchain", dict)()
        built = {n: program_version(path, versions.get(n)) for n, path in self.programs.items()}
        return versions | built

    def setup(self) -> Mapping[str, str]:
        return {**self.front.setup(), **self.runtime.setup()}

    def compile(self, program: "Program") -> "Executable":
        runtime = self.runtime

        def build(ir: IR) -> Call:
            program.enter("compile")
            key = hashlib.sha256(ir.content).hexdigest(), dict(ir.functions), ir.keep_f64
            compiled = program._for(runtime).cached("compile", lambda: runtime.compile(ir), key)
            program._log.lowered.update(ir.operators)
            if not runtime.generates_code_on_load:
                program.enter("run")
            return _checked(_load(runtime, compiled, ir), ir.functions, type(runtime).__name__)

        return self.front.compile(program._for(self.front), build)

    def commands(self, files: Sequence[str], workarounds: Collection[str]) -> list[list[str]]:
        return self.front.commands(files, workarounds, self.runtime)

    def script(self, workarounds: Collection[str]) -> Mapping[str, str]:
        """A subclass that inherits its lines does other work than they say."""
        parts = (self.front, self.runtime)
        own = all("script" in vars(type(part)) for part in parts)
        return self.front.script(workarounds, self.runtime) if own else {}


def _load(runtime: Runtime, compiled: Any, ir: IR) -> Call:
    return runtime.load(compiled, **{"weights": ir.weights} if ir.weights else {})


def _checked(call: Call, functions: Mapping[str, int], runtime: str) -> Call:
    """Values that have shifted by one place would be reported as the compiler's wrong answer."""

    def checked(name: str, arrays: list[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        returned = call(name, arrays)
        parts = returned if isinstance(returned, tuple | list) else ()
        if len(parts) != 2 or not all(isinstance(part, tuple | list) for part in parts):
            raise HarnessError(f"a call of {runtime} must return two lists: results and arguments")
        counts = {"results": functions[name], "arguments": len(arrays)}
        for (noun, count), given in zip(counts.items(), parts, strict=True):
            if len(given) != count:
                raise HarnessError(f"{runtime} gave {len(given)} {noun} of {name}, not {count}")
        return returned

    return checked
