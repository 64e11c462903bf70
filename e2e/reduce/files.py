"""A test as plain files: the backend's artifacts, and a `run.sh` that has been tried."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.backend.discovery import BackendRef
from e2e.files import replacing
from e2e.isolation.listing import CaseInfo
from e2e.ownership import LIST
from e2e.recording.shell import NAME, write_shell
from e2e.reduce import verify
from e2e.reduce.report_trials import ReportTrials
from e2e.results.records import Outcome, Result
from e2e.scratch import scratch_folder
from e2e.sketch.printing import DATA_FILE

Commands = Sequence[Sequence[str]]

_OWN_FILES = ("case.py", "repro.py", "report.md", "details.md", NAME, DATA_FILE, LIST)
_BUILT = ("*.vmfb", "call*_result*.bin", "*.llvm.mlir", "__pycache__", ".pytest_cache", "artifacts")
_TIMES_THE_LIMIT = 3


@dataclass(frozen=True)
class TestFiles:
    trials: ReportTrials
    backend: BackendRef
    info: CaseInfo
    result: Result
    folder: Path

    def keep_artifacts(self) -> dict[str, str]:
        """Copy those of the last run, but for logs and listings, and give the text of each."""
        texts = {}
        with scratch_folder("ir") as scratch:
            self.trials.supervisor.keep_artifacts(kept := scratch / "kept")
            for file in sorted(kept.glob("*")):
                if file.is_file() and file.suffix != ".txt" and file.name not in _OWN_FILES:
                    with replacing(self.folder / file.name) as draft:
                        shutil.copyfile(file, draft)
                    texts[file.name] = file.read_text(encoding="utf-8", errors="replace")
        return texts

    def ask(self, function: str, suspects: Collection[str] = (), seconds: float = 0) -> object:
        about = self.info, self.backend, self.result, self.folder, suspects
        return self.trials.about(function, *about, seconds=seconds + self._seconds)

    def commands(self, suspects: Collection[str] = ()) -> Commands:
        """Those of the compiler's own tools, if it has any. What they need is written too."""
        found = self.ask("commands", suspects)
        assert isinstance(found, list)
        return found

    def write_shell(self, commands: Commands) -> None:
        hangs = self.result.outcome is Outcome.TIMEOUT and commands[0][0] != "e2e"
        write_shell(self.folder, commands, self.info.timeout_seconds if hangs else None)

    def try_shell(self, commands: Commands) -> verify.ScriptRun:
        self.write_shell(commands)
        programs = self.trials.described[self.backend.name].programs.values()
        try:
            return verify.run_shell(self.folder, self._seconds, programs)
        finally:
            for built in (path for pattern in _BUILT for path in self.folder.glob(pattern)):
                shutil.rmtree(built) if built.is_dir() else built.unlink()

    @property
    def _seconds(self) -> float:
        return _TIMES_THE_LIMIT * max(self.info.timeout_seconds, 60)
