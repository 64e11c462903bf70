"""Which operators a case hands to the importer, with a few calls of each."""

import pickle

from e2e.isolation.listing import CaseInfo
from e2e.results.records import Outcome

from .calls import Call
from .importer import Importer

_MOST_ELEMENTS = 20_000
_MOST_CALLS = 8


def survey(info: CaseInfo) -> dict[str, dict[str, bytes]]:
    """For each operator, small calls that differ in their options or types, pickled."""
    found: dict[str, dict[str, bytes]] = {}

    def note(call: Call) -> None:
        kept = found.setdefault(call.operator, {})
        if len(kept) < _MOST_CALLS and sum(t.numel() for t in call.tensors) <= _MOST_ELEMENTS:
            kept.setdefault(str(call), pickle.dumps(call.with_tensors(lambda t: t.clone())))

    return found if Importer(info).outcome(note) is Outcome.PASS else {}
