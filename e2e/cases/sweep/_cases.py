"""A generated call as a case."""

import functools
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import nn

from e2e import TestUtils, annotate_args
from e2e.authoring.case import Case
from e2e.authoring.forms import FunctionModule
from e2e.operators.calls import LABELS, Call
from e2e.operators.programs import Program, program_of
from e2e.results.patterns import SWEEP
from e2e.torch_internals import schemas

from .._packs import pack_of

_SECONDS = 20


def prefix_of(operator: str) -> str:
    return f"{SWEEP}{operator.partition('.')[2]}."


def from_recipe(recipe: str) -> Case:
    rule, _, call = recipe.partition(" ")
    return case_of(rule, Call.parse(call))


def case_of(rule: str, call: Call) -> Case:
    """One call of one operator."""
    plain, operator = str(replace(call, values="plain")), schemas.operator_of(call.tested)
    number, overload = zlib.crc32(plain.encode()) % 10**6, call.tested.rpartition(".")[2]
    name = f"{prefix_of(operator)}{overload}.{_dtypes(call)}.{rule}.{number:06}"
    program = _programs(plain)[0]
    sizes = f"; the sizes {list(call.grown)} are dynamic" if call.grown else ""
    text = f"# {call.values} values in {program.types or 'constants'}{sizes}\n{program.source}"
    return Case(
        f"{name}.{call.values}",
        functools.partial(_module, plain, name),
        functools.partial(_scenario, call),
        case_of,
        _SECONDS,
        tier="full",
        operator=operator,
        direction="backward" if call.backward else "forward",
        description=text,
        program=name,
        pack=pack_of(text, bool(call.grown)),
        recipe=f"{rule} {call}",
    )


def _dtypes(call: Call) -> str:
    """Those of its data, and that which a cast or a factory is told to make."""
    labels = [operand.dtype for operand in call.data]
    made = call.arguments.get("dtype")
    if made in LABELS and (not labels or re.search(r"\._?to[_.]", call.function)):
        labels.append(LABELS[made])
    return "-".join(dict.fromkeys(labels)) or "none"


@functools.lru_cache(maxsize=256)
def _programs(plain: str) -> list[Program]:
    """At each of its sizes. Other values change nothing but their tensors."""
    call = Call.parse(plain)
    return [program_of(call, second) for second in (False, True)[: 1 + bool(call.grown)]]


def _module(plain: str, name: str) -> nn.Module:
    return FunctionModule(_function(plain, name))


@functools.lru_cache(maxsize=256)
def _function(plain: str, name: str) -> Callable[..., Any]:
    programs = _programs(plain)
    annotations = [
        ([n if n == m else -1 for n, m in zip(a.shape, b.shape, strict=True)], a.dtype, True)
        for a, b in zip(programs[0].tensors, programs[-1].tensors, strict=True)
    ]
    return annotate_args([None, *annotations])(programs[0].function(f"{name}.py"))


def _scenario(call: Call, module: Any, tu: TestUtils) -> None:
    for second in (False, True)[: 1 + bool(call.grown)]:
        module(*program_of(call, second).tensors)
