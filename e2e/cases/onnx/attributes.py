"""The sweep of ONNX's attributes: a family of models of one node for each operator."""

import functools
import importlib.util
from collections.abc import Iterator

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.isolation.listing import ONNX_SWEEP

from ._options import OPTIONS


def prefix_of(operator: str) -> str:
    return f"{ONNX_SWEEP}{operator}."


def cases_of(operator: str) -> Iterator[Case]:
    from ._one_node import case_with, combinations

    return (case_with(prefix_of(operator), operator, each) for each in combinations(operator))


def from_recipe(recipe: str) -> Case:
    from ._one_node import case_with, parsed

    operator, options = parsed(recipe)
    return case_with(prefix_of(operator), operator, options)


if all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
    for _operator, _groups in OPTIONS.items():
        _make, _words = functools.partial(cases_of, _operator), f"{_groups} plain"
        registry.add_family(
            registry.Family(prefix_of(_operator), _make, _words, from_recipe, onnx=True)
        )
