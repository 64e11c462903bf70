"""Which passes take linalg to LLVM: those of the torch-mlir under test, or else our copy.

They are listed in Python, in the package `torch_mlir_e2e_test`. A build directory has that package,
and a wheel does not. They change with LLVM, so our copy may not fit another release.
"""

import hashlib
import importlib
import os
import re
import sys
import types
from pathlib import Path
from unittest import mock

import torch_mlir.ir

from e2e import loaded_versions

_CHECKOUT = "TORCH_E2E_CHECKOUT"
_FILE = Path("torch_mlir_e2e_test", "linalg_on_tensors_backends", "refbackend.py")
_IN_CHECKOUT = Path("projects", "pt1", "python")

# The passes that the reference backend of this release runs, in its order.
_COPIED_RELEASE = "20261001"
_ON_TENSORS = """
    func.func(linalg-generalize-named-ops) func.func(linalg-fuse-elementwise-ops)
    convert-shape-to-std
"""
_TO_BUFFERS = """
    sparse-assembler{direct-out} sparsification-and-bufferization sparse-storage-specifier-to-llvm
    func.func(expand-realloc) func.func(refback-generalize-tensor-pad)
    func.func(refback-generalize-tensor-concat) func.func(tm-tensor-bufferize)
"""
_ONE_SHOT = (
    "one-shot-bufferize{copy-before-write bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)
_TO_LLVM = """
    refback-mlprogram-bufferize func.func(buffer-deallocation-pipeline) inline
    refback-munge-calling-conventions func.func(tm-tensor-to-loops)
    func.func(refback-munge-memref-copy) func.func(convert-linalg-to-loops) func.func(lower-affine)
    convert-scf-to-cf generate-runtime-verification func.func(refback-expand-ops-for-llvm)
    func.func(arith-expand) func.func(convert-math-to-llvm) convert-math-to-libm
    expand-strided-metadata finalize-memref-to-llvm lower-affine convert-scf-to-cf
    convert-bufferization-to-memref finalize-memref-to-llvm func.func(convert-arith-to-llvm)
    convert-vector-to-llvm convert-func-to-llvm convert-cf-to-llvm convert-complex-to-llvm
    reconcile-unrealized-casts
"""
OUR_COPY = ",".join([*_ON_TENSORS.split(), *_TO_BUFFERS.split(), _ONE_SHOT, *_TO_LLVM.split()])


def choose() -> tuple[str, dict[str, str]]:
    """The passes, and what the results are to say of them."""
    if checkout := os.environ.get(_CHECKOUT):
        file = Path(checkout, _IN_CHECKOUT, _FILE).expanduser()
        if not file.is_file():
            raise ValueError(f"{_CHECKOUT} names no torch-mlir checkout: there is no {file}")
        return _described(_passes_in(file), "the checkout's")
    # Not resolved: the files of a build directory are links into the sources.
    file = Path(torch_mlir.ir.__file__).parents[1] / _FILE
    why = "this torch-mlir brings none"
    if file.is_file():
        try:
            return _described(_passes_in(file), "the build's own")
        except ValueError as error:
            why = str(error)
    passes, facts = _described(OUR_COPY, "torch-e2e's copy")
    if loaded_versions({"torch-mlir": "torch_mlir.fx"})["torch-mlir"] != _COPIED_RELEASE:
        facts["caution"] = (
            f"this may be drift: the passes after linalg are a copy of those of torch-mlir "
            f"{_COPIED_RELEASE}, as {why}. To use its own, name its checkout in {_CHECKOUT}, "
            "or give the gate --candidate-checkout"
        )
    return passes, facts


def _described(passes: str, whose: str) -> tuple[str, dict[str, str]]:
    digest = hashlib.sha256(passes.encode()).hexdigest()[:12]
    return passes, {"pipeline": f"{whose} (passes {digest})"}


def _passes_in(file: Path) -> str:
    """Has its backend compile nothing, and notes what that runs. The list has had several names."""
    package = types.ModuleType("_torch_mlir_reference_backend")
    package.__path__ = [str(file.parent)]
    sys.modules[package.__name__] = package
    run = mock.Mock()
    try:
        module = importlib.import_module(f"{package.__name__}.{file.stem}")
        vars(module)["run_pipeline_with_repro_report"] = run
        module.RefBackendLinalgOnTensorsBackend().compile(None)
    except Exception as error:
        raise ValueError(f"{file} does not load ({type(error).__name__}: {error})") from None
    finally:
        for name in [name for name in sys.modules if name.startswith(package.__name__)]:
            del sys.modules[name]
    given = [value for call in run.call_args_list for value in (*call.args, *call.kwargs.values())]
    found = [re.fullmatch(r"(?s)builtin\.module\((.+)\)", str(value).strip()) for value in given]
    if not any(found):
        raise ValueError(f"{file} runs no pipeline that can be read")
    return ",".join(pipeline[1] for pipeline in found if pipeline)
