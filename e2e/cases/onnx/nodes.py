"""ONNX's own tests of its operators: a family for each file of them in the installed package."""

import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.isolation.listing import ONNX_NODES


def cases_of(file: str) -> Iterator[Case]:
    from ._node_tests import cases_in

    return cases_in(file)


if (_spec := importlib.util.find_spec("onnx")) and _spec.origin:
    for _file in sorted(Path(_spec.origin).parent.glob("backend/test/case/node/[!_]*.py")):
        _make = functools.partial(cases_of, _file.stem)
        _words = f"{_file.read_text('utf-8')} expanded ver"
        registry.add_family(registry.Family(f"{ONNX_NODES}{_file.stem}.", _make, _words, onnx=True))
