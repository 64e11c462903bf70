"""Where cases and sketches are tried: every request goes to an isolated worker."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from e2e.backend.discovery import BackendRef
from e2e.config import Config
from e2e.errors import UserError
from e2e.isolation.listing import CaseInfo
from e2e.isolation.supervisor import Supervisor
from e2e.reduce.printing import Printer
from e2e.reduce.sketch import Data, Facts, Sketch
from e2e.results.records import Result


class Lab:
    """For one backend, and the witnesses whose results are evidence. It must be closed."""

    def __init__(
        self,
        backend: BackendRef,
        witnesses: Sequence[BackendRef],
        config: Config,
        files: Sequence[Path] = (),
    ) -> None:
        self.backend = backend
        self.witnesses = [witness for witness in witnesses if witness.name != backend.name]
        self._memory_limit_gb = config.memory_limit_gb
        self._files = files
        self._numbers = itertools.count(1)
        self.supervisor = self._start()
        try:
            self.toolchains = self._toolchains()
            refs = [backend, *self.witnesses]
            self._settings = {ref.name: self._ask("settings:settings", ref) for ref in refs}
        except BaseException:
            self.close()
            raise

    def settings(self, help: Sequence[str] = ()) -> Mapping[str, Any]:
        """How the backend calls its compiler, for a program that was given this help."""
        settings = {**self._settings[self.backend.name], "help": help}
        if "f64-kept" in help:
            settings["flags"] = [settings["keep_f64"], *(settings["flags"] or ())]
        return settings

    def close(self) -> None:
        self.supervisor.close()

    def restart(self) -> None:
        """An interrupt may have come between a request and its answer."""
        self.supervisor.close()
        self.supervisor = self._start()

    def run(self, info: CaseInfo, backend: str = "", *, fresh: bool = False) -> Result:
        return self.supervisor.run(info, backend or self.backend.name, fresh=fresh)

    def attempt(
        self, sketch: Sketch, seconds: float, backend: str = "", *, fresh: bool = False
    ) -> Result:
        """Print the sketch as a case file, and run that like any other."""
        name = f"Attempt{next(self._numbers)}"
        with tempfile.TemporaryDirectory(prefix="e2e-attempt-") as folder:
            # No module can have this name, so the file is never mistaken for an earlier one.
            file = Path(folder).resolve() / f"{name}-case.py"
            printer = Printer(sketch)
            file.write_text(printer.case(name, "An attempt."), encoding="utf-8")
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

    def _ask(self, function: str, *arguments: Any) -> Any:
        try:
            return self.supervisor.call(f"e2e.reduce.worker.{function}", *arguments)
        except UserError:
            return None  # An edit can make a program that crashes even eager PyTorch.

    def _start(self) -> Supervisor:
        return Supervisor([self.backend, *self.witnesses], self._memory_limit_gb, files=self._files)

    def _toolchains(self) -> Mapping[str, Mapping[str, str]]:
        """A witness whose compiler is missing is one piece of evidence less, not an error."""
        while True:
            try:
                return self.supervisor.toolchains()
            except UserError as error:
                usable = [w for w in self.witnesses if f"backend {w.name} " not in str(error)]
                if len(usable) == len(self.witnesses):
                    raise
                self.witnesses = usable
                self.restart()


def case_info(name: str, file: Path, seconds: float) -> CaseInfo:
    return CaseInfo(name, file, 1, "default", (), seconds, "")
