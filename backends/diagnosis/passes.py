"""The pass in which an MLIR tool refuses, crashes or hangs, and a lit test of that."""

import multiprocessing
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e import Diagnosis, Recording

from ..replay.tools import Tools

_TEST = "lit_test.mlir"
_HANG_SECONDS, _MOST_SECONDS = 20, 120
_LAST_WORDS = re.compile(
    r"Assertion .*|LLVM ERROR: .*|UNREACHABLE.*|terminate called.*(?:\n +what.*)?"
    r"|\*\*\* .* \*\*\*.*|^(?:free|malloc|munmap_chunk)\(\): .*|^double free.*",
    re.MULTILINE,
)
_ELEMENT = re.compile(r"([\w.-]+)(\{.*?\}(?=[,)]))?(\(?)(\)*)")
# The innermost function on the stack that is no part of MLIR, LLVM or the C library.
_OWN_FRAME = re.compile(
    r"^ *#\d+ 0x\w+ (?:mlir::(?=torch|iree_c))?(?!mlir::|llvm::|std::|\w*Signal|_|abort|raise)"
    r"([A-Za-z][\w:]+)[(<]",
    re.MULTILINE,
)
_SETTINGS = re.compile(r"\n *mlir_reproducer: \{\n(?:.*\n)*? *\},?")
_EMPTY_RESOURCES = re.compile(r"\{-#\s*external_resources: \{\s*\}\s*#-\}")


@dataclass(frozen=True)
class Stop:
    pipeline: str
    """Of the one pass, with what it is nested in."""
    ir: str
    """What that pass was given."""
    ran: "subprocess.CompletedProcess[str]"
    operator: str = ""

    @property
    def name(self) -> str:
        return next(single_passes(self.pipeline))[0]

    def shown_by(self, tools: Tools, tool: str, ir: str) -> bool:
        """Whether that pass alone stops in the same way on this IR."""
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, _TEST).write_text(ir, "utf-8")
            command = [tool, _TEST, f"--pass-pipeline={self.pipeline}", "--mlir-disable-threading"]
            hangs = self.ran.returncode == -signal.SIGXCPU
            ran = tools.run(command, Path(scratch), _HANG_SECONDS if hangs else _MOST_SECONDS)
        if self.ran.returncode > 0:
            return ran.returncode > 0 and _first_error(ran) == _first_error(self.ran)
        return ran.returncode == self.ran.returncode

    def diagnosis(self, tools: Tools, tool: str, folder: Path) -> Diagnosis:
        """`tool` runs single passes, if it is there."""
        step = f"the pass `{self.name}`{f', on `{self.operator}`' * bool(self.operator)}"
        try:
            alone = self.shown_by(tools, tool, self.ir)
        except FileNotFoundError:
            alone = False
        if not alone:
            return Diagnosis(step, self._ending(), self.ir)
        run = f"{tool} --pass-pipeline={shlex.quote(self.pipeline)} %s | FileCheck %s"
        function = re.search(r"func(?: \w+)? (@[\w$]+)\(", self.ir)
        check = f"CHECK-LABEL: {function[1]}" if function else "CHECK: module"
        (folder / _TEST).write_text(f"// RUN: {run}\n\n// {check}\n{self.ir}", "utf-8")
        remark = f"Its `{tool}` was run, and stops in the same way."
        return Diagnosis(step, self._ending(), test=_TEST, test_remark=remark)

    def _ending(self) -> str:
        if (status := self.ran.returncode) > 0:
            return "It is the one that fails."
        if status == -signal.SIGXCPU:
            return f"It was still running after {_HANG_SECONDS} s."
        words = _LAST_WORDS.search(self.ran.stderr)
        said = " ".join(words[0].replace("`", "'").split()) if words else ""
        frame = _OWN_FRAME.search(self.ran.stderr.replace("(anonymous namespace)::", ""))
        where = f", within `{frame[1]}`" if frame else ""
        how = f"It says `{said}`." if said else "It prints no assertion; a build with them may."
        return f"It ends in {signal.Signals(-status).name}{where}. {how}"


def first_stop(
    tools: Tools, commands: Sequence[Sequence[str]], recording: Recording
) -> Stop | None:
    """Of the first command that fails within a pass. They run in the recording's folder."""
    seconds = _HANG_SECONDS if recording.outcome == "timeout" else _MOST_SECONDS
    for command in commands:
        with tempfile.TemporaryDirectory() as scratch:
            reproducer = Path(scratch, "reproducer.mlir")
            flags = [f"--mlir-pass-pipeline-crash-reproducer={reproducer}"]
            flags += ["--mlir-pass-pipeline-local-reproducer", "--mlir-disable-threading"]
            ran = tools.run([*command, *flags], recording.folder, seconds)
            text = reproducer.read_text("utf-8", "replace") if reproducer.exists() else ""
            if pipeline := re.search(r'^ *pipeline: "(.*)",$', text, re.MULTILINE):
                # That flag catches signals, so the ending is taken from a run without it.
                if ran.returncode != -signal.SIGXCPU:
                    ran = tools.run(command, recording.folder, seconds)
                ir = _EMPTY_RESOURCES.sub("", _SETTINGS.sub("", text))
                return Stop(pipeline[1], _without_locations(ir), ran) if ran.returncode else None
    return None


def single_passes(pipeline: str) -> Iterator[tuple[str, str]]:
    """The name of each pass, and a pipeline of it alone."""
    anchors: list[str] = []
    for name, options, opens, closes in _ELEMENT.findall(pipeline):
        if opens:
            anchors.append(f"{name}(")
        else:
            yield name, f"{''.join(anchors)}{name}{options}{')' * len(anchors)}"
        del anchors[len(anchors) - len(closes) :]


def stopping_pass(pipeline: str, start: Callable[[], Callable[[str], None]]) -> str:
    """For passes that no tool has. In a new process, `start` gives what runs each of them."""
    passes, context = list(single_passes(pipeline)), multiprocessing.get_context("fork")
    done = context.RawValue("i", 0)

    def attempt() -> None:
        run = start()
        for _, each in passes:
            signal.alarm(_HANG_SECONDS)
            run(each)
            done.value += 1

    (process := context.Process(target=attempt)).start()
    process.join()
    return passes[done.value][0] if done.value < len(passes) else ""


def _without_locations(ir: str) -> str:
    return re.sub(r"(?m)^#loc.*\n| loc\((?:[^()]|\([^()]*\))*\)", "", ir).strip() + "\n"


def _first_error(ran: "subprocess.CompletedProcess[str]") -> str:
    found = re.search(r"error: (.{0,60})", ran.stderr)
    return re.sub(r"%\w+", "", found[1])[:50] if found else ""
