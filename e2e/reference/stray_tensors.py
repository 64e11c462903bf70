"""Finding who holds a tensor, where no variable of the module leads to it."""

import gc
import sys
import types
from collections import deque
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from torch import Tensor

from e2e.torch_internals import eager


def find(memory: Collection[Hashable], roots: Mapping[str, Any]) -> tuple[Hashable, str] | None:
    """The first of `memory` that the roots or any imported module lead to, and the way there.

    It may look at every object, which takes seconds. What only autograd holds is not found.
    """
    modules = {name: m for name, m in sys.modules.items() if isinstance(m, types.ModuleType)}
    parents: dict[int, Any] = {id(sys.modules): None}
    for starts in (roots, modules):
        names = {id(root): name for name, root in starts.items()}
        parents |= dict.fromkeys(names)
        queue = deque(starts.values())
        while queue:
            holder = queue.popleft()
            for item in gc.get_referents(holder):
                if (
                    id(item) in parents
                    or not gc.is_tracked(item)
                    or _is_code(item, starts is roots)
                ):
                    continue
                parents[id(item)] = holder
                if not issubclass(type(item), Tensor):
                    queue.append(item)
                elif (key := eager.memory_of(item)) in memory:
                    return key, _way(item, parents, names)
                else:
                    queue.append(attributes := vars(item))
                    parents[id(attributes)] = item
    return None


def _is_code(item: Any, near: bool) -> bool:
    """What leads away to everything else, and is better reached from the module that defines it."""
    kind = type(item)
    if issubclass(kind, types.ModuleType | types.FrameType):
        return True
    return near and (issubclass(kind, type) or (kind is dict and "__builtins__" in item))


def _way(item: Any, parents: Mapping[int, Any], names: Mapping[int, str]) -> str:
    steps = []
    while (holder := parents[id(item)]) is not None:
        table = holder if type(holder) is dict else getattr(holder, "__dict__", {})
        steps += [k for k, v in table.items() if v is item and isinstance(k, str)][:1]
        item = holder
    named = [step for step in reversed(steps) if not step.startswith("__")]
    return ".".join([names[id(item)], *named]).lstrip(".")
