"""Which operators of the torch dialect a run has lowered, and which torch-mlir could have."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from e2e.errors import UserError
from e2e.results.records import Result

_DEFINITIONS = Path("include/torch-mlir/Dialect/Torch/IR/GeneratedTorchOps.td")
_LINALG = Path("lib/Conversion/TorchToLinalg")
_DECOMPOSITIONS = Path("lib/Dialect/Torch/Transforms/DecomposeComplexOps.cpp")


def lowered(results: Iterable[Result]) -> dict[str, list[str]]:
    """For each operator, as in `aten.add.Tensor`, the dtypes in which it was compiled."""
    found = defaultdict(set)
    for result in results:
        for operator, _, dtype in (each.partition(" ") for each in result.lowered):
            found[operator].add(dtype)
    return {operator: sorted(dtypes) for operator, dtypes in sorted(found.items())}


def implemented(checkout: Path) -> Mapping[str, set[str]]:
    """By what they have, the operators that a checkout's sources name in a pattern."""
    for part in (_DEFINITIONS, _LINALG, _DECOMPOSITIONS):
        if not (checkout / part).exists():
            raise UserError(f"{checkout} is no checkout of torch-mlir: it has no {part}")
    names = dict(
        re.findall(r'def Torch_(\w+) : Torch_Op<"([\w.]+)"', _text(checkout / _DEFINITIONS))
    )

    def named(pattern: str, files: Iterable[Path]) -> set[str]:
        lists = (each for file in files for each in re.findall(pattern, _text(file)))
        return {names[word] for each in lists for word in re.findall(r"\w+", each) if word in names}

    return {
        "a lowering to linalg": named(r"addIllegalOp<([^>]+)>", (checkout / _LINALG).glob("*.cpp")),
        "a decomposition": named(
            r"(?:OpRewritePattern|IsIllegal<\s*\w+)<([^>]+)>", [checkout / _DECOMPOSITIONS]
        ),
    }


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")
