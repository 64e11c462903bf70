"""torch-mlir's FX importer, and its lowering to one of its output dialects."""

import functools
import types
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

from torch.export import ExportedProgram
from torch_mlir import fx, ir
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.extras.fx_importer import FxImporter

from e2e import (
    IR,
    Component,
    Diagnosis,
    Executable,
    Front,
    Program,
    Recording,
    Runtime,
    compile_stateless,
    warm_up_export,
)

from .. import scripts
from ..arrays import Call, on_tensors, result_dtypes
from ..components import DECOMPOSITIONS, EXPORT, FX_IMPORTER, LOWERINGS
from ..diagnosis.torch_mlir import TorchMlir
from ..refusals import keeping_ir
from .decompositions import lines_for, rules_for
from .mlir_context import SharedContext
from .torch_dialect import operators_in

_OUTPUT_TYPES = {
    "torch": "raw",
    "linalg": "linalg-on-tensors",
    "tosa": "tosa",
    "stablehlo": "stablehlo",
}
# Operators that have a direct lowering, which their decomposition would keep from being used.
_KEPT = {"linalg": ["aten.adaptive_max_pool2d"]}
# Tools built on other commits of MLIR disagree on the syntax of TOSA and of `tm_tensor.scatter`.
_IN_GENERIC_FORM = ("torch", "linalg", "tosa")

_contexts: dict[str, SharedContext] = defaultdict(SharedContext)


