"""Reading which operators a module of the torch dialect has."""

import re
from typing import Any

_OPERATION = re.compile(
    r"(?:= |^ *)torch\.((?:aten|prims?|torchvision)\.[\w.]+) (.*)", re.MULTILINE
)
_DTYPE = re.compile(r"!torch\.vtensor<(?:\[[^\]]*\]|\*),(\w+)")
_LABELS = {"i1": "bool", "ui8": "u8"}


def operators_in(module: Any) -> set[str]:
    """Each with the dtype of its first tensor, as in `aten.add.Tensor f32`."""
    found = set()
    for name, rest in _OPERATION.findall(module.operation.get_asm(large_elements_limit=1)):
        dtype = first[1] if (first := _DTYPE.search(rest)) else "number"
        found.add(f"{name} {_LABELS.get(dtype, dtype.removeprefix('s'))}")
    return found
