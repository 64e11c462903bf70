"""Which operators a case calls, or may hand to an importer once PyTorch has decomposed them."""

import contextlib
import difflib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.registry import Family
from e2e.errors import UserError
from e2e.isolation.listing import CATALOGUE, CaseInfo
from e2e.operators import seeds
from e2e.reference.instance import Instance
from e2e.reference.trace import record
from e2e.torch_internals import schemas, trees
from e2e.torch_internals.operators import OperatorMode

INDEX = CATALOGUE / "reach.txt"
"""What the catalogue's cases and families reach, since finding out means running them all."""


def check_operators(operators: Sequence[str]) -> None:
    for operator in operators:
        if operator.startswith(("aten.", "torchvision.")) and not _exists(operator):
            close = difflib.get_close_matches(operator, seeds.operators(), 1)
            hint = "".join(f"; did you mean {name}?" for name in close)
            raise UserError(f"--operator: PyTorch has no operator {operator}{hint}")


def may_reach(family: Family, operators: Sequence[str]) -> bool:
    if operators and family.onnx:
        return any(operator.startswith("onnx.") for operator in operators)
    reached = indexed().get(family.prefix)
    return not operators or reached is None or not reached.isdisjoint(operators)


def reaching(
    infos: Sequence[CaseInfo], operators: Sequence[str], find: Callable[[CaseInfo], Case]
) -> list[CaseInfo]:
    """Those that reach one of the operators."""
    surveyed: dict[str, frozenset[str]] = {}

    def reached(info: CaseInfo) -> frozenset[str]:
        if info.in_catalogue and info.name in indexed():
            return indexed()[info.name]
        if (key := info.program or info.name) not in surveyed:
            surveyed[key] = frozenset(() if info.downloads or info.onnx else survey(find(info)))
        return surveyed[key]

    return [i for i in infos if i.operator in operators or not reached(i).isdisjoint(operators)]


@functools.cache
def indexed() -> Mapping[str, frozenset[str]]:
    rows = (line.split() for line in INDEX.read_text("utf-8").splitlines() if line[0] != "#")
    return {name: frozenset(n if "." in n else f"aten.{n}" for n in rest) for name, *rest in rows}


def survey(case: Case) -> set[str]:
    """By running it in eager. One that fails there reaches what it had come to."""
    found: set[str] = set()

    def watch(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        found.update(_through(function, args, kwargs))
        return function(*args, **kwargs)

    @contextlib.contextmanager
    def around(number: int) -> Iterator[None]:
        with OperatorMode(watch):
            yield

    with contextlib.suppress(Exception):
        trace = record(case, digest=False)
        # The composite operators, which PyTorch has run as others before a mode sees them.
        names = {name.partition(".")[0] for name in trace.calls[-1].functions}
        found.update(
            filter(_exists, (f"aten.{n}" for name in names for n in (name, name.strip("_"))))
        )
        Instance(case, trace).repeat(trace.calls, around)
    return found | {name[:-1] for name in found if name[-1] == "_" != name[-2]}


_decomposed: dict[str, set[str]] = {}


def _through(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> set[str]:
    """The operator, and all that this call of it can be decomposed into."""
    own = {schemas.operator_of(function)} if not str(function).startswith("prims.") else set()
    if (rule := schemas.decomposition(function)) is None:
        return own
    leaves, structure = trees.flatten((args, kwargs))
    key = repr((function, [(v.shape, v.dtype) if isinstance(v, Tensor) else v for v in leaves]))
    if key not in _decomposed:
        found = _decomposed[key] = own

        def watch(inner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            found.update(_through(inner, args, kwargs))
            return inner(*args, **kwargs)

        with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
            copies = [v.detach().clone() if isinstance(v, Tensor) else v for v in leaves]
            args, kwargs = trees.unflatten(copies, structure)
            with OperatorMode(watch):
                rule(*args, **kwargs)
    return _decomposed[key]


def _exists(operator: str) -> bool:
    with contextlib.suppress(AttributeError):
        return hasattr(schemas.overload(operator), "overloads")
    return False
