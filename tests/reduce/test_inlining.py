"""Live code, copied into a script, does there what it does here."""

import functools
import json as codec
import math
import os.path
from pathlib import Path

import pytest
import torch

import e2e
from e2e.reduce.repro import import_lines
from e2e.reduce.worker.inlining import Inliner
from e2e.reduce.worker.sources import Unwritable

SIZES = {"é": 1}
SIZES |= {"b": 2}


def scaled(value: "NotImported", factor: int = 2) -> dict[str, int]:  # noqa: F821
    return value * factor  # A comment stays.


class Base:
    unused = object()

    def compile(self):
        return [scaled(SIZES["é"]), codec.dumps(self.setting), os.path.normpath("a//b")]

    @property
    def setting(self):
        return self.sizes


class Derived(Base):
    def __init__(self, held):
        self.sizes, self.held = (1, "it's"), held

    def compile(self):
        return [*super().compile(), self.held, math.pi, e2e.Component("a").name, self.text()]

    def text(self):
        return """
        kept as it is"""


def copied(value, taken=()):
    inliner = Inliner({name: name for name in taken}, {})
    instance, code = inliner.instance(value), inliner.flush("compile")
    names = dict.fromkeys(taken)
    exec(script := f"{import_lines(inliner.imports)}\n{code}", names)
    assert all(names[name] is None for name in taken)
    return eval(instance, names), script


@pytest.mark.parametrize("taken", [(), ("scaled", "SIZES", "codec", "math", "Derived")])
@pytest.mark.parametrize("held", [None, {"a": [torch.float16]}, Path("a"), math.inf, math.sqrt])
def test_a_copy_gives_what_the_original_does(held, taken):
    copy, script = copied(Derived(held), taken)
    assert copy.compile() == Derived(held).compile()
    assert "# A comment stays." in script
    assert not any(word in script for word in ("import e2e", "from e2e", "unused", "__init__"))


def test_a_function_that_is_held_stays_a_plain_function():
    for held in (scaled, functools.partial(scaled, factor=2)):
        assert copied(Derived(held))[0].held(4) == 8


@pytest.mark.parametrize("held", [lambda: 1, torch.ones(1)])
def test_what_has_no_text_is_named(held):
    with pytest.raises(Unwritable, match=r"^Derived\.held: "):
        copied(Derived(held))
