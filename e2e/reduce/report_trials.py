"""Trials for a bug report, which also needs what each backend says of itself."""

from collections.abc import Mapping
from typing import Any

from e2e.backend.description import Description
from e2e.errors import UserError
from e2e.sketch.trials import Trials


class ReportTrials(Trials):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.described: dict[str, Description] = {}
        """A backend whose compiler is missing is one piece of evidence less, and is not here."""
        try:
            for ref in self._refs:
                try:
                    self.described[ref.name] = self.supervisor.describe(ref)
                except UserError:
                    if ref.required:
                        raise
        except BaseException:
            self.close()
            raise

    @property
    def toolchain(self) -> Mapping[str, str]:
        return self.described[self.backend.name].toolchain

    def about(self, function: str, *arguments: Any, seconds: float = 0) -> Any:
        """What a function of `recording/worker/files.py` gives; with `seconds`, in a new worker."""
        name = f"e2e.recording.worker.files:{function}"
        if seconds:
            return self.supervisor.call_apart(name, arguments, seconds)
        return self.supervisor.call(name, *arguments)
