"""Trials for a bug report, which also needs what each backend says of itself."""

from collections.abc import Mapping
from typing import Any

from e2e.backend.description import Description
from e2e.backend.discovery import BackendRef
from e2e.errors import UserError
from e2e.reduce.repro import Driver
from e2e.sketch.trials import Trials


class ReportTrials(Trials):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.described: dict[str, Description] = {}
        """A backend whose compiler is missing is one piece of evidence less, and is not here."""
        self._drivers: dict[BackendRef, Driver | str] = {}
        try:
            for ref in self._refs:
                try:
                    self.described[ref.name] = self.supervisor.describe(ref)
                except UserError:
                    if ref.required:
                        raise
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
            self._drivers[backend] = self.about("driver", backend)
        return self._drivers[backend]

    def about(self, function: str, backend: BackendRef, *arguments: Any) -> Any:
        """What a function of `worker/backends.py` gives for the backend."""
        return self.supervisor.call(f"e2e.reduce.worker.backends:{function}", backend, *arguments)
