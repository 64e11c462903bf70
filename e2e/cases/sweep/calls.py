"""A family of calls for each operator."""

import functools
from collections.abc import Iterator

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.operators import seeds, values, variations
from e2e.operators.calls import DTYPES

from ._cases import case_of, from_recipe, prefix_of

WORDS = " ".join([*DTYPES, "none", *variations.RULES, *values.KINDS])


def cases_of(operator: str) -> Iterator[Case]:
    return (case_of(rule, call) for rule, call in variations.calls_of(operator))


for _operator in seeds.operators():
    _words = " ".join([*seeds.overloads_of(_operator), WORDS])
    _make = functools.partial(cases_of, _operator)
    registry.add_family(registry.Family(prefix_of(_operator), _make, _words, from_recipe))
