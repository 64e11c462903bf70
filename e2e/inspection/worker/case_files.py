"""One call of an operator as a case of its own, with the real values in a file beside it."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.judge.describe import type_of
from e2e.reference.mode import Context
from e2e.reference.values import resolved, storage_of
from e2e.sketch.printing import Printer
from e2e.sketch.records import Method, Sketch, Step
from e2e.sketch.worker.lifting import tolerance_of
from e2e.sketch.worker.recording import writes_first
from e2e.sketch.worker.spelling import Speller, operator_name
from e2e.sketch.worker.tensors import Unprintable


@dataclass(frozen=True)
class SpelledCall:
    """Equal for calls that are alike."""

    operator: str
    code: str
    """If it cannot be spelled, why."""
    arguments: tuple[str, ...] = ()
    autocast: torch.dtype | None = None
    runs: bool = True
    flip: str = ""
    """If it writes to a tensor that is no argument of the model, a unary operator that makes one.

    Compilers treat writes to an argument in a way of their own, and see through a clone.
    """


def spell(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], given: Collection[int | None]
) -> tuple[SpelledCall, list[Tensor]]:
    """With the tensors that its code names. `given` is the memory of the model's arguments."""
    tensors: dict[int, tuple[str, Tensor]] = {}

    def variable(tensor: Tensor) -> str:
        return tensors.setdefault(id(tensor), (f"x{len(tensors)}", tensor))[0]

    operator = operator_name(function)
    try:
        code = Speller(variable).call(function, args, kwargs)
    except Unprintable as error:
        return SpelledCall(operator, f"a case cannot be written for {error}", runs=False), []
    arguments = tuple(f"{name}: {type_of(tensor)}" for name, tensor in tensors.values())
    target, flip = args[0] if args and writes_first(operator, kwargs) else None, ""
    if isinstance(target, Tensor) and storage_of(target) not in given:
        flip = "-" if target.is_floating_point() or target.is_complex() else "~"
    spelled = SpelledCall(operator, code, arguments, Context.now().autocast, flip=flip)
    return spelled, [tensor for _, tensor in tensors.values()]


def copy_for_case(tensor: Tensor) -> Tensor:
    """With memory of its own, since all of a tensor's memory is saved."""
    if tensor.layout is not torch.strided:
        return tensor.detach().clone()
    return resolved(tensor).clone(memory_format=torch.contiguous_format)


def write_case(
    folder: Path, number: int, spelled: SpelledCall, tensors: Sequence[Tensor], model: Case
) -> Path | None:
    """The case has the name of its file. `tensors` are from `copy_for_case`."""
    if not spelled.runs:
        return None
    words = re.findall(r"[A-Za-z0-9]+", spelled.operator.removesuffix(".__get__"))
    homes = ("torch", "ops", "aten", "F", "Tensor", "default")
    stem = "".join(word.capitalize() for word in words if word not in homes) or "Tensor"
    file = folder / f"{stem}_{number}.py"
    dense = list(tensors)
    if spelled.flip:
        dense[0] = -dense[0] if spelled.flip == "-" else ~dense[0]
    if dense:
        torch.save(tuple(dense), file.with_suffix(".pt"))
    text = Printer(_sketch(spelled, model)).case(
        file.stem,
        f"One call in {model.name}, on its values there. {', '.join(spelled.arguments)}".strip(),
        arguments='torch.load(Path(__file__).with_suffix(".pt"))' if dense else "()",
        options=[f"timeout_seconds={model.timeout_seconds}"] * bool(model.timeout_seconds),
        setup=_importing(model) if spelled.operator.startswith("torch.ops.") else (),
    )
    file.write_text(text, encoding="utf-8")
    return file


def _sketch(spelled: SpelledCall, model: Case) -> Sketch:
    """Without calls: its tensors may be sparse or quantized, which a sketch's data cannot be."""
    code, results = f"y = {spelled.code}", ["y"]
    if spelled.operator == "Tensor.__setitem__":
        code, results = spelled.code, ["x0"] * bool(spelled.flip)
    if spelled.autocast:
        code = f'with torch.autocast("cpu", {spelled.autocast}): {code}'
    steps = [Step(code, spelled.operator)]
    if spelled.flip:
        why = "In the model it is no argument. This gives its values there."
        steps.insert(0, Step(f"x0 = {spelled.flip}x0  # {why}", "assignment"))
    method = Method([f"x{number}" for number in range(len(spelled.arguments))], steps, results)
    return Sketch({"forward": method}, [], without=model.without, tolerance=tolerance_of(model))


def _importing(case: Case) -> list[str]:
    """Lines that import a case's file, for an operator that is not PyTorch's own."""
    module = sys.modules[registry.REGISTERED_IN.get(case.name, case.definition.__module__)]
    file = Path(module.__file__ or "")
    depth = module.__name__.count(".") + (file.stem == "__init__")
    return [
        "# The model's file brings the operator.",
        "import importlib, sys",
        f"sys.path.append({str(file.parents[depth])!r})",
        f"importlib.import_module({module.__name__ if depth else file.stem!r})",
    ]
