"""What a runtime is asked to do for one test, as data, and what a part finds out from that."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from e2e.backend.pipeline import IR


@dataclass(frozen=True)
class Recording:
    """The IR that a front made, and the calls that it would make of it (docs/backends.md)."""

    @dataclass(frozen=True)
    class Expected:
        """Eager's value. An element may be off by `atol + rtol * abs(value)`."""

        value: Any
        name: str
        atol: float = 0.0
        rtol: float = 0.0

    @dataclass(frozen=True)
    class Call:
        file: str
        function: str
        arguments: Sequence[Any]
        """NumPy arrays. A pair of numbers stands for an earlier call and one of its results."""
        expected: Mapping[int, "Recording.Expected"] = field(default_factory=dict)
        """By position among the results, which are followed by the arguments as it left them."""

    folder: Path
    """It has the artifacts, and takes further files."""
    modules: Mapping[str, "IR"] = field(default_factory=dict)
    """By the name of the file."""
    calls: Sequence[Call] = ()
    outcome: str = "pass"
    stage: str = ""
    suspects: Collection[str] = ()
    """The names of the components that may be at fault."""
    known: Sequence[Any] = ()
    """For a diagnosis: the arrays that eager has on its way, decomposed or not."""


@dataclass(frozen=True)
class Diagnosis:
    """The step of a compiler at which a failure begins."""

    step: str
    """In Markdown, such as "the pass `cse`". Empty if the evidence does not decide."""
    evidence: str
    ir: str = ""
    """That of the step."""
    test: str = ""
    """The name of a regression test that has been written to the folder, and was seen to fail."""
    test_remark: str = ""


class Bundler(Protocol):
    """How a runtime has its calls made on another machine, by one program."""

    @property
    def device_command(self) -> Sequence[str]:
        """It prints what `device` reads."""

    def device(self, printed: str) -> str:
        """The device's name, if it is not the CPU."""

    def write(self, recording: Recording, compiled: Mapping[str, Any]) -> list[list[str]]:
        """Fill the folder, and give the commands that make the calls in it."""

    def error(self, complaint: str) -> Exception:
        """What a call raises, given the standard error of the command that failed."""

    def read(self, folder: Path, printed: Sequence[str]) -> list[tuple[list[Any], list[Any]]]:
        """The results and the arguments of each call, given what the first commands printed."""
