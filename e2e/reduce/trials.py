"""Where cases and sketches are tried: every request goes to an isolated worker."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from e2e.backend.components import Component
from e2e.backend.discovery import BackendRef
from e2e.config import Config
from e2e.errors import UserError
from e2e.files import write_text
from e2e.isolation.listing import CaseInfo
from e2e.isolation.memory import limit_gb
from e2e.isolation.supervisor import Supervisor
from e2e.reduce.printing import Printer
from e2e.reduce.repro import Driver
from e2e.reduce.sketch import Data, Facts, Sketch
from e2e.results.records import Result
from e2e.scratch import scratch_folder


@dataclass(frozen=True)
class Description:
    """What a backend says of itself."""

    toolchain: Mapping[str, str]
    components: Sequence[Component]


class Trials:
    """For one backend, and the others whose results are evidence. It must be closed."""

    def __init__(
        self,
        backend: BackendRef,
        others: Sequence[BackendRef],
        config: Config,
        files: Sequence[Path] = (),
    ) -> None:
        self.backend = backend
        self._refs = [backend, *others]
        self._memory_limit_gb = limit_gb(config.memory_limit_gb)
        self._files = files
        self._numbers = itertools.count(1)
        self.supervisor = self._start()
        self.described: dict[str, Description] = {}
        """A backend whose compiler is missing is one piece of evidence less, and is not here."""
        self._drivers: dict[BackendRef, Driver | str] = {}
        try:
            for ref in self._refs:
                ask = self._call if ref.required else self._ask
                if isinstance(found := ask("backends:describe", ref), Description):
                    self.described[ref.name] = found
                elif ref.required:
                    raise UserError(found)
            self.driver(backend)  # Now, so that an interrupted reduction need not wait for it.
        except BaseException:
            self.close()
            raise

    @property
    def toolchain(self) -> Mapping[str, str]:
        return self.described[self.backend.name].toolchain

    def driver(self, backend: BackendRef | None = None) -> Driver | str:
        """A backend's part of `repro.py`, or why it has none."""
        backend = backend or self.backend
        if backend not in self._drivers:
            self._drivers[backend] = self._call("backends:driver", backend)
        return self._drivers[backend]

    def commands(
        self, backend: BackendRef, files: Sequence[str], workarounds: Sequence[str]
    ) -> list[list[str]]:
        """A backend's command lines for these of its artifacts."""
        return list(self._call("backends:commands", backend, files, workarounds))

    def script(self, backend: BackendRef, workarounds: Sequence[str]) -> Mapping[str, str]:
        """A backend's lines of a short script, for each stage."""
        return dict(self._call("backends:script", backend, workarounds))

    def close(self) -> None:
        self.supervisor.close()

    def restart(self) -> None:
        """An interrupt may have come between a request and its answer."""
        self.supervisor.close()
        self.supervisor = self._start()

    def run(self, info: CaseInfo, backend: str | BackendRef = "", *, fresh: bool = False) -> Result:
        return self.supervisor.run(info, backend or self.backend, fresh=fresh)

    def attempt(
        self, sketch: Sketch, seconds: float, backend: str | BackendRef = "", *, fresh: bool = False
    ) -> Result:
        """Print the sketch as a case file, and run that like any other."""
        name = f"Attempt{next(self._numbers)}"
        with scratch_folder("attempt") as folder:
            # No module can have this name, so the file is never mistaken for an earlier one.
            file = folder / f"{name}-case.py"
            printer = Printer(sketch)
            write_text(file, printer.case(name, "An attempt."))
            printer.save(file.parent)
            return self.run(case_info(name, file, seconds), backend, fresh=fresh)

    def lift(self, info: CaseInfo, level: str) -> Sketch | str:
        lifted: Sketch | str = self._ask("lifting:lift", info, level) or "recording it crashes"
        return lifted

    def facts(self, sketch: Sketch) -> Mapping[str, Facts] | None:
        facts: Mapping[str, Facts] | None = self._ask("evaluation:facts", sketch)
        return facts

    def values(
        self, sketch: Sketch, wanted: Mapping[str, Mapping[str, int]]
    ) -> Sequence[Mapping[str, Data]] | None:
        if not any(wanted.values()):
            return [{} for _ in sketch.calls]
        values: Sequence[Mapping[str, Data]] | None = self._ask("evaluation:values", sketch, wanted)
        return values

    def _call(self, function: str, *arguments: Any) -> Any:
        return self.supervisor.call(f"e2e.reduce.worker.{function}", *arguments)

    def _ask(self, function: str, *arguments: Any) -> Any:
        try:
            return self._call(function, *arguments)
        except UserError:
            return None  # An edit can make a program that crashes even eager PyTorch.

    def _start(self) -> Supervisor:
        return Supervisor(self._refs, self._memory_limit_gb, files=self._files)


def case_info(name: str, file: Path, seconds: float) -> CaseInfo:
    return CaseInfo(name, file, 1, "default", (), seconds, "")
