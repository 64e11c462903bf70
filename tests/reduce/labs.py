"""Starting a lab, and giving it a case."""

import contextlib
import textwrap

from e2e.config import Config
from e2e.engine.discovery import choose_backends
from e2e.reduce.evidence import witnesses
from e2e.reduce.lab import Lab, case_info

HEAD = """\
import torch
from torch import nn
from torch.nn import functional as F
from e2e import annotate_args, function_case, register_test_case, training_case
"""


def open_lab(name, *, witnessed=False):
    (backend,) = choose_backends([name], Config())
    return contextlib.closing(Lab(backend, witnesses(Config()) if witnessed else [], Config()))


def write_case(folder, name, source, seconds=120):
    file = folder.resolve() / f"{name}-source.py"
    file.write_text(HEAD + textwrap.dedent(source))
    return case_info(name, file, seconds)


def codes(sketch):
    return [step.code for method in sketch.methods.values() for step in method.steps]
