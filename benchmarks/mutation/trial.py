"""Planting mutants under one case, and seeing which of them make it fail."""

from collections.abc import Collection, Sequence

from e2e.isolation.listing import CaseInfo
from e2e.results.records import Outcome

from .calls import Call
from .importer import Importer
from .mutants import mutants_of
from .probes import shows

Key = tuple[str, str]
"""An operator, and what is wrong with it."""


def caught(info: CaseInfo, alive: Sequence[Key], operators: Collection[str]) -> dict[Key, Outcome]:
    """A mutant that changes the result of no call is not worth a run."""
    tables = {operator: mutants_of(operator, operators) for operator, _ in alive}
    importer, reached = Importer(info), []

    def note(call: Call) -> None:
        own = [key for key in alive if key[0] == call.operator and key not in reached]
        reached.extend(key for key in own if shows(tables[key[0]][key[1]], call))

    if importer.outcome(note) is not Outcome.PASS:
        return {}  # It would fail with any mutant.
    found = {}
    for operator, wrong in reached:

        def plant(call: Call, key: Key = (operator, wrong)) -> Call | None:
            return tables[key[0]][key[1]](call) if call.operator == key[0] else None

        if (outcome := importer.outcome(plant)) is not Outcome.PASS:
            found[operator, wrong] = outcome
    return found
