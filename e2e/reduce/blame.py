"""Naming the component at fault, from what backends that share components do with the program.

A backend that passes clears the components that it starts with in common with one that fails: they
were given the same input there. One that fails the same way leaves only what the two share.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from e2e.backend.components import Component
from e2e.reduce.evidence import Evidence, Standing
from e2e.results.records import Outcome, Result, Stage
from e2e.text import code, listed

_STAGES = [str(stage) for stage in Stage]
_BEFORE_IR_IS_HANDED_ON = (Stage.EXPORT, Stage.IMPORT, Stage.LOWER)
_ILL_FORMED = re.compile(r"' op |out-of-bounds")

Components = Sequence[Component]
Suspect = list[Component]
"""A component and all that it is based on, less those that the evidence has ruled out."""


@dataclass(frozen=True)
class Blame:
    suspects: Sequence[str]
    """One, if the evidence decides."""
    reason: str
    components: Sequence[str] = ()
    """The names of all that are left, of which `suspects` may give only the projects."""

    def __str__(self) -> str:
        if len(self.suspects) == 1:
            return self.suspects[0]
        return f"the evidence does not decide between {listed(self.suspects)}"


def blame(
    made_of: Mapping[str, Components], evidence: Evidence, ir: str = "", flags: Sequence[str] = ()
) -> Blame:
    """`ir` is the text of the backend's artifacts, and `flags` are those that the failure needs."""
    failed = evidence.failed
    if flags:
        which = "it" if len(flags) == 1 else "any one of them"
        last = made_of[failed.backend][-1]
        suspect = f"{last.project or failed.backend} with {listed([code(flag) for flag in flags])}"
        return Blame([suspect], f"Without {which}, it does not fail in this way.", [last.name])
    inquiry = _Inquiry(failed, made_of)
    for name in sorted(made_of, key=lambda name: len(made_of[name])):
        if made_of[name] != made_of[failed.backend] and inquiry.worth_asking(name):
            inquiry.hear(name, evidence.standing(name))
    return inquiry.conclusion(ir)


class _Inquiry:
    def __init__(self, failed: Result, made_of: Mapping[str, Components]) -> None:
        self._failed, self._made_of = failed, made_of
        self._failing, self._passing = [failed.backend], list[str]()
        self._reasons: list[str] = []
        # Undefined behaviour, or IR that is ill-formed, may get through another runtime by chance.
        self._by_chance = (failed.outcome is Outcome.CRASH and failed.stage is Stage.RUN) or (
            failed.outcome is Outcome.ERROR and bool(_ILL_FORMED.search(failed.signature))
        )

    def worth_asking(self, name: str) -> bool:
        suspects = self._suspects()
        if len(suspects) == 1:
            return False
        if len(self._suspects(passing=name)) < len(suspects):
            return True
        # It is unlikely to fail, if one that has as much in common with the suspects did not.
        common = self._in_common(name, suspects)
        return bool(common) and not any(
            common <= self._in_common(p, suspects) for p in self._passing
        )

    def hear(self, name: str, standing: Standing | None) -> None:
        before = self._suspects()
        if standing is Standing.PASSES and self._suspects(passing=name):
            self._passing.append(name)
            said = f"`{name}` passes"
        elif standing is Standing.SAME and self._suspects(failing=name):
            self._failing.append(name)
            said = f"`{name}` fails the same way"
        else:
            return
        left = [suspect[-1] for suspect in self._suspects()]
        cleared = [suspect[0].name for suspect in before if suspect[-1] not in left]
        if cleared:
            self._reasons.append(f"{said}, which clears {listed(cleared)}.")

    def conclusion(self, ir: str) -> Blame:
        failed, suspects, reasons = self._failed, self._suspects(), list(self._reasons)
        found = [suspect[0] for suspect in suspects]
        clues = [
            (
                [c for c in found if c.refusals and re.search(c.refusals, failed.signature)],
                "Only it gives that diagnostic.",
            ),
            (
                [c for c in found if failed.stage is Stage.RUN and _aborted_by(c, ir, failed)],
                "The check that aborts is one that it put into the IR.",
            ),
            (
                [
                    c
                    for c in found
                    if c.stage == failed.stage and c.stage in _BEFORE_IR_IS_HANDED_ON
                ],
                f"It stops in the {failed.stage} stage.",
            ),
        ]
        for meant, reason in clues:
            if 0 < len(meant) < len(found):
                found = meant
                reasons.append(reason)
        if self._by_chance and len(found) > 1 and self._passing:
            reasons.append("IR that is ill-formed or undefined may pass elsewhere by chance.")
        projects: dict[str, list[str]] = {}
        for component in found:
            projects.setdefault(component.project or component.name, []).append(component.name)
        if any(len(names) > 1 for names in projects.values()):
            reasons.append(f"That leaves {listed([component.name for component in found])}.")
        names = [names[0] if len(names) == 1 else project for project, names in projects.items()]
        reason = " ".join(reasons) or "No other backend tells more."
        return Blame(names, reason, [component.name for component in found])

    def _suspects(self, passing: str = "", failing: str = "") -> list[Suspect]:
        """As they stand, or would with one more backend that passes or fails the same way."""
        passes = [self._made_of[name] for name in (*self._passing, passing) if name]
        fails = [self._made_of[name] for name in (*self._failing, failing) if name]
        own, *others = (self._uncleared(components, passes) for components in fails)
        suspects = [list(_lineage(c)) for c in own if _reached(c, self._failed.stage)]
        for components in others:
            shared = {each for component in components for each in _lineage(component)}
            suspects = [[c for c in suspect if c in shared] for suspect in suspects]
        return [suspect for suspect in suspects if suspect]

    def _uncleared(self, failing: Components, passes: Sequence[Components]) -> list[Component]:
        left = list(failing)
        for passing in passes:
            pairs = list(zip(failing, passing, strict=False))
            differ = [index for index, (one, other) in enumerate(pairs) if one != other]
            cleared = list(failing[: differ[0] if differ else len(pairs)])
            # Past a component and its copy, what follows was meant to get the same input too.
            if len(failing) == len(passing) and len(differ) == 1 and _copies(*pairs[differ[0]]):
                cleared += failing[differ[0] + 1 :]
            if self._by_chance:
                cleared = [component for component in cleared if component.stage != Stage.LOWER]
            left = [component for component in left if component not in cleared]
        return left

    def _in_common(self, name: str, suspects: Sequence[Suspect]) -> set[Component]:
        theirs = {each for component in self._made_of[name] for each in _lineage(component)}
        return theirs.intersection(each for suspect in suspects for each in suspect)


def _lineage(component: Component | None) -> Iterator[Component]:
    while component:
        yield component
        component = component.based_on


def _copies(one: Component, other: Component) -> bool:
    return one in _lineage(other) or other in _lineage(one)


def _reached(component: Component, stage: Stage | None) -> bool:
    if stage not in _BEFORE_IR_IS_HANDED_ON or component.stage not in _STAGES:
        return True
    return _STAGES.index(component.stage) <= _STAGES.index(str(stage))


def _aborted_by(component: Component, ir: str, failed: Result) -> bool:
    checks = re.findall(component.checks, ir) if component.checks else ()
    return any(check in failed.message for check in checks)
