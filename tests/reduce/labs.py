"""Writing a case for a lab, and reading what comes of it."""

import textwrap

from e2e.reduce.lab import case_info

HEAD = """\
import torch
from torch import nn
from torch.nn import functional as F
from e2e import annotate_args, function_case, register_test_case, training_case
"""


def write_case(folder, name, source, seconds=120):
    file = folder.resolve() / f"{name}-source.py"
    file.write_text(HEAD + textwrap.dedent(source))
    return case_info(name, file, seconds)


def codes(sketch):
    return [step.code for method in sketch.methods.values() for step in method.steps]
