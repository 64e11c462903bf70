"""Which step of torch-mlir is at fault: the importer, a pass within its dialect, or the lowering.

PyTorch itself can run the torch dialect, so it tells after which pass the IR first means something
else. An operation is guilty if the answer is wrong when only its value comes from that step.
"""

import contextlib
import functools
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch_mlir.passmanager import PassManager

from e2e import IR, Component, Diagnosis, Recording, Runtime

from ..arrays import to_array, to_tensor
from ..components import DECOMPOSITIONS, EXPORT, FX_IMPORTER
from ..replay.tools import Tools
from .passes import first_stop, single_passes
from .torch_ir import Function
from .values import among, is_wrong, numbers, rounding_of

_TOOL = "torch-mlir-opt"
_DECOMPOSING = "torch-decompose-complex-ops"


@dataclass(frozen=True)
class TorchMlir:
    recording: Recording
    runtime: Runtime
    pipelines: tuple[str, str]
    """The one within the torch dialect, and the one out of it."""
    lowering: Component | None
    """None if the runtime takes the IR as it is imported."""

    def diagnose(self) -> Diagnosis | None:
        recording = self.recording
        if recording.stage == "lower":
            return self._stop()
        if recording.stage not in ("run", "compare") or recording.outcome == "timeout":
            return None
        try:
            return self._death() if recording.stage == "run" else self._wrong_answer()
        except Exception as error:
            cause = str(error).partition("\n")[0][:200].replace("`", "'")
            return Diagnosis("", f"PyTorch cannot run the torch dialect here: `{cause}`.")

    def _stop(self) -> Diagnosis | None:
        files = sorted(file.name for file in self.recording.folder.glob("*.torch.mlir"))
        passes = f"--pass-pipeline=builtin.module({','.join(self.pipelines)})"
        if not (stop := first_stop(Tools(), [[_TOOL, f, passes] for f in files], self.recording)):
            return None
        with contextlib.suppress(Exception):  # Its IR may be partly of other dialects by now.
            function = Function(stop.ir)
            for position, name in function.operators().items():
                if stop.shown_by(Tools(), _TOOL, part := function.up_to(position).text):
                    stop = replace(stop, ir=part, operator=name)
                    break
        return stop.diagnosis(Tools(), _TOOL, self.recording.folder)

    def _wrong_answer(self) -> Diagnosis | None:
        if not any(call.expected for call in self.recording.calls):
            return None
        function = self._imported()
        if self._is_wrong(function):
            return self._importer(function)
        if self.lowering is None:
            return None
        whole = PassManager.parse(f"builtin.module({self.pipelines[0]})", function.module.context)
        for name, each in single_passes(str(whole)):
            after = function.after(each)
            if after.text != function.text and self._is_wrong(after):
                return self._within_the_dialect(function, name, each)
            function = after
        why = "Run by PyTorch, the IR is right for as long as it is in the torch dialect."
        if found := self._guilty(function, self._compiled):
            return _diagnosis("the lowering of {}", why, found)
        return Diagnosis("", f"{why} No single operator is wrong once it is lowered.")

    def _within_the_dialect(self, function: Function, name: str, pipeline: str) -> Diagnosis:
        found = self._guilty(function, lambda part, args: part.after(pipeline).run(args))
        if found and name == _DECOMPOSING:  # That pass folds as it goes.
            kept = f"builtin.module(func.func({name}{{legal-ops={found[0]}}}))"
            folds = self._guilty(function, lambda part, args: part.after(kept).run(args)) == found
        else:
            folds = name == "canonicalize"
        other = "the decomposition of {}" if name == _DECOMPOSING else f"the pass `{name}`, on {{}}"
        why = f"Run by PyTorch, the IR is right before the pass `{name}`, and wrong after."
        return _diagnosis("a fold of {}" if folds else other, why, found)

    def _importer(self, function: Function) -> Diagnosis:
        why = "Run by PyTorch, the IR is wrong as soon as it is imported."
        suspects = set(self.recording.suspects)
        if FX_IMPORTER.name not in suspects or suspects & {EXPORT.name, DECOMPOSITIONS.name}:
            return Diagnosis("", f"{why} What the importer is given may be wrong already.")
        if len(self.recording.calls) > 1:  # Stale state makes any operator's value wrong.
            return Diagnosis("the importer", why)
        known, share = list(map(numbers, self.recording.known)), rounding_of(self.recording)
        for position, name in function.operators().items():
            part = function.up_to(position)
            if not any(among(numbers(each), known, share) for each in part.run(self._arguments())):
                why += f" Its first value that eager does not have is that of `{name}`."
                return Diagnosis(f"the importer, at `{name}`", why, part.text)
        return Diagnosis("the importer", why)

    def _death(self) -> Diagnosis | None:
        if self.lowering is None:
            return None
        for number in range(len(self.recording.calls)):
            function, arguments = self._imported(number), self._arguments(number)
            for position, name in function.operators().items():
                part = function.up_to(position)
                if self._dies(
                    plain := part.after(f"builtin.module({self.pipelines[0]})"), arguments
                ):
                    step = f"the lowering of `{name}`"
                    if name not in plain.operators().values():
                        step = f"the decomposition of `{name}`, or the lowering of what that gives"
                    why = "The program stops if it is cut off after that operator, and not before."
                    return Diagnosis(step, why, part.text)
        return Diagnosis("", "No part of the program stops when it is compiled alone.")

    def _dies(self, function: Function, arguments: Sequence[Tensor]) -> bool:
        def attempt() -> None:
            try:
                call = self._loaded(function)
            except Exception:
                sys.exit(0)
            call(arguments)

        process = multiprocessing.get_context("fork").Process(target=attempt)
        process.start()
        process.join()
        return bool(process.exitcode)

    def _guilty(
        self, function: Function, step: Callable[[Function, list[Tensor]], Sequence[Tensor]]
    ) -> tuple[str, str] | None:
        """The first operator whose value, taken from `step`, makes the answer wrong; and its IR."""
        for position, name in function.operators().items():
            part, left = function.up_to(position), self._arguments()
            with contextlib.suppress(Exception):  # A part may be refused where the whole is not.
                results = function.run(self._arguments(), {position: step(part, left)})
                if is_wrong(self.recording.calls[-1], [*results, *left]):
                    return name, part.text
        return None

    def _compiled(self, function: Function, arguments: list[Tensor]) -> list[Tensor]:
        return self._loaded(function)(arguments)

    def _loaded(self, function: Function) -> Callable[[Sequence[Tensor]], list[Tensor]]:
        dtypes, module = function.dtypes(), Function(function.text).module
        name = module.body.operations[0].attributes["sym_name"].value
        passes = PassManager.parse(f"builtin.module({self.pipelines[1]})", module.context)
        passes.run(module.operation)
        generic = "stablehlo" not in self.pipelines[1]
        text = module.operation.get_asm(print_generic_op_form=generic)
        compiled = self.runtime.compile(IR(text.encode(), {name: len(dtypes)}, module=module))
        loaded = self.runtime.load(compiled)

        def call(arguments: Sequence[Tensor]) -> list[Tensor]:
            arrays = list(map(to_array, arguments))
            results, after = loaded(name, arrays)
            for array, left in zip(arrays, after, strict=True):
                array[...] = left
            return [to_tensor(r).view(dtype) for r, dtype in zip(results, dtypes, strict=True)]

        return call

    def _is_wrong(self, function: Function) -> bool:
        arguments = self._arguments()
        return is_wrong(self.recording.calls[-1], [*function.run(arguments), *arguments])

    def _imported(self, number: int = -1) -> Function:
        file = self.recording.folder / f"{self.recording.calls[number].function}.torch.mlir"
        return Function(file.read_text("utf-8"))

    def _arguments(self, number: int = -1) -> list[Tensor]:
        """New copies. What earlier calls gave comes from PyTorch, as those were right."""
        return [
            self._results[each[0]]()[each[1]].clone()
            if isinstance(each, tuple)
            else to_tensor(each.copy())
            for each in self.recording.calls[number].arguments
        ]

    @functools.cached_property
    def _results(self) -> list[Callable[[], list[Any]]]:
        def of(number: int) -> Callable[[], list[Any]]:
            return functools.cache(lambda: self._imported(number).run(self._arguments(number)))

        return list(map(of, range(len(self.recording.calls))))


def _diagnosis(kind: str, why: str, found: tuple[str, str] | None) -> Diagnosis:
    if found is None:
        return Diagnosis(kind.format("some operator"), f"{why} No single operator shows it.")
    why += f" It is wrong too if only the value of `{found[0]}` comes from that step."
    return Diagnosis(kind.format(f"`{found[0]}`"), why, found[1])
