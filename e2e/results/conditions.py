"""What two runs were run under, and how that differs. Every report names these."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from e2e.results.changes import differences
from e2e.results.merge import utc_time
from e2e.results.records import CAUTION, Header, Run

MOST_DAYS = 7
_DATE = re.compile(r"(?<!\d)20\d{6}")

Difference = tuple[str, str, str]
"""A name, with its value before and after."""


@dataclass(frozen=True)
class Conditions:
    """Beside the toolchain and the options. Only what both runs have can be compared."""

    setups: Mapping[str, Mapping[str, str]]
    used: Mapping[str, str]
    """The packages and checkpoints of the cases."""

    @classmethod
    def of(cls, run: Run) -> "Conditions":
        used = {n: v for result in run.results if result.used for n, v in result.used.items()}
        setups = {
            backend: {name: value for name, value in setup.items() if value and name != CAUTION}
            for backend, setup in run.header.setups.items()
        }
        return cls(setups, {n: used[n] for n in sorted(used.keys() - run.header.toolchain.keys())})

    def changes_since(self, base: "Conditions") -> Iterator[Difference]:
        for backend, after in self.setups.items():
            for name, old, new in differences(base.setups.get(backend, after), after, "none"):
                yield f"{name} of {backend}", old, new
        yield from (each for each in differences(base.used, self.used, "") if all(each))


def stale_dailies(header: Header) -> Iterable[str]:
    """For each package that should be a recent daily build and is not, a sentence that says so."""
    for name in header.dailies:
        version = header.toolchain.get(name)
        built = _date_in(version or "")
        if version is None:
            yield f"{name} should be a daily build, and was not loaded"
        elif built is None:
            yield f"{name} {version} is no daily build; check the pages in dailies.txt"
        elif (days := (utc_time(header.started).date() - built).days) > MOST_DAYS:
            yield f"{name} {version} was {days} days old; check the pages in dailies.txt"


def _date_in(version: str) -> date | None:
    """As in 20261001, 3.15.0rc20261001 and 2.17.0.dev20261001."""
    with contextlib.suppress(ValueError):
        return date.fromisoformat(found[0]) if (found := _DATE.search(version)) else None
    return None
