"""Making a case's module, the same each time."""

import random

import numpy as np
import torch
from torch import nn

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.authoring.utils import TestUtils
from e2e.errors import InvalidCase
from e2e.reference.control_flow import uncompiled
from e2e.reference.snapshots import Copies, Rewind, Snapshot, ordinary
from e2e.reference.variables import Variables
from e2e.torch_internals import eager


def seed(value: int = 0) -> None:
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)


def host_generators() -> object:
    """The state of Python's and NumPy's random numbers, to tell whether any has been drawn."""
    _, key, *rest = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), rest


def instantiate(case: Case, dry_run: bool = False) -> nn.Module:
    """With `dry_run`, or if it is lazy, the scenario first has it make its parameters."""
    seed()
    with eager.empty_as_nan():
        module = case.factory()
    if not isinstance(module, nn.Module):
        raise InvalidCase(f"the factory gave {type(module).__name__}, not a torch.nn.Module")
    eager.unwrap_subclasses(module)
    if dry_run or eager.lazy_tensors(module):
        _dry_run(case, module)
    return module


def variables_of(case: Case, module: nn.Module) -> Variables:
    return Variables(module, registry.REGISTERED_IN.get(case.name, ""))


def _dry_run(case: Case, root: nn.Module) -> None:
    """Modules that gain parameters stay as the scenario leaves them; all else is put back."""
    variables, rewind = variables_of(case, root), Rewind()

    def note() -> None:
        scene = variables.look()
        live = ordinary(scene.values())
        rewind.note(Snapshot(scene, live, Copies().of(live)))

    sizes = {id(module): _size(module) for module in variables.modules.values()}
    note()
    rewind.note_module(root)
    seed()
    with uncompiled():
        case.scenario(root, TestUtils())
    note()
    grown = {id(m) for m in variables.modules.values() if _size(m) > sizes[id(m)]}
    rewind.run([variable for variable in rewind.variables() if id(variable.holder) not in grown])
    for unused in eager.lazy_tensors(root):
        unused.materialize((0,))


def _size(module: nn.Module) -> int:
    """How many tensors and children of its own it has that are ready for use."""
    own = [*module.parameters(recurse=False), *module.children()]
    lazy = isinstance(module, nn.modules.lazy.LazyModuleMixin) and module.has_uninitialized_params()
    return -1 if lazy else sum(not eager.is_lazy(each) for each in own)
