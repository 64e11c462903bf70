"""Filling a report's folder, and checking what is put there."""

import platform
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from e2e.isolation.listing import CaseInfo
from e2e.reduce import repro, syntax, tools, verify
from e2e.reduce.blame import blame
from e2e.reduce.evidence import PATHS, Evidence, Standing
from e2e.reduce.printing import Printer, wrapped
from e2e.reduce.report import HEADLINES, Report
from e2e.reduce.search import Best
from e2e.reduce.trials import Lab, case_info
from e2e.results.records import Outcome, Result, Stage
from e2e.text import code

_ALWAYS_HEARD = ("torch-export", "refbackend", "iree-llvm-cpu")
_MLIR_SHOWN = 6000


class Writeup:
    def __init__(self, lab: Lab, folder: Path, failed: Result, seconds: float) -> None:
        self._lab, self._folder, self._seconds = lab, folder.resolve(), seconds
        system = {
            "Python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        }
        self.report = Report(failed, {**lab.toolchains[lab.backend.name], **system})

    def program(self, best: Best, name: str) -> CaseInfo:
        """Write `case.py`, `repro.py` and a first report. It takes no time, and runs nothing."""
        name, base = syntax.identifier(name), self._lab.backend.base
        printer = Printer(best.sketch)
        self._folder.mkdir(parents=True, exist_ok=True)
        printer.save(self._folder)
        file = self._folder / "case.py"
        summary = f"{HEADLINES[best.result.outcome]} on {base}, at the {best.result.stage} stage."
        file.write_text(printer.case(name, summary), encoding="utf-8")
        if repro.has_driver(base):
            settings = self._lab.settings(best.result.help)
            script = repro.script(best.sketch, best.facts, base, settings, self._seconds)
            (self._folder / "repro.py").write_text(script, encoding="utf-8")
        calls = [
            line
            for method, arguments in printer.calls
            for line in wrapped(f"model.{method}".removesuffix(".forward"), arguments)
        ]
        module = printer.module("Model", annotated=True).replace(" -> Any:", ":")
        self.report.program = "\n".join([module, "\n\nmodel = Model()", *calls])
        self.report.failed = best.result
        self.report.write(self._folder)
        return case_info(name, file, self._seconds)

    def examine(self, info: CaseInfo, shows: Callable[[Result], bool]) -> None:
        """Run the case once more for its MLIR, then the witnesses, the commands and the script."""
        self._folder.mkdir(parents=True, exist_ok=True)
        report = self.report
        try:
            if not shows(again := self._lab.run(info, fresh=True)):
                report.notes.append(
                    f"It fails only sometimes. A last run gave {code(str(again.cause))}."
                )
            mlir = self._keep_mlir()
            self._blame(info, mlir)
            self._try_commands()
            if (self._folder / "repro.py").exists():
                report.script = verify.run_script(self._folder, self._seconds)
            elif report.program:
                rerun = replace(
                    report.failed, case=info.name, path="case.py", tier="default"
                ).rerun()
                report.notes.append(f"This backend has no stand-alone script. Run {code(rerun)}.")
        finally:
            report.write(self._folder)
            shutil.rmtree(self._folder / "__pycache__", ignore_errors=True)

    def _keep_mlir(self) -> str:
        texts = {}
        with tempfile.TemporaryDirectory(prefix="e2e-mlir-") as scratch:
            self._lab.supervisor.keep_artifacts(kept := Path(scratch, "kept"))
            for file in sorted(kept.glob("*.mlir"), reverse=True):
                shutil.copyfile(file, self._folder / file.name)
                texts[file.name] = file.read_text(encoding="utf-8", errors="replace")
        self.report.mlir = {name: text for name, text in texts.items() if len(text) < _MLIR_SHOWN}
        return "\n".join(texts.values())

    def _blame(self, info: CaseInfo, mlir: str) -> None:
        lab, report = self._lab, self.report
        names = [witness.name for witness in lab.witnesses]
        evidence = Evidence(report.failed, names, lambda name: lab.run(info, name))
        for name in _ALWAYS_HEARD:
            evidence.standing(name)
        report.blame = blame(lab.backend.base, evidence, mlir)
        for name, result in evidence.results.items():
            standing = evidence.standing(name)
            said = "fails" if result is report.failed else str(standing)
            if standing is Standing.OTHER:
                said += ": " + code(str(result.cause)).replace("|", r"\|")
            report.evidence.append((name, PATHS.get(name, ""), said))

    def _try_commands(self) -> None:
        failed = self.report.failed
        compiling = failed.stage in (Stage.LOWER, Stage.COMPILE)
        for command in tools.commands(self._folder, self._lab.settings(failed.help)):
            remark = ""
            if compiling and failed.outcome is not Outcome.TIMEOUT:
                ran = verify.run_tool(command, self._folder, self._seconds)
                if ran is None:
                    remark = "This was not run: the tool is not installed."
                elif ran.shows(failed):
                    remark = f"This shows the failure, and ends with {ran.ending}."
                else:
                    remark = f"This does not show the failure: it ends with {ran.ending}."
            self.report.commands.append((shlex.join(command), remark))
