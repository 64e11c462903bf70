"""From an ONNX model to MLIR, with torch-mlir's importer or IREE's copy of it."""

import json
import re
from pathlib import Path
from typing import Any

import onnx

_FRAME = re.compile(r'File "([^"]+\.py)", line (\d+)')
_NAMED = re.compile(r'loc\("([^"]*)"\)')


def imported(importer: Any, context: Any, content: bytes, kept: Path) -> str:
    """The module as text, located at the lines of the user's source that the model names.

    It is also written to `kept`, without locations.
    """
    model = onnx.load_from_string(content)
    info = importer.ModelInfo(model)
    module = info.create_module(context=context)
    importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
    module.operation.verify()
    kept.write_text(str(module), encoding="utf-8")
    places = {
        node.name: f"loc({json.dumps(frames[-1][0], ensure_ascii=False)}:{frames[-1][1]}:0)"
        for node in model.graph.node
        for fact in node.metadata_props
        if fact.key.endswith(".stack_trace") and (frames := _FRAME.findall(fact.value))
    }
    text = module.operation.get_asm(enable_debug_info=True)
    return _NAMED.sub(lambda named: places.get(named[1], named[0]), text)
