"""The smallest fault in one layer that the suite sees, beside PyTorch's own rule.

Exits with 1 if PyTorch's rule sees a fault that is smaller than the smallest that the suite sees.
"""

import argparse
import bisect
import contextlib
import copy
import functools
import logging
import sys
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch._dynamo.utils import same
from torch.nn import functional as F

from benchmarks.precision.networks import NETWORKS
from e2e.authoring.case import Case
from e2e.isolation.replay import Uncompiled
from e2e.isolation.runner import run_case
from e2e.reference.trace import record
from e2e.torch_internals.eager import unwatched

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SIZES = [1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.02, 0.05, 0.2, 0.5]


def scale(size, layer, x, y):
    return (y.float() * (1 + size)).to(y.dtype)


def bias(size, layer, x, y):
    """Relative to the root mean square of the result."""
    return (y.float() + size * y.float().square().mean().sqrt()).to(y.dtype)


def dropped(size, layer, x, y):
    """The last input channels are left out of each sum: this share of them, and at least one."""
    dim = 1 if isinstance(layer, nn.Conv2d) else -1
    count = max(1, round(size * x.shape[dim]))
    kept = x.clone()
    kept.narrow(dim, -count, count).zero_()
    return layer.forward(kept)


def narrow(size, layer, x, y):
    """The sum is rounded after each term: to the layer's own dtype, or to f16 in an f32 layer."""
    dtype = torch.float16 if y.dtype is torch.float32 else y.dtype
    if convolves := isinstance(layer, nn.Conv2d):
        x = F.unfold(x, layer.kernel_size, padding=layer.padding, stride=layer.stride).mT
    total = torch.zeros(()) if layer.bias is None else layer.bias
    for term, weight in zip(x.float().unbind(-1), layer.weight.flatten(1).float().T, strict=True):
        total = (total + term[..., None] * weight).to(dtype)
    return (total.mT.reshape(y.shape) if convolves else total).to(y.dtype)


FAULTS = {scale: SIZES, bias: SIZES, dropped: [0, 0.02, 0.05, 0.2, 0.5], narrow: [0]}


class Planted:
    """Eager PyTorch as a backend, with a fault for as long as it is called."""

    def __init__(self, layer, fault):
        self._layer, self._fault = layer, fault

    def compile(self, program):
        self._plain = Uncompiled(program)
        self.state = self._plain.state
        return self

    def call(self, entry, args):
        with self.faulty():
            return self._plain.call(entry, args)

    @contextlib.contextmanager
    def faulty(self):
        def hook(layer, args, result):
            with unwatched():  # The fault's own steps are no layers.
                return self._fault(layer, args[0], result)

        with self._layer.register_forward_hook(hook), torch.no_grad():
            yield


class Network:
    def __init__(self, name, dtype):
        torch.manual_seed(0)
        module, self._path, x = NETWORKS[name]()
        self._module = module.eval().requires_grad_(False).to(dtype)
        self._x = x.to(dtype) if x.is_floating_point() else x
        wide = self._x.double() if x.is_floating_point() else x
        self._exact = copy.deepcopy(module).double()(wide)

        def scenario(module, tu):
            module(self._x)

        self._case = Case(name, lambda: module, scenario, scenario)
        self._trace = record(self._case)
        self._eager = module(self._x)

    def ours(self, fault):
        with tempfile.TemporaryDirectory() as folder:
            backend = self._backend(fault)
            result = run_case(self._case, backend, Path(folder), recorder=lambda _: self._trace)
        if result.outcome not in ("pass", "mismatch"):
            sys.exit(result.message)
        return result.outcome == "mismatch"

    def pytorchs(self, fault):
        with self._backend(fault).faulty():
            return not same(self._eager, self._module(self._x), self._exact)

    def _backend(self, fault):
        return Planted(self._module.get_submodule(self._path), fault)


def smallest(sees, fault):
    """Its position among the fault's sizes; one past the last if none is seen."""
    return bisect.bisect_left(
        FAULTS[fault], True, key=lambda size: sees(functools.partial(fault, size))
    )


def shown(fault, position):
    if position == len(FAULTS[fault]):
        return "no"
    size = FAULTS[fault][position]
    return f"{100 * size:g}%" if size else "one" if fault is dropped else "yes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, metavar="|".join(NETWORKS))
    torch.set_num_threads(1)
    logging.getLogger("torch._dynamo.utils").disabled = True
    print(f"| network | dtype | {' | '.join(fault.__name__ for fault in FAULTS)} |")
    blinder = False
    for name in parser.parse_args().networks:
        for label, dtype in DTYPES.items():
            network, cells = Network(name, dtype), []
            for fault in FAULTS:
                ours, theirs = smallest(network.ours, fault), smallest(network.pytorchs, fault)
                cells.append(f"{shown(fault, ours)} ({shown(fault, theirs)})")
                blinder |= ours > theirs
            print(f"| {name} | {label} | {' | '.join(cells)} |", flush=True)
    return int(blinder)


if __name__ == "__main__":
    sys.exit(main())
