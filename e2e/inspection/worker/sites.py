"""Naming the operation that is running: its module, its source line and its key."""

import re
from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.inspection.records import Key, Site
from e2e.libraries import is_library, is_ours
from e2e.reference.calls import Trace
from e2e.reference.instance import Instance
from e2e.sketch.records import Origin
from e2e.sketch.worker.origins import Origins, origin_at, stack
from e2e.torch_internals.operators import tensors_in

_NO_VALUE = re.compile(r"empty(_\w+)?$|\.(requires_grad_|__set__)$|\.(grad|_base)\.__get__$")


class Sites(Origins):
    def __init__(self, case: Case, trace: Trace) -> None:
        super().__init__(case, trace)
        self._seen: Counter[tuple[str, str, int, str]] = Counter()
        self._paths: tuple[Instance | None, dict[int, str]] = None, {}

    def here(self) -> Site:
        origin = self.among(frames := _frames_of_the_call())
        caller = self._caller(frames) if is_library(origin.file) else None
        return Site(origin.file, origin.line, origin.text, origin.role, self._path(frames), caller)

    def start_call(self) -> None:
        self._seen.clear()

    def key(self, site: Site, operator: str) -> Key:
        """Ask once for each operation that gives a value."""
        # Where a layer was made is known only if that was watched.
        place = site.module, *(("", 0) if site.role else (site.file, site.line)), operator
        self._seen[place] += 1
        return *place, self._seen[place]

    def _path(self, frames: Sequence[FrameType]) -> str:
        if not frames:
            return ""
        if (instance := frames[-1].f_locals["self"]) is not self._paths[0]:
            named = reversed(instance.modules.items())
            self._paths = instance, {id(module): name for name, module in named}
        methods = (frame for frame in frames if frame.f_code.co_varnames[:1] == ("self",))
        paths = (self._paths[1].get(id(frame.f_locals.get("self"))) for frame in methods)
        return next((path for path in paths if path is not None), "")

    @staticmethod
    def _caller(frames: Sequence[FrameType]) -> Origin | None:
        for file, line in ((frame.f_code.co_filename, frame.f_lineno) for frame in frames):
            if not (is_library(file) or is_ours(file)):
                return origin_at(file, line)
        return None


def values_of(operator: str, args: Sequence[Any], result: Any) -> list[Tensor]:
    """The tensors that an operation has computed or written."""
    if _NO_VALUE.search(operator):
        return []
    return [args[0][args[1]]] if operator == "Tensor.__setitem__" else list(tensors_in(result))


def _frames_of_the_call() -> list[FrameType]:
    """Up to where the harness called the module. There are none in a traced training step."""
    frames = []
    for frame in stack():
        frames.append(frame)
        if frame.f_code is Instance.perform.__code__:
            return frames
    return []
