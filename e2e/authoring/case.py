"""What a case is, once registered."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch

from e2e.authoring.sizes import Dynamic, declared
from e2e.authoring.utils import TestUtils
from e2e.authoring.workarounds import Workaround
from e2e.results.records import TIERS

# A tag becomes a mark of the test, and pytest acts on these.
_PYTESTS_MARKS = ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings")


@dataclass(frozen=True)
class Tolerance:
    """A case's own bound on float differences: `atol + rtol * abs(eager)`."""

    _: KW_ONLY
    rtol: float = 0.0
    atol: float = 0.0
    reason: str

    def __post_init__(self) -> None:
        if not (0 <= self.rtol < 1 and 0 <= self.atol < math.inf):
            raise ValueError("a tolerance needs 0 <= rtol < 1 and a finite atol >= 0")
        if not self.reason.strip():
            raise ValueError("a tolerance needs a reason")


@dataclass(frozen=True)
class Case:
    name: str
    factory: Callable[[], torch.nn.Module]
    scenario: Callable[[Any, TestUtils], object]
    definition: Callable[..., Any]
    """The decorated function, for its file and source text."""
    timeout_seconds: float = 120
    tier: str = "default"
    tags: Sequence[str] = ()
    dynamic: Dynamic = ()
    tolerance: Tolerance | None = None
    without: Sequence[str] = ()
    check: Callable[[list[Any]], object] | None = None
    check_only: bool = False
    """Whether the check replaces the comparison of results, rather than adding to it."""
    statistical: Tolerance | None = None
    """For a case that returns statistics of random numbers, if it turns out to draw any."""
    operator: str = ""
    direction: str = ""
    """With `operator`, the cell of the support table that a generated case counts in."""
    description: str = ""
    """Shown in place of the source of `definition`, which says little of a generated case."""
    program: str = ""
    """Of a call that may be packed with others. Those that differ only in values share it."""
    pack: str = ""
    """Only programs that have the same one are packed together."""
    recipe: str = ""
    """From which its family can make it again, without the others."""
    onnx: bool = False
    """Whether it is an ONNX model, which only some backends read."""

    def __post_init__(self) -> None:
        # A name is a folder name and a `-k` expression as well.
        if not re.fullmatch(r"\w[\w.+-]*", self.name):
            raise ValueError(f"{self.name!r} cannot name a case: use letters, digits and _.+-")
        if self.tier not in TIERS:
            raise ValueError(f"{self.name}: tier is one of {', '.join(TIERS)}, not {self.tier!r}")
        if not isinstance(self.timeout_seconds, int | float) or not self.timeout_seconds > 0:
            raise ValueError(f"{self.name}: timeout_seconds must be a positive number")
        for option in ("tags", "without"):
            items = getattr(self, option)
            if not isinstance(items, list | tuple) or not all(isinstance(i, str) for i in items):
                raise TypeError(f"{self.name}: {option} takes a list of str")
        for tag in self.tags:
            if tag in _PYTESTS_MARKS or not tag or tag.startswith("_"):
                raise ValueError(f"{self.name}: pytest does not take {tag!r} for a plain tag")
        if not (self.check is None or callable(self.check)):
            raise TypeError(f"{self.name}: check takes a function of the results")
        try:
            declared(self.dynamic)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        if unknown := sorted(set(self.without) - set(Workaround)):
            known = ", ".join(Workaround)
            raise ValueError(f"{self.name}: no workaround is called {unknown[0]!r}: {known}")
        if not isinstance(self.check_only, bool) or (self.check_only and not self.check):
            raise TypeError(f"{self.name}: check_only is True or False, and True needs a check=")
        if not isinstance(self.tolerance, Tolerance | None):
            raise TypeError(f"{self.name}: tolerance takes an e2e.Tolerance")
