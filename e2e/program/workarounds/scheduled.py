"""The optimizer's settings that a schedule changes, as arguments of a traced step.

As numbers they would be constants, and each value would need a compilation of its own.
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from e2e.reference.mode import Mode
from e2e.torch_internals.functions import FunctionMode

Key = tuple[int, str, int | None]
"""The number of a parameter group, a setting's name, and its position if it is in a tuple."""

_COMPARISONS = {
    spelling: getattr(operator, name)
    for name in ("eq", "ne", "lt", "le", "gt", "ge")
    for spelling in (name, f"__{name}__")
}
_FACTORS = {"add": "alpha", "sub": "alpha", "addcmul": "value", "addcdiv": "value"}
"""Functions whose second argument is multiplied by this keyword, which must be a number."""


@dataclass(frozen=True)
class Scheduled:
    values: Mapping[Key, Sequence[float]]
    """What each setting that changes is in each call."""
    dtype: torch.dtype = torch.float32

    @classmethod
    def of(cls, modes: Sequence[Mode], parameters: Sequence[Tensor]) -> "Scheduled":
        calls = [dict(_numbers(mode)) for mode in modes]
        values = {
            key: [float(call[key]) for call in calls]
            for key in calls[0]
            if all(key in call for call in calls) and len({call[key] for call in calls}) > 1
        }
        wide = any(parameter.dtype.to_real() is torch.float64 for parameter in parameters)
        return cls(values, torch.float64 if wide else torch.float32)

    def arguments(self, number: int) -> dict[str, Tensor]:
        """For the call of that number, by name."""
        return {
            f"{name}{'' if at is None else f'[{at}]'} of group {group}": torch.tensor(
                values[number], dtype=self.dtype
            )
            for (group, name, at), values in self.values.items()
        }

    def put_in(self, mode: Mode, values: Sequence[Any]) -> Mode:
        groups = [dict(group) for group in mode.groups]
        for (group, name, at), value in zip(self.values, values, strict=True):
            old = groups[group][name]
            groups[group][name] = value if at is None else (*old[:at], value, *old[at + 1 :])
        return replace(mode, groups=groups)


class AsNumbers(FunctionMode):
    """Lets an optimizer use the tensors that stand for its settings where it expects numbers."""

    def __init__(self, scheduled: Scheduled, tensors: Sequence[Tensor]) -> None:
        super().__init__()
        self._values = dict(zip(map(id, tensors), scheduled.values.values(), strict=True))

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs)
        if name in _COMPARISONS and id(args[0]) in self._values and _is_number(args[-1]):
            # As in `if momentum != 0`. If the calls differ in that, tracing fails.
            answers = {_COMPARISONS[name](each, args[1]) for each in self._values[id(args[0])]}
            if len(answers) == 1:
                return answers.pop()
        factor = _FACTORS.get(name.removesuffix("_"), "")
        if len(args) > 1 and isinstance(kwargs.get(factor), Tensor):
            args = args[0], args[1] * kwargs.pop(factor), *args[2:]
        return func(*args, **kwargs)


def _numbers(mode: Mode) -> Iterator[tuple[Key, float | int]]:
    for group, settings in enumerate(mode.groups):
        for name, value in settings.items():
            for at, each in enumerate(value) if isinstance(value, tuple) else [(None, value)]:
                if _is_number(each) or (isinstance(each, Tensor) and each.numel() == 1):
                    yield (group, name, at), float(each)


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int) and not isinstance(value, bool)
