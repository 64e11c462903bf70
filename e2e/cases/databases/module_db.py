"""Each module of `module_db`, in eval and in train."""

import copy
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from e2e import TestUtils
from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.reference.dropout import Masks
from e2e.reference.factory import seed
from e2e.torch_internals import databases

from .._inputs import randomised
from ._samples import NO_SAMPLE, Sample

MODES = ("eval", "train")
LEFT_OUT: dict[str, str] = {}


def build(info: Any, settings: Sample, sample: Sample, training: bool) -> nn.Module:
    settings = copy.deepcopy(settings)  # It may hold a module.
    module: nn.Module = info.module_cls(*settings.args, **settings.kwargs)
    if info.is_lazy:
        sample.call(module, sample.tensors())
    return randomised(module).train(training)


def two_calls(sample: Sample, module: Any, tu: TestUtils) -> None:
    for _ in range(2):
        sample.call(module, sample.tensors())


def obstacle(factory: Any, sample: Sample) -> str | None:
    if sample.empty or any(isinstance(arg, nn.utils.rnn.PackedSequence) for arg in sample.args):
        return NO_SAMPLE
    try:
        module = factory()
    except Exception:
        return NO_SAMPLE
    # The harness shares the masks of dropout, so only other random numbers are an obstacle.
    with Masks() as masks:
        sample.obstacle(module)
    with Masks(masks.drawn):
        reason = sample.obstacle(module)
    return reason or (None if sample.gives_values(module) else "its samples give only NaN")


def stem(info: Any) -> str:
    return f"ModuleDb_{info.formatted_name.removeprefix('nn_')}_"


def cases_of(info: Any) -> Iterator[Case]:
    return filter(None, (case_of(info, mode) for mode in MODES))


def case_of(info: Any, mode: str) -> Case | None:
    seed()
    training = mode == "train"
    inputs = info.module_inputs_func(
        info, device="cpu", dtype=torch.float32, requires_grad=False, training=training
    )
    pairs = [
        [Sample(part.args, part.kwargs) for part in (each.constructor_input, each.forward_input)]
        for each in inputs
        if each.forward_input is not None
    ]
    # The two modes start from opposite ends, and so differ in their options too.
    pairs = sorted(pairs[:: -1 if training else 1], key=lambda pair: pair[1].size < 2)
    reasons = []
    for settings, sample in pairs:
        factory = functools.partial(build, info, settings, sample, training)
        if reason := obstacle(factory, sample):
            reasons.append(reason)
            continue
        text = f"# module_db\n{info.name}({settings}).{mode}()({sample})\n"
        scenario = functools.partial(two_calls, sample)
        return Case(stem(info) + mode, factory, scenario, build, tier="full", description=text)
    LEFT_OUT[f"{info.name} in {mode}"] = min(reasons, default=NO_SAMPLE)
    return None


for _info in databases.test_database("module_db"):
    _make = functools.partial(cases_of, _info)
    registry.add_family(registry.Family(stem(_info), _make, " ".join(MODES)))
