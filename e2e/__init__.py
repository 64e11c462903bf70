"""The public Python API. Names are imported on first use, so that `import e2e` needs no torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from e2e.authoring.annotations import annotate_args as annotate_args
    from e2e.authoring.annotations import export as export
    from e2e.authoring.case import Tolerance as Tolerance
    from e2e.authoring.forms import function_case as function_case
    from e2e.authoring.forms import register_test_case as register_test_case
    from e2e.authoring.forms import training_case as training_case
    from e2e.authoring.utils import TestUtils as TestUtils
    from e2e.backend.components import Component as Component
    from e2e.backend.interface import Backend as Backend
    from e2e.backend.interface import Executable as Executable
    from e2e.backend.interface import Program as Program
    from e2e.backend.pipeline import IR as IR
    from e2e.backend.pipeline import Front as Front
    from e2e.backend.pipeline import Pipeline as Pipeline
    from e2e.backend.pipeline import Runtime as Runtime
    from e2e.backend.stateless import compile_stateless as compile_stateless
    from e2e.backend.stateless import warm_up_export as warm_up_export
    from e2e.backend.versions import loaded_versions as loaded_versions
    from e2e.program.entry import Entry as Entry

_HOMES = {
    "annotate_args": "authoring.annotations",
    "export": "authoring.annotations",
    "Tolerance": "authoring.case",
    "function_case": "authoring.forms",
    "register_test_case": "authoring.forms",
    "training_case": "authoring.forms",
    "TestUtils": "authoring.utils",
    "Backend": "backend.interface",
    "Entry": "program.entry",
    "Executable": "backend.interface",
    "Program": "backend.interface",
    "compile_stateless": "backend.stateless",
    "Pipeline": "backend.pipeline",
    "Front": "backend.pipeline",
    "Runtime": "backend.pipeline",
    "IR": "backend.pipeline",
    "Component": "backend.components",
    "loaded_versions": "backend.versions",
    "warm_up_export": "backend.stateless",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'e2e' has no attribute {name!r}")
    return getattr(importlib.import_module(f"e2e.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
