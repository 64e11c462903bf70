"""Catalogue cases on two backends that round otherwise than eager, and should never be blamed.

Prints each mismatch, and exits with 1 if there is one.
"""

import argparse
import random
import sys
import tempfile
import types
from collections import Counter
from pathlib import Path

import torch
from torch.utils._pytree import tree_map

from e2e import compile_stateless
from e2e.authoring import registry
from e2e.isolation import loading
from e2e.isolation.listing import CATALOGUE, case_files
from e2e.isolation.runner import run_case
from e2e.torch_internals import fast_decomposition
from e2e_backends.torch_export import interpret

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


class Inductor:
    """`torch.compile` gets the whole exported graph, so that no part can fall back to eager."""

    def compile(self, program):
        torch.compiler.reset()
        return compile_stateless(program, self._graph, decompositions={})

    def _graph(self, name, exported):
        parts = ("graph_signature", "state_dict", "constants", "graph")
        program = types.SimpleNamespace(**{part: getattr(exported, part) for part in parts})
        program.graph_module = self.function(exported.graph_module)
        return interpret(name, program)

    def function(self, graph):
        return torch.compile(graph, fullgraph=True, options={"compile_threads": 1})


class Float64(Inductor):
    """Computes everything in f64, and rounds only what the graph returns."""

    def function(self, graph):
        dtypes = [
            getattr(n and n.meta["val"], "dtype", None) for n in graph.graph.output_node().args[0]
        ]

        def run(*args):
            results = _Widening(graph).run(*args)
            return [r.to(dtype) if dtype else r for r, dtype in zip(results, dtypes, strict=True)]

        return run


class _Widening(torch.fx.Interpreter):
    def call_function(self, target, args, kwargs):
        if "_assert_tensor_metadata" in str(target):
            return None
        return target(*tree_map(_wide, args), **tree_map(_wide, dict(kwargs)))


def _wide(value):
    if isinstance(value, torch.Tensor):
        return value.to(_wide(value.dtype))
    if isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
        return torch.complex128 if value.is_complex else torch.float64
    return value


def chosen(seed, cases, architectures):
    for file in (files := case_files([CATALOGUE])):
        loading.load(file)
    listed = [each for each in loading.list_cases(files) if not registry.CASES[each.name].without]
    usual = sorted(each.name for each in listed if each.tier != "full")
    models = sorted(
        each.name
        for each in listed
        if each.area == "architectures" and "checkpoint" not in registry.CASES[each.name].tags
    )
    draw = random.Random(seed).sample
    return [*draw(usual, cases), *draw(models, architectures)]


def main():
    backends = {"inductor": Inductor, "f64": Float64}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=backends)
    parser.add_argument("names", nargs="*", help="cases, in place of a sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--architectures", type=int, default=10)
    parser.add_argument("--dtype", choices=DTYPES, action="append")
    options = parser.parse_args()
    torch.set_num_threads(1)
    fast_decomposition.prove()
    names = chosen(options.seed, options.cases, options.architectures)
    counts = Counter()
    for name in options.names or names:
        for label in options.dtype or DTYPES:
            torch.set_default_dtype(DTYPES[label])  # Which cases make their tensors in.
            torch.set_grad_enabled(True)
            with tempfile.TemporaryDirectory() as folder, fast_decomposition.enabled():
                result = run_case(registry.CASES[name], backends[options.backend](), Path(folder))
            counts[f"{label} {result.outcome}"] += 1
            said = result.message if result.outcome == "mismatch" else result.signature
            print(f"{name} in {label}: {result.outcome} {said or result.sensitivity}", flush=True)
    print(", ".join(f"{what}: {count}" for what, count in sorted(counts.items())))
    return int(any("mismatch" in what for what in counts))


if __name__ == "__main__":
    sys.exit(main())
