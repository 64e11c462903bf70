"""Where cases and sketches are tried: every request goes to an isolated worker."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from e2e.backend.discovery import BackendRef
from e2e.config import Config
from e2e.errors import UserError
from e2e.isolation.listing import CaseInfo
from e2e.isolation.memory import limit_gb
from e2e.isolation.supervisor import Supervisor
from e2e.results.records import Result
from e2e.scratch import scratch_folder
from e2e.sketch.printing import Printer
from e2e.sketch.records import Data, Facts, Sketch


@dataclass(eq=False)
class Trials:
    """For one backend, and the others whose results are evidence. It must be closed."""

    backend: BackendRef
    others: Sequence[BackendRef]
    config: Config
    files: Sequence[Path] = ()

    def __post_init__(self) -> None:
        self._refs = [self.backend, *self.others]
        self._memory_limit_gb = limit_gb(self.config.memory_limit_gb)
        self._numbers = itertools.count(1)
        self.supervisor = self._start()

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
            Printer(sketch).write(file, name, "An attempt.")
            return self.run(case_info(name, file, seconds), backend, fresh=fresh)

    def lift(self, info: CaseInfo, level: str) -> Sketch | str:
        return self._ask("lifting:lift", info, level) or "recording it crashes"

    def facts(self, sketch: Sketch) -> Mapping[str, Facts] | None:
        facts: Mapping[str, Facts] | None = self._ask("evaluation:facts", sketch)
        return facts

    def values(
        self, sketch: Sketch, wanted: Mapping[str, Mapping[str, int]]
    ) -> Sequence[Mapping[str, Data]] | None:
        if not any(wanted.values()):
            return [{} for _ in sketch.calls]
        found: list[dict[str, Data]] | None = self._ask("evaluation:values", sketch, wanted)
        return found

    def _ask(self, function: str, *arguments: Any) -> Any:
        try:
            return self.supervisor.call(f"e2e.sketch.worker.{function}", *arguments)
        except UserError:
            return None  # An edit can make a program that crashes even eager PyTorch.

    def _start(self) -> Supervisor:
        return Supervisor(self._refs, self._memory_limit_gb, files=self.files)


def case_info(name: str, file: Path, seconds: float) -> CaseInfo:
    return CaseInfo(name, file, 1, "default", (), seconds, "")
