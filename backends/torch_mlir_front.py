"""The front half of every backend that uses the torch-mlir wheel: FX import, then lowering."""

import abc
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar
from unittest import mock

from torch.export import ExportedProgram
from torch_mlir import fx, ir
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.extras.fx_importer import FxImporter

from e2e import Executable, Program, compile_stateless
from e2e.backend.stateless import Function
from e2e.backend.versions import loaded_versions
from e2e.program.export import result_dtypes, warm_up

from .arrays import to_array, to_tensors
from .mlir_context import SharedContext

# Operators that have a direct lowering, which their decomposition would keep from being used.
_KEPT = {"linalg-on-tensors": ["aten.adaptive_max_pool2d"]}

Runner = Callable[[list[Any]], list[Any]]
"""Runs compiled code on NumPy arrays, leaving in them whatever it wrote there."""


class TorchMlirBackend(abc.ABC):
    """Subclasses name an output dialect, and take the module on from there."""

    dialect: ClassVar[str]
    packages: ClassVar[Mapping[str, str]] = {"torch": "torch", "torch-mlir": "torch_mlir.fx"}
    flags: Sequence[str]

    @staticmethod
    def warm_up() -> None:
        warm_up(get_decomposition_table())

    def toolchain(self) -> Mapping[str, str]:
        return loaded_versions(self.packages)

    @abc.abstractmethod
    def build(self, module: Any) -> Any:
        """Compile a module of the dialect to an artifact."""

    @abc.abstractmethod
    def load(self, program: Program, name: str, artifact: Any) -> Runner: ...

    def to_bytes(self, artifact: Any) -> bytes:
        return bytes(artifact)

    def from_bytes(self, data: bytes) -> Any:
        return data

    def compile(self, program: Program) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Function:
            def build() -> Any:
                program.enter("import")
                with self._context.lend() as context:
                    module = self._lower(program, name, exported, context)
                    program.enter("compile")
                    return self.build(module)

            dtypes = result_dtypes(exported)
            settings = type(self), self.flags, name
            artifact = program._cache.compiled(settings, build, self.to_bytes, self.from_bytes)
            run = self.load(program, name, artifact)
            return lambda inputs: to_tensors(run([to_array(t) for t in inputs]), dtypes)

        return compile_stateless(program, compile_graph, decompositions=get_decomposition_table())

    @functools.cached_property
    def _context(self) -> SharedContext:
        return SharedContext()

    def _lower(self, program: Program, name: str, exported: ExportedProgram, context: Any) -> Any:
        def keep(dialect: str, module: Any) -> None:
            text = str(module)
            self._context.holds(text)
            program.artifact(f"{name}.{dialect}.mlir").write_text(text, encoding="utf-8")

        def imported(module: Any) -> None:
            keep("torch", module)
            program.enter("lower")

        # Its argument `fx_importer` would do, but that it makes a new context all the same.
        given = types.SimpleNamespace(**vars(ir) | {"Context": lambda: context})
        importer = functools.partial(_Importer, imported)
        with mock.patch.multiple(fx, create=True, ir=given, FxImporter=importer):
            module = fx.export_and_import(
                exported,
                output_type=self.dialect,
                decomposition_table={},
                func_name=name,
                backend_legal_ops=_KEPT.get(self.dialect),
            )
        keep(self.dialect, module)
        return module


class _Importer(FxImporter):  # type: ignore[misc]
    """Marks the point within `export_and_import` at which importing ends and lowering starts."""

    def __init__(self, imported: Callable[[Any], None], **options: Any) -> None:
        super().__init__(**options)
        self._imported = imported

    def import_frozen_program(self, *args: Any, **kwargs: Any) -> Any:
        function = super().import_frozen_program(*args, **kwargs)
        self._imported(self.module)
        return function
