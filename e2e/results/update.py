"""Rewriting an expectations file from results, leaving alone whatever they do not speak of."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from e2e.errors import UserError
from e2e.results import severity_limits
from e2e.results.editing import CauseText, Document
from e2e.results.expectations import Expectations, Known, expects, is_expected, worsening
from e2e.results.expectations_file import FORMAT, parse_expectations
from e2e.results.patterns import covering, family_of, is_pattern
from e2e.results.records import Cause, Outcome, Result, Verdict
from e2e.results.same_failure import BEHIND_OPERAND, names_only_an_operand
from e2e.results.severity import Severity
from e2e.results.toml_text import Notes

_PASS = Cause(Outcome.PASS, None, "")


@dataclass
class Update:
    text: str = ""
    recorded: list[Result] = field(default_factory=list)
    """Failures that the file did not have, or had otherwise."""
    fixed: list[Result] = field(default_factory=list)
    worse: list[tuple[Result, str]] = field(default_factory=list)
    """Known wrong answers that became worse, and how."""
    measured: list[Result] = field(default_factory=list)
    """Known wrong answers whose severity the file did not have."""
    flaky: list[Result] = field(default_factory=list)
    """Left as they were: one run cannot say what to expect of them."""
    emptied: list[Known] = field(default_factory=list)
    """Causes that lost their last case, and stay because someone wrote about them."""
    comments: dict[str, list[str]] = field(default_factory=dict)
    """Those that went with a case that the file no longer names."""


def updated(
    text: str,
    path: Path,
    results: Sequence[Result],
    toolchain: Mapping[str, str],
    whole: bool,
    base: Expectations | None = None,
    options: Collection[str] = (),
) -> Update:
    """The file's new text. Only a `whole` run may say that the file is now of its toolchain.

    A variant has a `base`. Its file, if it is new, holds only what differs from that.
    Likewise a run with `options` records only how it differs from one without.
    """
    is_new = not text.strip()
    start = f"format = {FORMAT}\n" + "overlay = true\n" * (base is not None) if is_new else text
    editor = _Editor(start, path, toolchain, base, frozenset(options))
    for result in sorted(results, key=lambda result: result.case):
        editor.consider(result)
    editor.generalise(results)
    update = editor.update
    changed = update.recorded or update.fixed or update.worse or update.measured
    if is_new and base is not None and not changed:
        update.text = text
        return update
    versions = editor.versions(whole)
    update.text = editor.edited(versions) if changed or versions else start
    if update.text != start:
        parse_expectations(update.text, path)
    return update


class _Editor:
    """Decides what to change, result by result, and then goes over the text once."""

    def __init__(
        self,
        text: str,
        path: Path,
        toolchain: Mapping[str, str],
        base: Expectations | None,
        options: frozenset[str],
    ) -> None:
        self.update = Update()
        self._text = text
        self._toolchain = toolchain
        self._own = parse_expectations(text, path)
        self._all = self._own.over(base)
        self._options = options
        behind = [k for k in self._all.causes if k.inherited or k.options != options]
        self._base = replace(self._all, causes=behind)
        """What holds for a case that the causes which this run may edit do not match."""
        own = [k for k in self._own.causes if k.options == options]
        patterns = [replace(k, cases=list(filter(is_pattern, k.cases))) for k in own]
        self._unnamed = replace(self._all, causes=[*patterns, *behind])
        """What holds for one that they match at most by a pattern."""
        self._staying: dict[int, list[Result]] = defaultdict(list)
        """New patterns for the cases that a cause has already, by its `id`."""
        self._leaving: set[str] = set()
        self._joining: dict[Cause, list[Result]] = defaultdict(list)
        self._severities: dict[int, dict[str, Severity]] = defaultdict(dict)
        """New ones, by the `id` of their cause."""

    def consider(self, result: Result) -> None:
        known = self._all.of(result.case, self._toolchain, self._options)
        passed = result.outcome is Outcome.PASS
        if result.verdict is Verdict.FLAKY:
            self.update.flaky.append(result)
        elif not passed and result.stage is None:
            raise UserError(f"{result.case}[{result.backend}] failed at no stage")
        elif not is_expected(result.cause, known) or _says_more(result, known):
            (self.update.fixed if passed else self.update.recorded).append(result)
            self._leaving.add(result.case)
            if not expects(result, self._unnamed.of(result.case, self._toolchain, self._options)):
                self._joining[_PASS if passed else result.cause].append(_unmeasured(result))
        elif seen := severity_limits.limit_of(result):
            self._measure(result, seen, known)

    def generalise(self, results: Sequence[Result]) -> None:
        """Write anew, as patterns, each family of the sweep that has changed and was run whole."""
        families: dict[str, list[Result]] = defaultdict(list)
        for result in results:
            families[family_of(result.case)].append(result)
        changed = set(map(family_of, self._leaving)) - {""}
        whole = {f for f in changed if len(families[f]) in {r.family_size for r in families[f]}}
        for joining in self._joining.values():
            joining[:] = [result for result in joining if family_of(result.case) not in whole]
        for family in sorted(whole):
            homes = {result.case: self._home(result) for result in families[family]}
            for home, names in covering(homes).items():
                to = self._joining[home] if isinstance(home, Cause) else self._staying[home]
                to += (Result(name, "", Outcome.PASS) for name in names)
        self._leaving |= {n for k in self._own.causes for n in k.cases if family_of(n) in whole}

    def _home(self, result: Result) -> Cause | int | None:
        """The `id` of the cause that keeps it, or the way of failing that it is recorded by."""
        known = self._all.of(result.case, self._toolchain, self._options)
        own = [k for k in known if not k.inherited and list(k.outcomes) != [Outcome.PASS]]
        if result.verdict is Verdict.FLAKY:
            return id(own[0]) if own else None
        keeping = [k for k in own if k.admits(result.cause) and result.case not in self._leaving]
        if keeping:
            return id(keeping[0])
        if expects(result, self._base.of(result.case, self._toolchain, self._options)):
            return None
        return _PASS if result.outcome is Outcome.PASS else result.cause

    def versions(self, whole: bool) -> dict[str, str]:
        """The new `[toolchain]`; empty if it stays as it is."""
        old = self._own.toolchain
        spelt = {canonicalize_name(name): name for name in old}
        ran = {spelt.get(canonicalize_name(n), n): v for n, v in self._toolchain.items()}
        new = {**old, **ran}
        return new if new != old and (whole or not old) else {}

    def edited(self, versions: Mapping[str, str]) -> str:
        document = Document(self._text)
        if versions:
            document.set_toolchain(versions)
        causes = zip(self._own.causes, document.causes, strict=True)
        active = [
            (known, text)
            for known, text in causes
            if known.applies_to(self._toolchain) and known.options == self._options
        ]
        notes: dict[str, Notes] = {}
        for known, text in active:
            if not self._leaving.isdisjoint(known.cases):
                for name, taken in text.remove(self._leaving).items():
                    taken.above = [*notes.get(name, ()), *filter(None, taken.above)]
                    notes[name] = taken
        dropped = set()
        for known, text in active:
            home = _home_of(known)
            joining = [*self._staying[id(known)], *(self._joining.pop(home, []) if home else [])]
            if self._fill(text, known, joining, notes):
                # What someone wrote about a cause is theirs to delete.
                if known.reason or known.link or text.has_comments:
                    self.update.emptied.append(known)
                else:
                    dropped.add(text)
        document.causes = [text for text in document.causes if text not in dropped]
        for cause, joining in (each for each in self._joining.items() if each[1]):
            fields = {name: str(part) for name, part in cause._asdict().items()}
            fields = {"outcome": "pass"} if cause == _PASS else fields
            scope = {"options": sorted(self._options)} if self._options else {}
            text = document.new_cause({**fields, **scope})
            self._fill(text, Known([], [], [], []), joining, notes)
        self.update.comments = {name: list(each) for name, each in notes.items() if any(each)}
        return str(document)

    def _measure(self, result: Result, seen: Severity, known: Sequence[Known]) -> None:
        admitting = [each for each in known if each.admits(result.cause)]
        if how := worsening(result, known):
            self.update.worse.append((result, how))
            if admitting[0].inherited:
                self._joining[result.cause].append(result)
            else:
                widest = severity_limits.widest(admitting[0].severities[result.case], seen)
                self._severities[id(admitting[0])][result.case] = widest
        elif unmeasured := [each for each in admitting if _measures(result, each)]:
            self.update.measured.append(result)
            for each in unmeasured:
                known_so_far = each.severities.get(result.case, seen)
                self._severities[id(each)][result.case] = severity_limits.widest(known_so_far, seen)

    def _fill(
        self, text: CauseText, known: Known, joining: Sequence[Result], notes: dict[str, Notes]
    ) -> bool:
        """Give a cause its new cases and severities. True if it has lost its last case."""
        if joining:
            text.add({result.case: notes.pop(result.case, Notes()) for result in joining})
        staying = set(known.cases) - self._leaving
        severities = {case: each for case, each in known.severities.items() if case in staying}
        severities |= self._severities[id(known)]
        severities |= {r.case: seen for r in joining if (seen := severity_limits.limit_of(r))}
        lost = not self._leaving.isdisjoint(known.severities)
        if lost or any(known.severities.get(case) != each for case, each in severities.items()):
            text.set_severities(
                {c: severity_limits.to_toml(severities[c]) for c in sorted(severities)}
            )
        return bool(known.cases and not staying and not joining)


def _unmeasured(result: Result) -> Result:
    """A call of the sweep gets no severity."""
    return replace(result, mismatches=()) if family_of(result.case) else result


def _measures(result: Result, known: Known) -> bool:
    """Whether it tells what the cause lacks: a severity, or the elements of one."""
    tells = result.suspect is not None or result.case not in known.severities
    return tells and known.lacks_severity(result.case)


def _says_more(result: Result, known: Sequence[Known]) -> bool:
    """Whether it names the refused operator, where the file names only an operand."""
    admitting = (each for each in known if each.admits(result.cause) and not each.inherited)
    vague = [len(k.signatures) == 1 and names_only_an_operand(k.signatures[0]) for k in admitting]
    return result.signature.endswith(BEHIND_OPERAND) and bool(vague) and all(vague)


def _home_of(known: Known) -> Cause | None:
    """The way of failing by which a new case joins this cause.

    A diagnostic identifies its cause. The place of a wrong answer or the name of a signal does
    not, so those never take on the reason given for another case.
    """
    if (known.reason or known.link) and known.outcomes != [Outcome.ERROR]:
        return None
    if known.outcomes == [Outcome.PASS]:
        return _PASS
    exact = len(known.outcomes) == len(known.stages) == len(known.signatures) == 1
    return Cause(known.outcomes[0], known.stages[0], known.signatures[0]) if exact else None
