"""Each operator of `op_db`: forward, in place, backward, and in other dtypes."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.authoring.forms import FunctionModule
from e2e.reference.factory import seed
from e2e.torch_internals import databases, trees

from .._packs import pack_of
from ._gradients import Gradients
from ._samples import NO_SAMPLE, Sample

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "f64": torch.float64,
    "i64": torch.int64,
    "u8": torch.uint8,
    "bool": torch.bool,
}
# For an operator that does not take f32.
FALLBACKS = {"i64": torch.int64, "c64": torch.complex64}
WORDS = f"forward inplace backward negative broadcast options empty c64 {' '.join(DTYPES)}"
SAMPLES_SEEN = 100
LARGEST = 10_000

UNINITIALISED = "its results are uninitialised memory"
LEFT_OUT = {
    "resize_": UNINITIALISED,
    "resize_as_": UNINITIALISED,
    "as_strided.partial_views": "it reads memory outside its argument",
    "linalg.eig, backward": "eigenvectors have a free phase, on which the gradient would depend",
}
"""With the reason; more are added as cases are made."""


def samples(op: Any, dtype: torch.dtype, requires_grad: bool = False) -> list[Sample]:
    """The most telling first: several values, in several dimensions, and not very many."""
    seed()
    found = itertools.islice(op.sample_inputs_func(op, "cpu", dtype, requires_grad), SAMPLES_SEEN)
    made = [Sample((each.input, *each.args), dict(each.kwargs)).copied() for each in found]

    def dullness(sample: Sample) -> tuple[bool, ...]:
        tensors = [leaf for leaf in sample.leaves if isinstance(leaf, Tensor)]
        single = any(tensor.numel() == 1 for tensor in tensors)
        flat = not any(tensor.dim() > 1 for tensor in tensors)
        mixed = type(op).__name__ == "BinaryUfuncInfo" and len({t.shape for t in tensors}) > 1
        return sample.empty, sample.size < 2, sample.size > LARGEST, single, flat, mixed

    return sorted(made, key=dullness)


def kinds(op: Any, basic: Sample) -> dict[str, Callable[[Sample], bool]]:
    """What sets a sample apart from the basic one."""
    family = type(op).__name__

    def shapes(sample: Sample) -> set[torch.Size]:
        return {leaf.shape for leaf in sample.leaves if isinstance(leaf, Tensor) and leaf.dim()}

    def options(sample: Sample) -> set[str]:
        given = enumerate(sample.args)
        named = [*((str(place), value) for place, value in given), *sample.kwargs.items()]
        return {
            f"{name}={value}" if isinstance(value, bool | str) else name
            for name, value in named
            if value is not None and value is not False
        }

    broadcasts = family == "BinaryUfuncInfo" or op.name in ("where", "addcmul", "lerp", "matmul")
    return {
        "negative": lambda s: s.negative and not (s.empty or basic.negative),
        "broadcast": lambda s: broadcasts and not s.empty and len(shapes(s)) > len(shapes(basic)),
        "options": lambda s: not s.empty and bool(options(s) - options(basic)),
        # Elementwise operators share one lowering of shapes, which `add` and `abs` stand for.
        "empty": lambda s: s.empty and ("Ufunc" not in family or op.name in ("add", "abs")),
    }


def usable(function: Callable[..., Any], candidates: list[Sample]) -> Iterator[Sample]:
    return (sample for sample in candidates if sample.obstacle(function) is None)


def aten_name(op: Any) -> str:
    """The database's own name, for a function that PyTorch composes in Python."""
    plain = re.sub(r"^(nn\.functional|torch\.ops\.aten)\.|\.default$", "", op.name)
    names = (op.aten_name, plain.replace(".", "_"))
    return next((f"aten.{n}" for n in names if n and hasattr(torch.ops.aten, n)), op.name)


def stem(op: Any) -> str:
    return f"OpDb_{re.sub(r'[.-]', '_', op.full_name)}_"


def case_of(op: Any, suffix: str, sample: Sample, factory: Any, scenario: Any) -> Case:
    form = suffix.partition("_")[0]
    return Case(
        stem(op) + suffix,
        factory,
        scenario,
        case_of,
        tier="full",
        operator=aten_name(op) + "_" * (form == "inplace"),
        direction="backward" if form == "backward" else "forward",
        description=f"# op_db, {form}\n{op.name}({sample})\n",
    )


def call_of(op: Any, suffix: str, function: Callable[..., Any], sample: Sample) -> Case:
    factory = functools.partial(FunctionModule, lambda *inputs: sample.call(function, inputs))
    case = case_of(op, suffix, sample, factory, lambda module, tu: module(*sample.tensors()))
    if suffix.startswith("inplace"):  # Where a write lands depends on what else needs memory.
        return case
    results = trees.flatten(sample.call(function, sample.tensors()))[0]
    dtypes = [getattr(result, "dtype", None) for result in results]
    return replace(case, program=case.name, pack=pack_of(f"{case.description} {dtypes}"))


def forward(op: Any, label: str, dtype: torch.dtype, varied: bool) -> Iterator[Case]:
    candidates = samples(op, dtype)
    filled = [sample for sample in candidates if not sample.empty]
    basic = next((sample for sample in usable(op.op, filled) if sample.gives_values(op.op)), None)
    if basic is None:
        if varied:
            reasons = (reason for s in filled if (reason := s.obstacle(op.op)))
            LEFT_OUT[op.full_name] = min(reasons, default=NO_SAMPLE)
        return
    yield call_of(op, f"forward_{label}", op.op, basic)
    if not varied:
        return
    taken = [basic]
    for kind, belongs in kinds(op, basic).items():
        fitting = [s for s in candidates if belongs(s) and not any(s is t for t in taken)]
        telling = (s for s in usable(op.op, fitting) if s.empty or s.gives_values(op.op))
        if sample := next(telling, None):
            taken.append(sample)
            yield call_of(op, f"forward_{label}_{kind}", op.op, sample)
    if op.inplace_variant and (sample := next(usable(op.inplace_variant, filled), None)):
        yield call_of(op, f"inplace_{label}", op.inplace_variant, sample)


def backward(op: Any) -> Iterator[Case]:
    differentiable = torch.float32 in op.supported_backward_dtypes("cpu")
    if not differentiable or f"{op.full_name}, backward" in LEFT_OUT:
        return
    for sample in usable(op.op, samples(op, torch.float32, requires_grad=True)):
        if (gradients := Gradients(op.op, sample)).exist():
            yield case_of(op, "backward_f32", sample, gradients.factory, gradients.scenario)
            return


def cases_of(op: Any) -> Iterator[Case]:
    supported = op.supported_dtypes("cpu")
    every = type(op).__name__ in ("UnaryUfuncInfo", "BinaryUfuncInfo", "ReductionOpInfo")
    choices = [item for item in {"f32": torch.float32, **FALLBACKS}.items() if item[1] in supported]
    if op.has_nondeterministic_output and "empty" in op.name:
        LEFT_OUT[op.full_name] = UNINITIALISED
    elif not choices:
        LEFT_OUT[op.full_name] = "on the CPU it takes none of f32, int64 and complex64"
    elif op.full_name not in LEFT_OUT:
        yield from forward(op, *choices[0], varied=True)
    if op.full_name in LEFT_OUT:
        return
    yield from backward(op)
    for label, dtype in DTYPES.items() if every else ():
        if dtype in supported and label != choices[0][0]:
            yield from forward(op, label, dtype, varied=False)


for _op in databases.test_database("op_db"):
    registry.add_family(registry.Family(stem(_op), functools.partial(cases_of, _op), WORDS))