class Fx(Front):
    """Each entry is a module of its own, with the state as arguments and results."""

    packages: Mapping[str, str] = {"torch": "torch", "torch-mlir": "torch_mlir.fx"}
    settings = ("decompositions", "decompose")
    decompose = ""

    def __init__(self, dialect: str, *, decompositions: str = "torch-mlir") -> None:
        if dialect not in _OUTPUT_TYPES:
            raise ValueError(f"Fx gives {', '.join(_OUTPUT_TYPES)}, not {dialect!r}")
        self.dialect, self.decompositions = dialect, decompositions

    def configured(self, runtime: Runtime) -> "Fx":
        if self.decompositions not in ("torch-mlir", "none"):
            raise ValueError(f"`decompositions` is torch-mlir or none, not {self.decompositions!r}")
        rules_for(self.decompose)
        return self

    def setup(self) -> Mapping[str, str]:
        return {} if self._decomposes else {"decompositions": "none"}

    def export_lines(self, workarounds: Collection[str]) -> str:
        lines = scripts.TORCH_MLIRS_TABLE * self._decomposes + lines_for(self.decompose)
        return scripts.FX_TO_FILE.format(lines=lines, output_type=_OUTPUT_TYPES[self.dialect])

    @property
    def _decomposes(self) -> bool:
        return self.decompositions != "none"

    @property
    def components(self) -> Sequence[Component]:
        lowering = [LOWERINGS[self.dialect]] if self.dialect in LOWERINGS else []
        return [EXPORT, *[DECOMPOSITIONS] * self._decomposes, FX_IMPORTER, *lowering]

    def warm_up(self) -> None:
        warm_up_export(get_decomposition_table())

    def compile(self, program: Program, build: Callable[[IR], Call]) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Any:
            dtypes = result_dtypes(exported)
            return on_tensors(program, self._built(program, name, exported, build), name, dtypes)

        own = get_decomposition_table() if self._decomposes else {}
        table: Any = {**own, **rules_for(self.decompose)} or "none"
        return compile_stateless(program, compile_graph, decompositions=table)

    def lower(self, name: str, exported: ExportedProgram) -> IR:
        functions = {name: len(result_dtypes(exported))}
        module = fx.export_and_import(
            exported,
            output_type=_OUTPUT_TYPES[self.dialect],
            decomposition_table={},
            func_name=name,
            backend_legal_ops=_KEPT.get(self.dialect),
        )
        text = module.operation.get_asm(print_generic_op_form=self.dialect in _IN_GENERIC_FORM)
        return IR(text.encode(), functions, module=module)

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: Runtime
    ) -> list[list[str]]:
        found = []
        for imported in (file for file in files if file.endswith(".torch.mlir")):
            lowered = imported.replace(".torch.", f".{_OUTPUT_TYPES[self.dialect]}.")
            reached, command = lowered in files, ["torch-mlir-opt", imported]
            if self.dialect in LOWERINGS:
                command.append(f"--pass-pipeline=builtin.module({','.join(self._pipelines)})")
            if self.dialect in _IN_GENERIC_FORM and "torch-mlir" not in runtime.packages:
                lowered = lowered.replace(".mlir", ".generic.mlir")
                command.append("--mlir-print-op-generic")
            found += [[*command, "-o", lowered], *runtime.commands(lowered, True) * reached]
        return found

    @property
    def _pipelines(self) -> tuple[str, str]:
        """The one within the torch dialect, and the one out of it."""
        kept = ",".join(_KEPT.get(self.dialect, ()))
        options = f"{{backend-legal-ops={kept}}}" if kept else ""
        return (
            f"torchdynamo-export-to-torch-backend-pipeline{options}",
            f"torch-backend-to-{_OUTPUT_TYPES[self.dialect]}-backend-pipeline",
        )

    def diagnose(self, recording: Recording, runtime: Runtime) -> Diagnosis | None:
        lowering = LOWERINGS.get(self.dialect)
        return TorchMlir(recording, runtime, self._pipelines, lowering).diagnose()

    def script(self, workarounds: Collection[str], runtime: Runtime) -> Mapping[str, str]:
        if scripts.CHANGE_THE_PROGRAM.intersection(workarounds) or self.setup() or self.decompose:
            return {}
        lines = scripts.FX.format(output_type=_OUTPUT_TYPES[self.dialect])
        foreign = self.dialect in _IN_GENERIC_FORM and "torch-mlir" not in runtime.packages
        return {"export": lines + scripts.IN_GENERIC_FORM * foreign, **runtime.script(True)}

    def _built(
        self, program: Program, name: str, exported: ExportedProgram, build: Callable[[IR], Call]
    ) -> Call:
        # The runtime may work on the module itself, and so fail within the context too.
        with _contexts[self.dialect].lend() as context:
            make = functools.partial(self._lower_in_stages, program, name, exported, context)
            return build(program.cached("import", make, name))

    def _lower_in_stages(
        self, program: Program, name: str, exported: ExportedProgram, context: Any
    ) -> IR:
        def keep(dialect: str, module: Any) -> None:
            text = str(module)
            _contexts[self.dialect].holds(text)
            program.artifact(f"{name}.{dialect}.mlir").write_text(text, encoding="utf-8")

        modules, operators, to_dialect = [], set[str](), vars(fx).get("lower_mlir_module")

        def imported(module: Any) -> None:
            modules.append(module)
            operators.update(operators_in(module))
            keep("torch", module)
            program.enter("lower")

        def decomposed(*args: Any, **kwargs: Any) -> Any:
            operators.update(operators_in(modules[0]))
            return to_dialect and to_dialect(*args, **kwargs)

        program.enter("import")
        # Its argument `fx_importer` would do, but that it makes a new context all the same.
        given = types.SimpleNamespace(**vars(ir) | {"Context": lambda: context})
        importer = functools.partial(_Importer, imported)
        with (
            mock.patch.multiple(
                fx, create=True, ir=given, FxImporter=importer, lower_mlir_module=decomposed
            ),
            keeping_ir(lambda: modules[0]),
        ):
            lowered = self.lower(name, exported)
        keep(_OUTPUT_TYPES[self.dialect], lowered.module)
        return replace(lowered, operators=sorted(operators) if self.dialect in LOWERINGS else ())


class _Importer(FxImporter):  # type: ignore[misc]
    """Marks the point within `export_and_import` at which importing ends and lowering starts."""

    def __init__(self, imported: Callable[[Any], None], **options: Any) -> None:
        super().__init__(**options)
        self._imported = imported

    def import_frozen_program(self, *args: Any, **kwargs: Any) -> Any:
        function = super().import_frozen_program(*args, **kwargs)
        self._imported(self.module)
        return function
