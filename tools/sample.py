"""Writes e2e/cases/sweep/sample.txt: the programs of the sweep that add most to the default tier.

A program counts for each operator that it can hand to a compiler, once as such and once in its
dtypes. Only those that pass on the default backends are taken: a known failure shows no new bug.
"""

import warnings
from collections import defaultdict
from pathlib import Path

from e2e.authoring.case import Case
from e2e.backend.discovery import DEFAULT_BACKENDS, choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.cases.sweep.calls import cases_of
from e2e.config import load_config
from e2e.isolation import reach
from e2e.isolation.listing import GENERATED_PREFIXES, SWEEP_AREA
from e2e.operators import seeds
from e2e.torch_internals import schemas

HEADER = "# Written by tools/sample.py: the calls of the sweep that are in the default tier.\n"
PROGRAMS = 32
NEW_OPERATOR = 8
"""One that the tier lacks is worth so many further dtypes of those that it has."""


def candidates() -> dict[str, list[Case]]:
    """By program. They are small, and all go into the same packs."""
    config = load_config(Path.cwd())
    backends = choose_backends(DEFAULT_BACKENDS, config)
    known = [read_expectations(backend, None, config, catalogue=True) for backend in backends]
    programs = defaultdict(list)
    operators = [each for each in seeds.operators() if each.startswith("aten.")]
    for case in (case for operator in operators for case in cases_of(operator)):
        programs[case.program].append(case)
    return {
        program: calls
        for program, calls in programs.items()
        if calls[0].pack.split() == ["static"] and not calls[0].recipe.startswith("long")
        if not any(each.of(call.name, each.toolchain) for each in known for call in calls)
    }


def is_handed_over(operator: str) -> bool:
    """Export replaces an in-place form, and an alias such as `fix`, by other operators."""
    packet = schemas.overload(operator)
    overloads = [getattr(packet, name) for name in packet.overloads() if "out" not in name]
    real = [each for each in overloads if schemas.has_kernel(each)]
    return not operator.endswith("_") and not all(map(schemas.is_composite, real))


def main() -> None:
    warnings.simplefilter("ignore")
    programs, reached, covers = candidates(), dict[str, set[str]](), {}
    for program, calls in programs.items():
        overload, dtypes, _, _ = program.rsplit(".", 3)
        if overload not in reached:
            reached[overload] = set(filter(is_handed_over, reach.survey(calls[0])))
        covers[program] = {(each, kind) for each in reached[overload] for kind in ("", dtypes)}
    index = reach.indexed().items()
    own = {
        each for name, found in index if not name.startswith(GENERATED_PREFIXES) for each in found
    }
    covered = {(each, kind) for each in own for kind in ("", "f32")}

    def gain(program: str) -> tuple[int, int]:
        new = covers[program] - covered
        return sum(1 if kind else NEW_OPERATOR for _, kind in new), len(programs[program])

    chosen = []
    for _ in range(PROGRAMS):
        chosen.append(best := max(covers, key=gain))
        covered |= covers.pop(best)
    lines = (f"{call.recipe}\n" for program in sorted(chosen) for call in programs[program])
    (SWEEP_AREA / "sample.txt").write_text(HEADER + "".join(lines), encoding="utf-8")
    print(f"{len({each for each, _ in covered} - own)} more operators are reached")


if __name__ == "__main__":
    main()
