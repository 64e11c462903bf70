"""Trials for a bug report, which also needs what each backend says of itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from e2e.backend.components import Component
from e2e.backend.discovery import BackendRef
from e2e.errors import UserError
from e2e.reduce.repro import Driver
from e2e.sketch.trials import Trials


@dataclass(frozen=True)
class Description:
    """What a backend says of itself."""

    toolchain: Mapping[str, str]
    components: Sequence[Component]


class ReportTrials(Trials):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.described: dict[str, Description] = {}
        """A backend whose compiler is missing is one piece of evidence less, and is not here."""
        self._drivers: dict[BackendRef, Driver | str] = {}
        try:
            for ref in self._refs:
                try:
                    found = self._about("describe", ref)
                except UserError as crash:
                    found = str(crash)
                if isinstance(found, Description):
                    self.described[ref.name] = found
                elif ref.required:
                    raise UserError(found)
            self.driver()  # Now, so that an interrupted reduction need not wait for it.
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
            self._drivers[backend] = self._about("driver", backend)
        return self._drivers[backend]

    def commands(
        self, backend: BackendRef, files: Sequence[str], workarounds: Sequence[str]
    ) -> list[list[str]]:
        """A backend's command lines for these of its artifacts."""
        return list(self._about("commands", backend, files, workarounds))

    def script(self, backend: BackendRef, workarounds: Sequence[str]) -> Mapping[str, str]:
        """A backend's lines of a short script, for each stage."""
        return dict(self._about("script", backend, workarounds))

    def _about(self, function: str, backend: BackendRef, *arguments: Any) -> Any:
        return self.supervisor.call(f"e2e.reduce.worker.backends:{function}", backend, *arguments)
