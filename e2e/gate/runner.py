"""One `e2e run` in a SPEC's environment."""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.files import naming, write_text
from e2e.gate.selection import Selection
from e2e.isolation.output import last_words
from e2e.ownership import FileKind, clear, starts_with
from e2e.progress import Advance, step
from e2e.results.file import read_run
from e2e.results.records import Run
from e2e.scratch import scratch_folder
from e2e.toolchains.inventory import Inventory

_POLL_SECONDS = 0.2
_NOTHING_SELECTED = 5
_MARK = "Written by torch-e2e, which replaces or removes this file."
_LOG = FileKind("is not a log of ours", starts_with(_MARK))

Tests = Collection[tuple[str, str]]


@dataclass(frozen=True)
class Runner:
    """Runs one selection of cases, again and again, under one toolchain."""

    name: str
    inventory: Inventory
    backends: Sequence[str]
    selection: Selection
    folder: Path
    """For the IR of failures and the output of pytest."""

    def run(self, results: Path, tests: Tests = ()) -> Run:
        """Run the selection, or only these of its tests."""
        scope = f"--cache-scope={self.name} {self.inventory.digest(self.backends)}"
        # The caller has claimed `results`, so the run itself would be refused that file.
        with scratch_folder("results") as scratch:
            written = scratch / results.name
            try:
                return self._run(f"Running {self.name}", written, tests, [scope])
            finally:
                if written.exists():
                    with naming(results):
                        shutil.copyfile(written, results)

    def rerun(self, tests: Tests) -> Run:
        """Run these tests in a new process, with nothing taken from the cache."""
        with scratch_folder("rerun") as scratch:
            results = scratch / "results.jsonl"
            return self._run(f"Running {self.name} again", results, tests, ["--no-cache"])

    def _run(self, title: str, results: Path, tests: Tests, extra: Sequence[str]) -> Run:
        if not (log := _LOG.place(self.folder / "pytest.log")).exists():
            write_text(log, _MARK + "\n")
        with scratch_folder("run") as scratch, step(title) as advance:
            arguments = ["run", *self.selection.rest, *extra]
            if tests:  # They are one shard's already.
                only = scratch / "only.txt"
                only.write_text("".join(f"{case}[{name}]\n" for case, name in tests), "utf-8")
                arguments.append(f"--only={only}")
            elif self.selection.shard:
                arguments += [f"--shard={self.selection.shard}", "--shard-by-name"]
            arguments += [f"--results={results}", f"--artifacts={self.folder}"]
            arguments += [f"--backend={backend}" for backend in self.backends]
            # A cache of its own: the user's `--lf` is not disturbed, and cannot split the sides.
            arguments += ["-o", f"cache_dir={scratch / 'cache'}"]
            errors = scratch / "errors"
            with self.inventory.environment.started("e2e", arguments, log, errors) as process:
                status = _follow(process, results, advance)
            complaint = last_words(errors)
            with naming(log), log.open("ab") as stream:
                stream.write(errors.read_bytes())

        if status == _NOTHING_SELECTED:
            raise UserError(f"{self.name}: the selection matches no case")
        if status not in (0, 1) or not results.exists():
            cause = complaint or last_words(log, 2).removeprefix(_MARK).strip() or "no message"
            raise UserError(f"{self.name}: the run stopped with status {status}: {cause} ({log})")
        run = read_run(results)
        self._check_toolchain(run)
        return run

    def _check_toolchain(self, run: Run) -> None:
        """A `conftest.py` or pytest's `pythonpath` can change what loads after the probe."""
        for backend in self.backends:
            for package, version in self.inventory.backends[backend].toolchain.items():
                if (ran := run.header.toolchain.get(package, version)) != version:
                    raise UserError(f"{self.name}: the run loaded {package} {ran}, not {version}")


def clear_folder(folder: Path) -> None:
    """Remove the IR and the log that an earlier `Runner` left there."""
    for each in list(folder.glob("*/*")):
        clear(each, parent=True)
    _LOG.remove(_LOG.place(folder / "pytest.log"))


def _follow(process: "subprocess.Popen[bytes]", results: Path, advance: Advance) -> int:
    """Wait for the run, counting the lines of its results file."""
    offset = lines = 0
    planned = None
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_SECONDS)
        with contextlib.suppress(OSError, ValueError), results.open("rb") as stream:
            planned = planned or json.loads(stream.readline()).get("planned")
            stream.seek(offset)
            lines += stream.read().count(b"\n")
            offset = stream.tell()
        advance(min(max(lines - 1, 0), planned or 0), planned)
