"""Which step of IREE is at fault: a pass, a dispatch, or a pass of LLVM."""

import bisect
import ctypes.util
import re
from dataclasses import replace

from e2e import Diagnosis, Recording

from ..runtimes.iree_base import IreeBase
from .iree_check_test import with_check_test
from .iree_dispatches import TRACE, dispatches, first_wrong, hidden_by_tracing, source_of
from .iree_trials import Trials
from .passes import first_stop

_OF_ONE_TARGET = re.compile(r"-+iree-(llvmcpu|hal|codegen|vulkan|cuda|rocm|hip|metal)-")
_SANITISED = ["--iree-llvmcpu-sanitize=address", "--iree-llvmcpu-link-embedded=false"]
# The header of a library of dispatches: its version, its name, its features and its sanitiser.
_HEADER = re.compile(rb"(?s)[\x03-\x20]\0{7}.{4}\0{8}(\x01)\0{3}")
# The library of dispatches has to stay in a file, for its symbols.
_SANITISER = {"ASAN_OPTIONS": "detect_leaks=0", "IREE_PRESERVE_DYLIB_TEMP_FILES": "1"}
_TURNED_AWAY = "compiled with ASAN support"


def diagnose(runtime: IreeBase, recording: Recording) -> Diagnosis | None:
    tools = runtime.own_tools()
    if recording.stage == "compile":
        for file, ir in recording.modules.items():
            if not (recording.folder / file).exists():
                (recording.folder / file).write_bytes(ir.content)
        commands = [runtime.commands(f, ir.keep_f64)[0] for f, ir in recording.modules.items()]
        stop = first_stop(tools, commands, recording)
        unknown = Diagnosis("", "`iree-compile` does not stop within a pass.")
        return stop.diagnosis(tools, "iree-opt", recording.folder) if stop else unknown
    wrong, checks = recording.outcome == "mismatch", sum(len(c.expected) for c in recording.calls)
    if recording.outcome == "timeout" or (wrong and checks != 1):
        return None
    trials = Trials(runtime, recording)
    if trials.run().ending != ("wrong" if wrong else "stops"):
        found = Diagnosis("", "It does not happen under IREE's own tools.")
    else:
        found = with_check_test(trials, _wrong_answer(trials)) if wrong else _death(trials)
    if runtime.target == "llvm-cpu" and (said := _sanitiser(trials)):
        step = found.step or f"the dispatch `{said[1]}`" * bool(said[1])
        source = found.ir or source_of(trials, said[1])
        found = replace(found, step=step, ir=source, evidence=f"{found.evidence} {said[0]}")
    return found


def _death(trials: Trials) -> Diagnosis:
    traced = trials.run(TRACE)
    if traced.ending == "stops" and (seen := dispatches(traced)) and not seen[-1].results:
        name = seen[-1].name
        return Diagnosis(
            f"the dispatch `{name}`", "It starts, and never ends.", source_of(trials, name)
        )
    return Diagnosis("", "With its dispatches traced, it does not stop within one.")


def _wrong_answer(trials: Trials) -> Diagnosis:
    runtime = trials.runtime
    shared = [flag for flag in runtime.flags if not _OF_ONE_TARGET.match(flag)]
    generic = "--iree-llvmcpu-target-cpu=generic"
    others = [trials.on("vmvx", shared), trials.on("llvm-cpu", [*shared, generic])]
    others += [trials.on("llvm-cpu", [generic])] * bool(shared)
    own = runtime.target, runtime.flags
    references = [t.run(TRACE) for t in others if (t.runtime.target, t.runtime.flags) != own]
    # If code that LLVM never saw is wrong too, LLVM can only hide the fault or show it.
    by_llvm = runtime.target == "llvm-cpu" and references[0].ending != "wrong"
    if by_llvm and (found := _llvm_pass(trials)):
        return found
    if (traced := trials.run(TRACE)).ending != "wrong":
        return hidden_by_tracing(trials)
    return first_wrong(trials, traced, [each for each in references if each.ending == "right"])


def _llvm_pass(trials: Trials) -> Diagnosis | None:
    def is_wrong(limit: int) -> bool:
        return (
            trials.run(f"--opt-bisect-limit={limit}", "--mlir-disable-threading").ending != "right"
        )

    if is_wrong(0):
        return None
    whole = trials.run(f"--opt-bisect-limit={2**30}", "--mlir-disable-threading")
    passes = re.findall(r"BISECT: running pass \(\d+\) (.+?) on (.+)", whole.compiler_said)
    first = bisect.bisect(range(1, len(passes) + 1), False, key=is_wrong)
    if whole.ending != "wrong" or first == len(passes):
        return None
    (name, subject), limit = passes[first], f"--opt-bisect-limit={first}"
    dispatch = re.search(r"[\w$]*_dispatch_\w+", subject)
    why = (
        f"The answer is right with `{limit} --mlir-disable-threading`, and wrong with one pass "
        "more. Either that pass is wrong, or it is given code whose behaviour is undefined."
    )
    step = f"LLVM's pass `{name}`, on `{dispatch[0] if dispatch else subject}`"
    return Diagnosis(step, why, source_of(trials, dispatch[0]) if dispatch else "")


def _sanitiser(trials: Trials) -> tuple[str, str] | None:
    """What AddressSanitizer says, and in which dispatch.

    A runtime that was built without it turns such code away, by a mark in its header. With the
    system's library loaded first, the code can run all the same, and is then given no mark.
    """
    binaries = {
        file: trials.compiled(file, *_SANITISED)[0] or b"" for file in trials.recording.modules
    }
    if not all(binaries.values()):
        return None
    trial = trials.of_binaries(binaries, **_SANITISER)
    if _TURNED_AWAY in trial.runtime_said and (library := ctypes.util.find_library("asan")):
        unmarked = {file: _HEADER.sub(_unmarked, binary) for file, binary in binaries.items()}
        trial = trials.of_binaries(unmarked, LD_PRELOAD=library, **_SANITISER)
    report = re.search(r"AddressSanitizer: ([\w-]+).*\n(?:.*\n)*? +#0 .*", trial.runtime_said)
    if report is None:
        return None
    access = re.search(r"(READ|WRITE) of size (\d+)", report[0])
    how = f", in a {access[1].lower()} of {access[2]} bytes" if access else ""
    function = re.search(r"#0 \w+ in ([\w$]+)", report[0])
    dispatch = re.search(r" in ([\w$]*_dispatch_\d\w*)", trial.runtime_said)
    where = f" in `{function[1]}`" if function else ""
    return f"AddressSanitizer finds a {report[1]}{where}{how}.", dispatch[1] if dispatch else ""


def _unmarked(header: re.Match[bytes]) -> bytes:
    return header[0][:-4] + bytes(4)
