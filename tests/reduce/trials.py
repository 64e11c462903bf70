"""Writing a case for trials, and reading what comes of it."""

import contextlib
import copy
import textwrap

from e2e.backend.discovery import BackendRef, choose_backends
from e2e.config import Config
from e2e.reduce.report_trials import ReportTrials
from e2e.sketch.trials import case_info

HEAD = """\
import torch
from torch import nn
from torch.nn import functional as F
from e2e import annotate_args, function_case, register_test_case, training_case
"""


def shared_trials():
    real = choose_backends(["torch-export", "refbackend", "iree-llvm-cpu", "tosa-iree"], Config())
    toy = BackendRef("toy", "tests.reduce.toys:Toy", "toy")

    def view(name):
        trials = copy.copy(shared)
        trials.backend = next(backend for backend in (toy, *real) if backend.name == name)
        trials.described, trials.restart = {name: shared.described[name]}, lambda: None
        return trials

    with contextlib.closing(ReportTrials(toy, real, Config())) as shared:
        yield view


def run_script(trials, script):
    """The exit status of a `repro.py`."""
    return trials.supervisor.call("tests.reduce.toys:run_main", script)


def write_case(folder, name, source, seconds=120):
    file = folder.resolve() / f"{name}-source.py"
    file.write_text(HEAD + textwrap.dedent(source))
    return case_info(name, file, seconds)


def codes(sketch):
    return [step.code for method in sketch.methods.values() for step in method.steps]
