"""The expectations that the candidate's run went by, and how to record its outcomes in them."""

import shlex
from pathlib import Path

from e2e.backend.discovery import as_in_results
from e2e.backend.expectation_paths import OWN_FOLDER, expectations_file, read_expectations
from e2e.config import load_config
from e2e.gate.report import Item, Quoted
from e2e.libraries import is_installed
from e2e.results.records import Result, Run


class RunExpectations:
    def __init__(self, run: Run) -> None:
        self._run, self._config = run, load_config(Path.cwd())
        self._chosen = Path(run.header.expectations) if run.header.expectations else None

    def records_severity(self, result: Result) -> bool:
        """Whether they limit how wrong this answer may be."""
        backend = as_in_results(result.backend, self._config)
        expectations = read_expectations(backend, self._chosen, self._config, not result.path)
        header = self._run.header
        known = expectations.of(result.case, header.toolchain, header.options)
        admitting = [each for each in known if each.admits(result.cause)]
        return bool(admitting) and all(result.case in each.severities for each in admitting)

    def how_to_record(self, results: Path) -> Item:
        """An installed package's files cannot be updated, so they are copied first."""
        groups = sorted({(result.backend, not result.path) for result in self._run.results})
        files = (
            expectations_file(
                as_in_results(name, self._config), self._chosen, self._config, catalogue
            )
            for name, catalogue in groups
        )
        installed = sorted({file.parent for file in files if is_installed(file.resolve())})
        update = ["e2e", "update", str(results)]
        words = "to record the candidate's outcomes"
        if not installed:
            return Item([f"{words}: ", Quoted(shlex.join(update))])
        # -n keeps what the user has recorded there already.
        commands = [["cp", "-Rn", f"{folder}/.", str(OWN_FOLDER)] for folder in installed]
        copies = "".join(f"{shlex.join(command)}; " for command in commands)
        option = ["--expectations", str(OWN_FOLDER)]
        return Item(
            [
                f"{words} in a copy of the installed expectations, which later runs read if given ",
                Quoted(shlex.join(option)),
                ": ",
                Quoted(copies + shlex.join([*update, *option])),
            ]
        )
