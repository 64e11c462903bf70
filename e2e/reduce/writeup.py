"""Filling a report's folder, and checking what is put there."""

import platform
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from e2e.backend import flags
from e2e.backend.discovery import BackendRef
from e2e.backend.recording import Diagnosis
from e2e.errors import HarnessError, UserError
from e2e.files import write_text
from e2e.isolation.listing import CaseInfo
from e2e.machine import cpu_name
from e2e.recording import shell
from e2e.reduce import short_script, verify
from e2e.reduce.blame import Blame, blame
from e2e.reduce.evidence import Evidence, Standing
from e2e.reduce.files import Commands, TestFiles
from e2e.reduce.regression_case import write_case
from e2e.reduce.report import HEADLINES, BugReport
from e2e.reduce.report_trials import ReportTrials
from e2e.reduce.search import Best
from e2e.results.records import COMPILING, Result
from e2e.sketch import syntax
from e2e.sketch.printing import Printer
from e2e.sketch.trials import case_info
from e2e.text import code

_MOST_SHOWN = 6000
_DIAGNOSIS_SECONDS = 300


class Writeup:
    def __init__(self, trials: ReportTrials, folder: Path, failed: Result, seconds: float) -> None:
        self._trials, self._folder, self._seconds = trials, folder.resolve(), seconds
        self._backend = trials.backend
        """With only the flags that the failure needs, once those are known."""
        self._best: Best | None = None
        system = {
            "Python": platform.python_version(),
            "platform": platform.platform(),
            "CPU": cpu_name(),
        }
        self._components = trials.described[trials.backend.name].components
        tools = list(dict.fromkeys(each.project or each.name for each in self._components))
        self.report = BugReport(failed, {**trials.toolchain, **system}, tools)

    def program(self, best: Best, name: str) -> CaseInfo:
        """Write `case.py` and a first report. It takes no time, and runs nothing."""
        name, base = syntax.identifier(name), self._trials.backend.base
        printer = Printer(best.sketch)
        file = self._folder / "case.py"
        summary = f"{HEADLINES[best.result.outcome]} on {base}, at the {best.result.stage} stage."
        printer.write(file, name, summary)
        self._best, self.report.failed = best, best.result
        module = printer.module("Model", annotated=True).replace(" -> Any:", ":")
        self.report.program = "\n".join([module, "\n\nmodel = Model()", *printer.calls_on("model")])
        self.report.write(self._folder)
        return case_info(name, file, self._seconds)

    def examine(self, info: CaseInfo, shows: Callable[[Result], bool]) -> None:
        """Run the case once more for its IR, then other backends, the scripts and the diagnosis."""
        self._folder.mkdir(parents=True, exist_ok=True)
        report = self.report
        try:
            self._drop_flags(info, shows)
            if not shows(again := self._trials.run(info, self._backend, fresh=True)):
                report.notes.append(
                    f"It fails only sometimes. A last run gave {code(str(again.cause))}."
                )
            files = TestFiles(self._trials, self._backend, info, report.failed, self._folder)
            report.blame = self._blame(info, "\n".join(files.keep_artifacts().values()))
            self._write_scripts(files, report.blame)
            report.write(self._folder)
            self._diagnose(files, report.blame)
        finally:
            report.write(self._folder)

    def _drop_flags(self, info: CaseInfo, shows: Callable[[Result], bool]) -> None:
        results = {self._backend: self.report.failed}

        def fails_on(backend: BackendRef) -> bool:
            try:
                results[backend] = self._trials.run(info, backend)
            except HarnessError:
                return False  # The backend does not start, since one flag needs another.
            return shows(results[backend])

        if flags.choices(self._backend):
            self._backend = flags.fewest(self._backend, fails_on)
            self.report.failed = results[self._backend]
            self.report.flags = flags.choices(self._backend)

    def _blame(self, info: CaseInfo, ir: str) -> Blame:
        trials, report = self._trials, self.report
        made_of = {name: each.components for name, each in trials.described.items()}
        evidence = Evidence(report.failed, list(made_of), lambda name: trials.run(info, name))
        found = blame(made_of, evidence, ir, report.flags or ())
        for name, result in evidence.results.items():
            standing = evidence.standing(name)
            said = "fails" if result is report.failed else str(standing)
            cause = str(result.cause) if standing is Standing.OTHER else ""
            components = ", ".join(each.name for each in made_of[name])
            report.evidence.append((name, components, said, cause))
        return found

    def _write_scripts(self, files: TestFiles, blamed: Blame) -> None:
        """`run.sh` gets the first of three that shows the failure: the tools, Python, and we."""
        report, failed = self.report, self.report.failed
        report.short_script = self._short_script()
        choices: list[Commands] = []
        try:
            choices += filter(None, [files.commands(blamed.components)])
        except (UserError, HarnessError) as error:
            cause = code(str(error).strip().splitlines()[-1])
            report.notes.append(f"The compiler's own commands could not be written: {cause}.")
        choices += [[["python3", "repro.py"]]] * bool(report.short_script)
        path = "case.py" if self._best else "" if files.info.in_catalogue else str(files.info.file)
        rerun = replace(failed, case=files.info.name, path=path, tier=files.info.tier).rerun()
        tried = []
        for commands in [*choices, [shlex.split(rerun)]]:
            tried.append((commands, ran := files.try_shell(commands)))
            if ran.shows(failed):
                break
        else:
            files.write_shell(tried[0][0])
        commands, report.script = tried[-1] if ran.shows(failed) else tried[0]
        if commands[0][0] == "e2e":
            report.notes.append(
                "Only the suite itself was seen to show it, so `run.sh` needs that."
            )
        elif commands[0][-1] != "repro.py":
            report.commands = shell.lines(commands)
            report.files = self._inputs_of(commands)

    def _inputs_of(self, commands: Commands) -> dict[str, str]:
        made = {command[-1] for command in commands if command[-2] == "-o"}
        names = (word for command in commands for word in command[1:2] if word not in made)
        more = (word for command in commands for word in command[2:3] if word.endswith(".mlir"))
        return self._texts([name for name in (*names, *more) if name.endswith((".mlir", ".py"))])

    def _texts(self, names: list[str]) -> dict[str, str]:
        files = [self._folder / name for name in names]
        short = [file for file in files if file.is_file() and file.stat().st_size < _MOST_SHOWN]
        return {file.name: file.read_text("utf-8", "replace") for file in short}

    def _short_script(self) -> str:
        """`repro.py` is kept only if it shows the failure."""
        best, failed, file = self._best, self.report.failed, self._folder / "repro.py"
        stages = self._trials.about("script", self._backend, failed.help)
        if not (text := best and short_script.script(best.sketch, best.facts, failed, stages)):
            return ""
        write_text(file, text)
        if verify.run_script(self._folder, self._seconds).shows(failed):
            return text
        file.unlink()
        return ""

    def _diagnose(self, files: TestFiles, blamed: Blame) -> None:
        report = self.report
        try:
            found = files.ask("diagnosis", blamed.components, _DIAGNOSIS_SECONDS)
        except (UserError, HarnessError) as error:
            cause = code(str(error).strip().splitlines()[-1])
            found = Diagnosis("", "The search for it did not finish.")
            report.notes.append(f"The search for the guilty step stopped: {cause}.")
        report.diagnosis = found if isinstance(found, Diagnosis) else None
        projects = {each.project for each in self._components if each.name in blamed.components}
        if report.diagnosis and report.diagnosis.test:
            report.test = report.diagnosis.test, report.diagnosis.test_remark
        elif self._best and "torch-mlir" in projects and report.failed.stage not in COMPILING:
            report.test = write_case(self._trials, self._best, self._folder, self._seconds)
        report.test_text = "".join(self._texts(list(report.test[:1])).values())
