"""Programs built from places where a wrong value might hide."""

import collections
import dataclasses
import tempfile
import types
from pathlib import Path
from unittest import mock

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from e2e import register_test_case
from e2e.authoring import registry
from tests.in_process import Altered, WrongSums, outer_sum, run_here


@dataclasses.dataclass
class Plain:
    item: object


@dataclasses.dataclass(slots=True)
class Slotted:
    item: object


Pair = collections.namedtuple("Pair", "first second")
GLOBAL = []

WRAPPERS = {
    "list": lambda v: [0, v],
    "tuple": lambda v: (v, None),
    "dict": lambda v: {"key": v},
    "deque": lambda v: collections.deque([v]),
    "named tuple": lambda v: Pair("text", v),
    "dataclass": Plain,
    "slots": Slotted,
    "object": lambda v: types.SimpleNamespace(item=v),
}
SURROUNDINGS = {
    "nothing": lambda t: t,
    "large fill": lambda t: F.pad(t, (0, 30), value=-1e9),
    "least fill": lambda t: F.pad(t, (0, 30), value=torch.finfo().min),
    "zeros": lambda t: F.pad(t, (0, 30)),
    "tiny beside ones": lambda t: F.pad(t * 1e-12, (0, 30), value=1),
    "bf16": lambda t: torch.cat([t, F.silu(torch.linspace(1, 2, 32).bfloat16()).view(4, 8)], 1),
    "a step of floor": lambda t: torch.cat([t, (torch.full((4, 1), 0.1) * 30).floor()], 1),
}
# What holds the value: how to make it, and how a call puts the value there.
HOLDERS = {
    "rebound key": (lambda: {"k": torch.ones(2)}, lambda h, v: h.__setitem__("k", v)),
    "new key": (dict, lambda h, v: h.__setitem__(len(h), v)),
    "appended": (list, list.append),
    "field": (lambda: Plain(None), lambda h, v: setattr(h, "item", v)),
    "slot": (lambda: Slotted(torch.ones(2)), lambda h, v: setattr(h, "item", v)),
    "nested": (lambda: (Plain([{}]),), lambda h, v: h[0].item[0].update(k=v)),
}
PLACES = ["result", "argument", "attribute", "closure", "global"]
ROUTES = {
    "call": lambda module: module[0],
    "to": lambda module: module.to("cpu")[0],
    "float": lambda module: module[0].float().forward,
    "children": lambda module: next(module.children()),
    "iteration": lambda module: next(iter(module)),
    "modules": lambda module: list(module.modules())[1],
}


class Hides(nn.Module):
    def __init__(self, place, holder, disguise):
        super().__init__()
        self.place, self.disguise, (make, self.store) = place, disguise, HOLDERS[holder]
        self.holder, enclosed = make(), make()
        self.enclosed = lambda: enclosed

    def forward(self, x, holder, hide):
        if not hide:
            return x + 1
        value = self.disguise(outer_sum(x))
        if self.place == "result":
            return x + 1, value
        if self.place == "global":
            GLOBAL.append(value)
        else:
            holders = {"argument": holder, "attribute": self.holder, "closure": self.enclosed()}
            self.store(holders[self.place], value)
        return x + 1


def one_of(options):
    return st.sampled_from(list(options))


@settings(max_examples=60)
@given(
    place=one_of(PLACES),
    holder=one_of(HOLDERS),
    wrappers=st.lists(one_of(WRAPPERS), max_size=3),
    surroundings=one_of(SURROUNDINGS),
    route=one_of(ROUTES),
    calls=st.lists(st.booleans(), max_size=2),
)
def test_a_planted_fault_is_always_seen_and_none_is_imagined(
    place, holder, wrappers, surroundings, route, calls
):
    def disguise(value):
        value = SURROUNDINGS[surroundings](value)
        for wrapper in wrappers:
            value = WRAPPERS[wrapper](value)
        return value

    with mock.patch.object(registry, "CASES", {}), tempfile.TemporaryDirectory() as folder:

        @register_test_case(lambda: nn.Sequential(Hides(place, holder, disguise)))
        def Hidden(module, tu):
            argument = HOLDERS[holder][0]()
            for hide in [*calls, True]:
                ROUTES[route](module)(tu.rand(4, 4), argument, hide)

        right, wrong = (
            run_here(registry.CASES["Hidden"], Path(folder), backend, fast=False)
            for backend in (Altered(), WrongSums(Altered()))
        )
    assert (right.outcome, wrong.outcome) == ("pass", "mismatch"), (right.message, wrong.message)
