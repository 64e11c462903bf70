"""Plants a bug in a copy of torch-mlir's importer: `python tests/reduce/plant.py DIR`.

With DIR on `PYTHONPATH`, `convolution_backward` loses the negative part of its incoming gradient.
"""

import importlib.util
import sys
from pathlib import Path

ANCHOR = "        operation = _emit_operation(\n            mlir_op_name, result_types="
BUG = """\
        if target == torch.ops.aten.convolution_backward.default:
            operands[0] = _emit_operation(
                "torch.aten.relu", result_types=[operands[0].type], operands=operands[:1], loc=loc
            ).result
"""


def plant(overlay):
    """`torch_mlir` is a namespace package, so all else still comes from the installed wheel."""
    home = Path(next(iter(importlib.util.find_spec("torch_mlir").submodule_search_locations)))
    source = (home / "extras" / "fx_importer.py").read_text()
    assert ANCHOR in source, "the importer has changed; plant the bug elsewhere"
    copy = Path(overlay, "torch_mlir", "extras", "fx_importer.py")
    copy.parent.mkdir(parents=True)
    copy.write_text(source.replace(ANCHOR, BUG + ANCHOR))


if __name__ == "__main__":
    plant(sys.argv[1])
