"""The operator behind a refusal whose diagnostic names only one of its operands.

When no pattern lowers an operator, it stays in the IR with the constants that it takes. The pass
that checks for what is left complains of the first thing that it finds, which is a constant.
"""

import re
from typing import NamedTuple

from e2e.results.same_failure import OPERAND

_OPERATION = re.compile(r'^\s*(?:%[^=\n]+= )?"?(torch\.[\w.]+)(.*)', re.MULTILINE)
_UNREGISTERED = re.compile(r'name = "([\w.]+)"|^ "([\w.]+)"')


class Unlowered(NamedTuple):
    operator: str
    line: str
    """Of the IR, with the operator's location."""


def first_unlowered(ir: str) -> Unlowered | None:
    for found in _OPERATION.finditer(ir):
        if not OPERAND.fullmatch(found[1]):
            named = found[1] == "torch.operator" and _UNREGISTERED.search(found[2])
            return Unlowered((named[1] or named[2]) if named else found[1], found[0].strip())
    return None
