"""Since which release each of many failing cases has failed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from e2e.errors import UserError
from e2e.gate.plan import verify
from e2e.gate.runner import Runner
from e2e.gate.selection import Selection
from e2e.progress import note, step
from e2e.results.records import Outcome
from e2e.scratch import scratch_folder
from e2e.toolchains.environment import prepare
from e2e.toolchains.inventory import take_inventory
from e2e.toolchains.releases import Release
from e2e.toolchains.spec import parse_spec


@dataclass(frozen=True)
class Since:
    package: str
    version: str
    """The oldest release from which on it has had the outcome that it has now."""
    exact: bool
    """Whether it passes on the release before that."""

    @property
    def sentence(self) -> str:
        name = f"{self.package} {self.version}"
        if self.exact:
            return f"It came with {name}: the release before that gets it right."
        return f"It is already in {name}."

    def __str__(self) -> str:
        return (
            f"{'first bad release' if self.exact else 'already in'} {self.package} {self.version}"
        )


def failing_since(
    package: str,
    releases: Sequence[Release],
    backend: str,
    cases: Collection[str],
    arguments: Sequence[str],
) -> dict[str, Since]:
    """Go back from the last of `releases`, with one run for each. `arguments` are for `e2e run`.

    A case is followed until it ends otherwise than on the last. One that passes there is left out.
    A release that lacks one of its packages is passed over.
    """
    found: dict[str, Since] = {}
    now: dict[str, Outcome] = {}
    followed = set(cases)
    whole = [release for release in releases if not release.problem]
    for release in reversed(whole) if followed else ():
        try:
            outcomes = _outcomes(
                f"{package} {release.version}", release, backend, followed, arguments
            )
        except UserError as error:
            if not now:
                raise
            note(f"no further back than {package} {release.version}: {error}")
            break
        now = now or outcomes
        for case, outcome in outcomes.items():
            if outcome is not Outcome.PASS and outcome is now[case]:
                found[case] = Since(package, str(release.version), exact=False)
                continue
            followed.remove(case)
            if case in found and outcome is Outcome.PASS:
                found[case] = Since(package, found[case].version, exact=True)
        if not followed:
            break
    return found


def _outcomes(
    name: str, release: Release, backend: str, cases: Collection[str], arguments: Sequence[str]
) -> dict[str, Outcome]:
    with step(f"Preparing {name}"):
        (side,) = take_inventory([prepare(parse_spec(release.spec))], [backend])
    verify(side, [backend])
    with scratch_folder("since") as scratch:
        runner = Runner(name, side, [backend], Selection(rest=arguments), scratch)
        run = runner.run(scratch / "results.jsonl", [(case, backend) for case in cases])
    return {result.case: result.outcome for result in run.results}
