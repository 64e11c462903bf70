"""Builds of the real torch-mlir that differ from the installed wheel."""

import importlib.util
import os
import shutil
from pathlib import Path

from e2e_backends.runtimes.refbackend_passes import OUR_COPY

# LeakyRelu's slope, among others, is lost.
ONNX_IMPORTER_BUG = """

_all_attributes = NodeImporter.import_attributes
NodeImporter.import_attributes = lambda self, given: _all_attributes(
    self, [each for each in given if each.name != "alpha"]
)
"""

# One operator is imported as another.
SWAP_BUG = """

_right_name = _get_mlir_op_name_for_schema
_get_mlir_op_name_for_schema = lambda s: _right_name(s).replace("aten.{old}.", "aten.{new}.")
"""

# One operator is imported as another, but only straight after a certain third.
PAIR_BUG = """

_import_operator = GraphNodeImporter._import_torch_op_overload


def _planted(self, loc, node, *rest, **options):
    aten, before = torch.ops.aten, [each.target for each in node.all_input_nodes]
    if node.target is aten.{second} and aten.{first} in before:
        node.target = aten.{instead}
    return _import_operator(self, loc, node, *rest, **options)


GraphNodeImporter._import_torch_op_overload = _planted
"""

# As after a bump of LLVM: the work of one pass has moved to a new one.
MOVED_PASS = """

class PassManager(PassManager):
    @staticmethod
    def parse(text, context=None):
        text = text.replace("convert-cf-to-llvm", "cse").replace("lower-cf", "convert-cf-to-llvm")
        return PassManager.__base__.parse(text, context=context)
"""

_BACKEND = """
from torch_mlir.compiler_utils import run_pipeline_with_repro_report

from .abc import Backend


class RefBackendLinalgOnTensorsBackend(Backend):
    def compile(self, module):
        run_pipeline_with_repro_report(module, {pipeline!r}, "to LLVM")
"""


def build(folder, file, addition):
    """With `addition` at the end of one file. The others are links, as in a CMake build."""
    (installed,) = importlib.util.find_spec("torch_mlir").submodule_search_locations
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(installed, folder / "torch_mlir", copy_function=os.symlink, ignore=ignore)
    changed = folder / "torch_mlir" / file
    source = changed.read_text()
    changed.unlink()
    changed.write_text(source + addition)
    return folder


def add_pipeline(folder, new_name="lower-cf"):
    """The package in which torch-mlir lists its passes."""
    home = Path(folder, "torch_mlir_e2e_test/linalg_on_tensors_backends")
    home.mkdir(parents=True)
    pipeline = f"builtin.module({OUR_COPY.replace('convert-cf-to-llvm', new_name)})"
    (home / "abc.py").write_text("class Backend: ...")
    (home / "refbackend.py").write_text(_BACKEND.format(pipeline=pipeline))
    return home / "refbackend.py"
