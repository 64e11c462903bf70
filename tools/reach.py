"""Writes e2e/cases/reach.txt, by which `--operator` chooses cases without running them."""

import argparse
import warnings

from e2e.authoring import registry
from e2e.isolation import loading, reach
from e2e.isolation.listing import CATALOGUE, case_files

HEADER = "# Written by tools/reach.py: each case or family, and the operators that it reaches.\n"
MOST_OF_A_FAMILY = 12


def of_family(family: registry.Family) -> set[str]:
    """From some of its programs, spread over all of them."""
    cases = list({case.program or case.name: case for case in family.members.values()}.values())
    some = cases[:: len(cases) // MOST_OF_A_FAMILY + 1]
    return {case.operator for case in cases if case.operator}.union(*map(reach.survey, some))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "again", nargs="*", help="survey names that start so, and not only new ones"
    )
    again = tuple(parser.parse_args().again)
    warnings.simplefilter("ignore")
    files = case_files([CATALOGUE], "full")
    for file in files:
        loading.load(file)
    old = {name: found for name, found in reach.indexed().items() if not name.startswith(again)}
    names = [info.name for info in loading.list_cases(files) if not info.downloads]
    rows = {n: old[n] if n in old else reach.survey(registry.CASES[n]) for n in names}
    families = {n: family for n, family in registry.FAMILIES.items() if not family.onnx}
    rows |= {n: old[n] if n in old else of_family(family) for n, family in families.items()}
    lines = (
        " ".join([name, *sorted(each.removeprefix("aten.") for each in rows[name])]) + "\n"
        for name in sorted(rows)
    )
    reach.INDEX.write_text(HEADER + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
