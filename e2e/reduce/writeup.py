"""Filling a report's folder, and checking what is put there."""

import platform
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from e2e.backend.discovery import BackendRef
from e2e.errors import HarnessError
from e2e.files import replacing, write_text
from e2e.isolation.listing import CaseInfo
from e2e.machine import cpu_name
from e2e.ownership import LIST
from e2e.reduce import flags, repro, short_script, verify
from e2e.reduce.blame import blame
from e2e.reduce.evidence import Evidence, Standing
from e2e.reduce.report import HEADLINES, BugReport
from e2e.reduce.report_trials import ReportTrials
from e2e.reduce.search import Best
from e2e.results.records import Outcome, Result, Stage
from e2e.scratch import scratch_folder
from e2e.sketch import syntax
from e2e.sketch.printing import DATA_FILE, Printer
from e2e.sketch.trials import case_info
from e2e.text import code

_MLIR_SHOWN = 6000
_OWN_FILES = ("case.py", "repro.py", "report.md", "details.md", DATA_FILE, LIST)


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
        components = trials.described[trials.backend.name].components
        tools = list(dict.fromkeys(each.project or each.name for each in components))
        self.report = BugReport(failed, {**trials.toolchain, **system}, tools)

    def program(self, best: Best, name: str) -> CaseInfo:
        """Write `case.py`, `repro.py` and a first report. It takes no time, and runs nothing."""
        name, base = syntax.identifier(name), self._trials.backend.base
        printer = Printer(best.sketch)
        file = self._folder / "case.py"
        summary = f"{HEADLINES[best.result.outcome]} on {base}, at the {best.result.stage} stage."
        printer.write(file, name, summary)
        self._best, self.report.failed = best, best.result
        self._write_script()
        module = printer.module("Model", annotated=True).replace(" -> Any:", ":")
        self.report.program = "\n".join([module, "\n\nmodel = Model()", *printer.calls_on("model")])
        self.report.write(self._folder)
        return case_info(name, file, self._seconds)

    def examine(self, info: CaseInfo, shows: Callable[[Result], bool]) -> None:
        """Run the case once more for its MLIR, then other backends, the commands and the script."""
        self._folder.mkdir(parents=True, exist_ok=True)
        report = self.report
        try:
            self._drop_flags(info, shows)
            if not shows(again := self._trials.run(info, self._backend, fresh=True)):
                report.notes.append(
                    f"It fails only sometimes. A last run gave {code(str(again.cause))}."
                )
            texts = self._keep_ir()
            self._blame(info, "\n".join(texts.values()))
            self._try_commands(sorted(texts))
            if self._try_short_script():
                return
            if (self._folder / "repro.py").exists():
                report.script = verify.run_script(self._folder, self._seconds)
            elif report.program:
                rerun = replace(
                    report.failed, case=info.name, path="case.py", tier="default"
                ).rerun()
                why = code(str(self._trials.driver(self._backend)))
                report.notes.append(f"This backend has no stand-alone script: {why}.")
                report.notes.append(f"To see the failure, run {code(rerun)}.")
        finally:
            report.write(self._folder)
            shutil.rmtree(self._folder / "__pycache__", ignore_errors=True)

    def _write_script(self) -> None:
        driver, best = self._trials.driver(self._backend), self._best
        if best and isinstance(driver, repro.Driver):
            failed = self.report.failed
            script = repro.script(best.sketch, best.facts, failed, driver, self._seconds)
            write_text(self._folder / "repro.py", script)

    def _try_short_script(self) -> bool:
        """If that shows the failure, it takes the place of the long one."""
        best, report, file = self._best, self.report, self._folder / "repro.py"
        stages = self._trials.about("script", self._backend, report.failed.help)
        text = best and short_script.script(best.sketch, best.facts, report.failed, stages)
        if not text:
            return False
        write_text(file, text)
        if (ran := verify.run_script(self._folder, self._seconds)).shows(report.failed):
            report.script, report.short_script = ran, text
            return True
        file.unlink()
        self._write_script()
        return False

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
            self._write_script()

    def _keep_ir(self) -> dict[str, str]:
        """Copy the backend's artifacts, but for logs and listings, and give the text of each."""
        texts = {}
        with scratch_folder("ir") as scratch:
            self._trials.supervisor.keep_artifacts(kept := scratch / "kept")
            for file in sorted(kept.glob("*"), reverse=True):
                if file.is_file() and file.suffix != ".txt" and file.name not in _OWN_FILES:
                    with replacing(self._folder / file.name) as draft:
                        shutil.copyfile(file, draft)
                    texts[file.name] = file.read_text(encoding="utf-8", errors="replace")
        self.report.mlir = {
            name: text
            for name, text in texts.items()
            if name.endswith(".mlir") and len(text) < _MLIR_SHOWN
        }
        return texts

    def _blame(self, info: CaseInfo, ir: str) -> None:
        trials, report = self._trials, self.report
        made_of = {name: each.components for name, each in trials.described.items()}
        evidence = Evidence(report.failed, list(made_of), lambda name: trials.run(info, name))
        report.blame = blame(made_of, evidence, ir, report.flags or ())
        for name, result in evidence.results.items():
            standing = evidence.standing(name)
            said = "fails" if result is report.failed else str(standing)
            cause = str(result.cause) if standing is Standing.OTHER else ""
            components = ", ".join(each.name for each in made_of[name])
            report.evidence.append((name, components, said, cause))

    def _try_commands(self, files: Sequence[str]) -> None:
        failed = self.report.failed
        compiling = failed.stage in (Stage.LOWER, Stage.COMPILE)
        commands = self._trials.about("commands", self._backend, files, failed.help)
        for command in commands:
            remark = ""
            if compiling and failed.outcome is not Outcome.TIMEOUT:
                ran = verify.run_tool(command, self._folder, self._seconds)
                if ran is None:
                    remark = "This was not run: the tool is not installed."
                elif ran.shows(failed):
                    remark = f"This shows the failure, and ends with {ran.ending}."
                    self._keep_commands([*_leading_to(command, commands), command], remark)
                    return
                else:
                    remark = f"This does not show the failure: it ends with {ran.ending}."
            self.report.commands.append((shlex.join(command), remark))
        if commands and not compiling:  # The first starts from the IR that is easiest to read.
            self._keep_commands(commands[:1])

    def _keep_commands(self, commands: Sequence[Sequence[str]], remark: str = "") -> None:
        """With the IR that they read, and no other."""
        report = self.report
        report.commands = [("\n".join(map(shlex.join, commands)), remark)] if commands else []
        words = {word for command in commands for word in command}
        report.mlir = {name: text for name, text in report.mlir.items() if name in words}


def _leading_to(command: Sequence[str], commands: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Those that write a file that it reads."""
    earlier = commands[: commands.index(command)]
    return [each for each in earlier if each[-2:-1] == ["-o"] and each[-1] in command[1:2]]
