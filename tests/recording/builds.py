"""Folders that stand for builds of IREE: its two programs, and nothing of Python."""

from e2e import Pipeline
from e2e_backends.fronts import Fx
from e2e_backends.runtimes import Iree
from tests.as_user import write

REAL = Pipeline(Fx("torch"), Iree())().runtime.own_tools()
SUBTRACTS_WRONGLY = 'sed -i s/aten.sub.Tensor/aten.add.Tensor/ "$1" 2> /dev/null'


def build(folder, before=""):
    """`before` is a line of shell that is run before the compiler."""
    for name, first in (("iree-compile", before), ("iree-run-module", "")):
        text = f'#!/bin/sh\n{first}\nexec "{REAL.find(name)}" "$@"\n'
        write(folder / "tools" / name, text).chmod(0o755)
    return folder
